"""How the ladder looks: as text, and as the scenes that make up a move."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from cylinder_envs.ladder.calculator import display, overflow_stops, sown_tiers
from cylinder_envs.ladder.picture import Scene, Size, paint, paint_board
from cylinder_envs.ladder.rules import Event, State
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.view import Advice, Trajectory

_OPENING = "Line up with the box above to climb, and leave by the hatch."
_OUTCOMES = {
    Event.WON: "Lined up with the hatch: out on the roof!",
    Event.STAYED: "Nothing in reach lines up: he stays on tier {tier}.",
    Event.CLIMBED: "Lined up with the box above: he climbs to tier {tier}.",
    Event.REFUSED: "That tier has no speed to sow: nothing happens.",
}
_FALL = "Lined up with a box below: he falls to tier {tier}."
_TWEENS = 6
_TWEEN_MS = 60
_FRAMES_A_LAP = 3  # with fewer, a fast box seems to stand still or run backwards


class LadderView:
    legend = (
        "The cylinder is unrolled, with its tiers on the left and its positions below. The green "
        "dots are where perfect play would put the climber on each of its next moves, with a + "
        "where he comes back later. A red cross is where his mistake puts him."
    )

    def __init__(self, ring: int) -> None:
        self._ring = ring

    def screen(self, trail: Trajectory[State]) -> str:
        return self.text(trail)

    def text(self, trail: Trajectory[State]) -> str:
        state, size = trail.state, self._size(trail)
        hatch = "\\@/" if state.tier == size.roof else "\\ /"
        lines = [f"roof   {'___' * (size.ring - 1)}{hatch}"]
        for tier in range(size.tiers, 0, -1):
            ring = [" . "] * size.ring
            ring[state.coords[tier - 1] - 1] = "[@]" if tier == state.tier else "[ ]"
            lines.append(f"tier {tier} {''.join(ring)}  speed {state.speeds[tier - 1]}")
        lines.append("       " + "".join(f"{n:^3}" for n in range(1, size.ring + 1)).rstrip())
        shown = "X {}   Y {}" if size.is_calculators else "{}   tier {}"
        lines.append(f"{shown.format(display(state), state.tier)}   moves {len(trail.actions)}")
        if trail.actions:
            stops = _halts(size, trail.states[-2], trail.actions[-1])
            halts = f" Halts on the way: {', '.join(map(str, stops))}." if stops else ""
            lines.append(f"Key {trail.actions[-1]}. {_caption(trail)}{halts}")
        return "\n".join(lines)

    def caption(self, trail: Trajectory[State]) -> str:
        return f"{_key_remark(trail)} {_caption(trail)}".lstrip()

    def display(self, trail: Trajectory[State], reveal: bool) -> Canvas:
        return paint_board(self._size(trail), _settled(trail), [], None)

    def picture(self, trail: Trajectory[State], possible: Sequence[State] = ()) -> Canvas:
        return paint(self._size(trail), _settled(trail))

    def board(self, trail: Trajectory[State], advice: Advice) -> Canvas:
        def place(state: State) -> tuple[int, int]:
            return (*state.coords, self._ring)[state.tier - 1], state.tier

        best, scene = advice.best.states[1:], replace(_settled(trail), passage=None)
        mistake = place(advice.mistake.state) if advice.mistake else None
        return paint_board(self._size(trail), scene, [place(state) for state in best], mistake)

    def animate(self, trail: Trajectory[State]) -> Iterator[tuple[Canvas, int]]:
        size = self._size(trail)
        scenes = _move(size, trail) if trail.actions else iter([(_settled(trail), 2500)])
        return ((paint(size, scene), duration) for scene, duration in scenes)

    def _size(self, trail: Trajectory[State]) -> Size:
        return Size(len(trail.state.speeds), self._ring)


def _halts(size: Size, state: State, key: int) -> list[int]:
    return overflow_stops(state, key) if size.is_calculators else []


def _caption(trail: Trajectory[State]) -> str:
    if not trail.events:
        return _OPENING
    return _OUTCOMES.get(Event(trail.events[-1]), _FALL).format(tier=trail.state.tier)


def _key_remark(trail: Trajectory[State]) -> str:
    if not trail.actions or trail.events[-1] == Event.REFUSED:
        return ""
    if key := trail.actions[-1]:
        return f"Key {key} dealt tier {key}'s speed round the next tiers, and then every box ran."
    return "Key 0 left the speeds as they were, and then every box ran."


def _settled(trail: Trajectory[State]) -> Scene:
    state = trail.state
    changed_tier = trail.actions and trail.states[-2].tier != state.tier
    return Scene(
        speeds=state.speeds,
        coords=state.coords,
        height=state.tier,
        box=min(state.tier, len(state.speeds)),
        x=display(state),
        y=state.tier,
        moves=len(trail.actions),
        key=trail.actions[-1] if trail.actions else None,
        caption=_caption(trail),
        remark=_key_remark(trail),
        passage=(trail.states[-2].tier, state.tier) if changed_tier else None,
    )


def _move(size: Size, trail: Trajectory[State]) -> Iterator[tuple[Scene, int]]:
    """The last move in its three parts: sowing, running and meeting."""
    before, after = trail.states[-2:]
    key, end = trail.actions[-1], _settled(trail)
    if trail.events[-1] != Event.REFUSED:
        scene = replace(end, height=before.tier, box=before.tier, passage=None, remark="")
        scene = replace(scene, x=display(before), y=before.tier)
        unmoved = replace(scene, speeds=before.speeds, coords=before.coords)
        yield from _sowing(size, unmoved, before, key)
        frames = max(2 * _TWEENS, math.ceil(_FRAMES_A_LAP * max(after.speeds) / size.ring))
        for step in range(1, frames + 1):
            share = step / frames
            coords = [c + s * share for c, s in zip(before.coords, after.speeds, strict=True)]
            caption = "Every box runs right by its speed, round the cylinder."
            yield replace(scene, coords=coords, caption=caption), 900 if step == 1 else 90
    if end.passage:
        for step in range(_TWEENS):
            height = before.tier + (after.tier - before.tier) * step / _TWEENS
            yield replace(end, height=height), _TWEEN_MS if step else 400
    yield end, 3000 if trail.won else 2200


def _sowing(size: Size, scene: Scene, before: State, key: int) -> Iterator[tuple[Scene, int]]:
    if key == 0:
        yield replace(scene, caption="Key 0 leaves the speeds as they are."), 1800
        return
    scene = replace(
        scene, caption=f"Key {key} sows tier {key}'s speed over the next tiers, one each."
    )
    yield scene, 2200
    order = sown_tiers(before, key)
    stops = iter(_halts(size, before, key))
    dealt = [0 if tier == key else speed for tier, speed in enumerate(before.speeds, 1)]
    tweens = _TWEENS if len(order) <= 4 else 3
    for count, tier in enumerate(order, 1):
        # Units still in hand are drawn on the tier they came from.
        held = [n + (len(order) - count) * (t == key) for t, n in enumerate(dealt, 1)]
        for step in range(tweens):
            yield replace(scene, speeds=held, flight=(key, tier, (step + 1) / tweens)), _TWEEN_MS
        dealt[tier - 1] += 1
        if dealt[tier - 1] > 9 and (stop := next(stops, None)):
            caption = "A speed has passed 9: the calculator halts to say so."
            held = [n + (t == tier) for t, n in enumerate(held, 1)]
            yield replace(scene, speeds=held, x=f"{stop}.", caption=caption), 600
    yield replace(scene, speeds=dealt), 400
