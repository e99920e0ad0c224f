"""Works out every picture and verdict of a review, so that its page holds no copy of the rules."""

import json
import math
import shlex
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.episodes.analysis import Analysis, analyse
from cylinder_agents.episodes.choosing import start_key
from cylinder_agents.solvers.posing import problem_as_seen
from cylinder_agents.solvers.problem import TOLERANCE
from cylinder_envs.core.trail import Trail, view_of
from cylinder_envs.episodes.file import Episode
from cylinder_envs.render.canvas import Canvas
from cylinder_envs.render.shapes import Shape
from cylinder_envs.render.view import Advice, Board
from cylinder_envs.support.errors import CylinderError


class Commentator:
    """Episodes share most of their shapes and texts, so each is stored once and named by number."""

    def __init__(self) -> None:
        self._shapes: dict[tuple[type, Shape], int] = {}
        self._texts: dict[str, int] = {}

    def shared(self) -> dict[str, list[str]]:
        return {"shapes": [shape.svg() for _, shape in self._shapes], "texts": list(self._texts)}

    def describe(self, episode: Episode) -> dict[str, Any]:
        trail, game = episode.trail, episode.trail.game
        task = Task.holding(episode.env, game)
        analysis = analyse(problem_as_seen(task, episode.sees_state, trail.states[:1]), trail)
        lines, losses = analysis.perfect_lines(), analysis.lost_by(trail.actions).tolist()
        pictures = []
        for canvas in _boards(trail, analysis, lines, losses):
            numbers = [
                self._shapes.setdefault((type(s), s), len(self._shapes)) for s in canvas.shapes
            ]
            pictures.append(list(dict.fromkeys(reversed(numbers)))[::-1])
        left, top, right, bottom = canvas.frame
        rules, screens = "", []
        with suppress(CylinderError):  # a game need not have been put into words
            rules, describe = game.narrator()
            shown = (game.rules.screen(game.setup, state) for state in trail.states)
            if game.hides_state and not episode.sees_state:
                screens = [self._text(describe(screen)) for screen in shown]
        starts = [game.write_start(state) for state in trail.states[: len(lines)]]
        judge = "belief" if analysis.problem.beliefs else analysis.problem.reference
        return {
            "env": episode.env,
            "player": episode.player,
            "start": _in_words(game.write_start(trail.states[0])),
            "startKey": start_key(episode),
            "won": trail.won,
            "moves": len(episode.turns),
            "judge": "state" if episode.sees_state else judge,
            "keys": [game.key_name(action) for action in range(len(game.keys))],
            "actions": trail.actions,
            "pressed": trail.pressed,
            "isSticky": bool(game.sticky_keys.chance),
            "frame": [left, top, right - left, bottom - top],
            "pictures": pictures,
            "costs": [[_plain(cost) for cost in row] for row in analysis.costs.tolist()],
            "losses": [_plain(lost) for lost in losses],
            "lines": [" ".join(game.keys[action] for action in line) for line in lines],
            "perfect": len(lines[0]) or None,
            "replies": _by_position(episode),
            "rules": self._text(rules),
            "legend": self._text(getattr(game.view(), "legend", "")),
            "screens": screens,
            "solve": self._text(_solve_command(task)),
            "starts": [shlex.quote(s if isinstance(s, str) else json.dumps(s)) for s in starts],
        }

    def _text(self, text: str) -> int:
        return self._texts.setdefault(text, len(self._texts))


def _boards(
    trail: Trail[Any], analysis: Analysis, lines: list[list[int]], losses: list[float]
) -> Iterator[Canvas]:
    game, own_view, view = trail.game, trail.game.view(), view_of(trail.game)
    for place, so_far in enumerate(trail.unfold()):
        possible = analysis.possible_states(place)
        if not isinstance(own_view, Board):
            yield view.picture(so_far, possible)
            continue
        best = Trail(game, so_far.state, lines[place] if lines[place:] else ())
        is_mistake = place < len(losses) and losses[place] > TOLERANCE
        mistake = Trail(game, so_far.state, [trail.actions[place]]) if is_mistake else None
        yield own_view.board(so_far, Advice(possible, best, mistake))


def _by_position(episode: Episode) -> list[list[tuple[str, bool]]]:
    """What the player wrote in each position: any unreadable replies, and then the one read."""
    replies: list[list[tuple[str, bool]]] = [[]]
    for reply in episode.replies or ():
        replies[-1].append(reply)
        if reply.was_read:
            replies.append([])
    return replies


def _solve_command(task: Task) -> str:
    changed = {name: v for name, v in task.changed_options.items() if name in task.world.dynamics}
    pairs = (f"{name}={v if isinstance(v, str) else json.dumps(v)}" for name, v in changed.items())
    settings = [word for pair in pairs for word in ("--set", pair)]
    return shlex.join(["cylinder-gym", "solve", task.env, *settings, "--start"])


def _in_words(start: Any) -> str:
    if not isinstance(start, dict):
        return start if isinstance(start, str) else f"start {start}"
    return ", ".join(
        f"{name} {' '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in start.items()
    )


def _plain(moves: float) -> float | None:
    """Rounded for the page, with None for 'no win', which JSON cannot write as infinity."""
    if not math.isfinite(moves):
        return None
    return max(round(moves, 3), 0.001) if moves > TOLERANCE else 0
