"""One page that reviews episodes as a chess engine does.

Every picture and verdict is worked out here, so the page holds no copy of the rules.
"""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cylinder_agents.core.task import Task
from cylinder_agents.episodes.analysis import analyse
from cylinder_agents.episodes.films import episodes_from
from cylinder_agents.solvers.judge import TOLERANCE, judge_for
from cylinder_agents.support import progress
from cylinder_agents.support.pages import fill
from cylinder_envs.core.parts import parts_of
from cylinder_envs.core.trail import view_of
from cylinder_envs.episodes.file import Episode, read_episodes
from cylinder_envs.render.shapes import Shape
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import write_text
from cylinder_envs.support.locks import exclusive

MAX_POSITIONS = 5000
"""From each file. A position takes up to 2 kB of the page."""


@dataclass(frozen=True)
class Review:
    episodes: int
    is_whole: bool
    """False if later episodes did not fit."""


def write_review(file: Path, out: Path, first: int = 1, versus: Path | None = None) -> Review:
    """Review `file` from episode `first` on, with the episodes of `versus` that share a start."""
    with exclusive(out):
        return _write(file, out, first, versus)


def _write(file: Path, out: Path, first: int, versus: Path | None) -> Review:
    chosen, is_whole, damage = _take(episodes_from(file, first))
    rivals = _rivals(chosen, versus) if versus else []
    shapes: dict[tuple[type, Shape], int] = {}
    with progress.bar("Reviewing", len(chosen) + len(rivals)) as advance:
        described = []
        for episode in [*chosen, *rivals]:
            described.append(_describe(episode, shapes))
            advance(1)
    data = {
        "shapes": [shape.svg() for _, shape in shapes],
        "episodes": described,
        "listed": len(chosen),
        "first": first,
    }
    write_text(out, fill("review.html", title=file.name, data=data, is_whole=is_whole))
    if damage:
        raise CylinderError(f"{damage} {out} holds the {len(chosen)} episodes before it.")
    return Review(len(chosen), is_whole)


def _take(episodes: Iterable[Episode]) -> tuple[list[Episode], bool, CylinderError | None]:
    """As many as fit, whether that is all of them, and the damage that ended them early."""
    taken: list[Episode] = []
    room = MAX_POSITIONS
    try:
        for episode in episodes:
            room -= len(episode.trail.states)
            if room < 0 and taken:
                return taken, False, None
            if room < 0:
                raise CylinderError(f"A page is limited to {MAX_POSITIONS - 1:,} moves an episode.")
            taken.append(episode)
    except CylinderError as damage:
        if not taken:
            raise
        return taken, False, damage
    return taken, True, None


def _rivals(chosen: list[Episode], versus: Path) -> list[Episode]:
    def matching() -> Iterator[Episode]:
        wanted = {_start_key(episode) for episode in chosen}
        for episode in read_episodes(versus):
            if _start_key(episode) in wanted:
                wanted.remove(_start_key(episode))
                yield episode
            if not wanted:
                return

    rivals, _, damage = _take(matching())
    if damage:
        raise damage
    if not rivals:
        raise CylinderError(
            f"No episode in {versus} has the same env and start. Record both agents with the same "
            "--seed or --start."
        )
    return rivals


def _start_key(episode: Episode) -> str:
    dynamics = parts_of(episode.trail.game).world.dynamics
    return json.dumps([dynamics, episode.env, episode.trail.states[0]], sort_keys=True)


def _describe(episode: Episode, shapes: dict[tuple[type, Shape], int]) -> dict[str, Any]:
    trail, game = episode.trail, episode.trail.game
    analysis = analyse(judge_for(Task.holding(episode.env, game), trail.states[:1]), trail)
    view, pictures = view_of(game), []
    for place, so_far in enumerate(trail.unfold()):
        canvas = view.picture(so_far, analysis.possible_states(place))
        # Pictures share most of their shapes, so each is stored once and named by number.
        numbers = [shapes.setdefault((type(shape), shape), len(shapes)) for shape in canvas.shapes]
        pictures.append(list(dict.fromkeys(reversed(numbers)))[::-1])
    start = game.write_start(trail.states[0])
    return {
        "env": episode.env,
        "player": episode.player,
        "start": start if isinstance(start, str) else json.dumps(start),
        "startKey": _start_key(episode),
        "won": trail.won,
        "judge": "belief" if analysis.judge.plan else analysis.judge.reference,
        "keys": [game.key_name(action) for action in range(len(game.keys))],
        "actions": trail.actions,
        "pressed": trail.pressed,
        "isSticky": bool(game.sticky_keys.chance),
        "size": canvas.size,
        "pictures": pictures,
        "costs": [[_plain(cost) for cost in row] for row in analysis.costs.tolist()],
        "losses": [_plain(lost) for lost in analysis.lost_by(trail.actions).tolist()],
        "lines": [
            " ".join(game.keys[action] for action in line) for line in analysis.perfect_lines()
        ],
    }


def _plain(moves: float) -> float | None:
    """Rounded for the page, with None for 'no win', which JSON cannot write as infinity."""
    if not math.isfinite(moves):
        return None
    return max(round(moves, 3), 0.001) if moves > TOLERANCE else 0
