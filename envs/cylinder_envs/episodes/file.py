"""Episode files: JSON Lines, one whole episode on each line.

The rules have no chance in them, so a start and the keys that were pressed are the full record.
Reading replays them, and so notices a line that was edited or cut.
"""

import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

from cylinder_envs.core.game import Game
from cylinder_envs.core.state import flatten
from cylinder_envs.core.trail import Trail, view_of
from cylinder_envs.registry import MAX_MOVE_LIMIT, make_game, short_id
from cylinder_envs.support.errors import (
    CylinderError,
    check_format,
    flag,
    one_of,
    quoted,
    whole_number,
)
from cylinder_envs.support.files import (
    PathLike,
    append_bytes,
    legible,
    open_json_lines,
    refuse_to_overwrite,
    write_text,
)

FORMAT = 1
MAX_LINE_CHARACTERS = 1 << 20

_PICTURES = 9
_FIELDS: dict[str, Any] = {
    "env": str,
    "options": dict,
    "player": str,
    "start": object,
    "actions": list,
    "outcome": str,
    "end": list,
}


class Reply(NamedTuple):
    """What a player of `TextPlay` wrote on one turn."""

    text: str
    was_read: bool
    """If so, it chose the next of the episode's actions. Otherwise it only cost a move."""


@dataclass(frozen=True)
class Episode:
    env: str
    player: str
    trail: Trail[Any]
    probabilities: list[float] | None = field(default=None, hash=False)
    """The player's probability of each action that it took, if that is known."""
    move_limit: int | None = None
    """The limit that it was played under, if that is known not to be the id's own."""
    replies: list[Reply] | None = field(default=None, hash=False)
    sees_state: bool = False
    """Whether the player was shown what the game hides."""

    @property
    def turns(self) -> list[bool]:
        """For each move that counts, whether it is one of the actions."""
        if self.replies is None:
            return [True] * len(self.trail.actions)
        return [reply.was_read for reply in self.replies]

    @property
    def outcome(self) -> str:
        return "won" if self.trail.won else "unfinished"

    def _repr_html_(self) -> str:
        """For a notebook: a few pictures, spread evenly from the start to the end."""
        view, last = view_of(self.trail.game), len(self.trail.actions)
        shown = {round(last * step / (_PICTURES - 1)) for step in range(_PICTURES)}
        pictures = (view.picture(t).svg() for t in self.trail.unfold() if len(t.actions) in shown)
        title = f"{self.player} on {self.env}: {self.outcome} after {len(self.turns)} moves"
        grid = "display:grid;grid-template-columns:repeat(auto-fill,minmax(19rem,1fr));gap:.4rem"
        return f'<p><b>{escape(title)}</b></p><div style="{grid}">{"".join(pictures)}</div>'

    def to_json(self) -> dict[str, Any]:
        game = self.trail.game
        by_options = is_revealed(game, self.replies)
        optional: dict[str, Any] = {
            "pressed": self.trail.pressed if game.sticky_keys.chance else None,
            "probabilities": self.probabilities,
            "max_episode_steps": self.move_limit,
            "replies": self.replies and [reply._asdict() for reply in self.replies],
            "sees_state": None if self.sees_state == by_options else self.sees_state,
        }
        return {
            "format": FORMAT,
            "env": self.env,
            "options": game.options,
            "player": legible(self.player),
            "start": game.write_start(self.trail.states[0]),
            "actions": self.trail.actions,
            "outcome": self.outcome,
            "end": flatten(self.trail.state),
        } | {name: value for name, value in optional.items() if value is not None}


def is_revealed(game: Game[Any], replies: list[Reply] | None) -> bool:
    """Whether an env shows its player what the game hides. Play in text never does."""
    return bool(game.hides_state and game.options.get("reveal") and not replies)


def line_of(record: Mapping[str, Any]) -> str:
    """Without its probabilities, or with shorter replies, if it would be too long to read."""
    line = json.dumps(record, separators=(",", ":")) + "\n"
    if len(line) > MAX_LINE_CHARACTERS and "probabilities" in record:
        return line_of({name: v for name, v in record.items() if name != "probabilities"})
    if len(line) > MAX_LINE_CHARACTERS and (replies := record.get("replies")):
        kept = max(len(reply["text"]) for reply in replies) * 3 // 4
        if kept:
            return line_of({**record, "replies": [_shortened(reply, kept) for reply in replies]})
    return line


def _shortened(reply: dict[str, Any], length: int) -> dict[str, Any]:
    """The answer is at the end, so that stays."""
    text = reply["text"]
    return reply if len(text) <= length else reply | {"text": "…" + text[len(text) - length + 1 :]}


class EpisodeWriter:
    """Writes each episode as it comes, so that an interrupted recording keeps what it finished.

    The file is not touched until there is an episode to put in it.
    """

    def __init__(self, path: PathLike, overwrite: bool = False) -> None:
        self._path = Path(path)
        self._replaces = overwrite
        if not overwrite:
            refuse_to_overwrite(path)

    def write(self, episode: Episode) -> None:
        line = line_of(episode.to_json())
        if self._replaces:
            write_text(self._path, line)
        else:
            append_bytes(self._path, line.encode())
        self._replaces = False


def read_episodes(path: PathLike) -> Iterator[Episode]:
    """The file's episodes in turn. A damaged line raises only when its turn comes."""
    game_of = lru_cache(maxsize=16)(_game)  # for one reading, since rules can be edited
    with open_json_lines(path) as file:
        lines = iter(lambda: file.readline(MAX_LINE_CHARACTERS + 1), "")
        for number, line in enumerate(lines, 1):
            try:
                episode = _read_line(line, game_of)
            except CylinderError as error:
                raise CylinderError(f"{path}, line {number}: {error}") from None
            if episode:
                yield episode


def _read_line(line: str, game_of: Callable[[str, str], Game[Any]]) -> Episode | None:
    if len(line) > MAX_LINE_CHARACTERS:
        raise CylinderError(f"It is longer than the limit of {MAX_LINE_CHARACTERS:,} characters.")
    line = line.strip("\ufeff\x1a").strip()  # files joined end to end keep their marks
    if not line:
        return None
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        raise CylinderError(
            "It is not whole JSON: the file is cut, or is no recording with one episode on each "
            f"line. The line is {quoted(line)}."
        ) from None
    if not isinstance(record, dict):
        raise CylinderError(f"An episode is a JSON object, not {quoted(record)}.")
    check_format("episode", record.get("format"), FORMAT)
    for name, kind in _FIELDS.items():
        if name not in record or not isinstance(record[name], kind):
            raise CylinderError(f"The episode's {name!r} is missing or of the wrong type.")
    return _replay(record, game_of)


def _replay(record: Mapping[str, Any], game_of: Callable[[str, str], Game[Any]]) -> Episode:
    env = short_id(record["env"])
    game = game_of(env, json.dumps(record["options"]))
    trail = Trail(game, game.read_start(record["start"]))
    for number, (action, pressed) in enumerate(_keys(record, game), 1):
        if trail.won:
            raise CylinderError(f"The game is won after {number - 1} moves, but the actions go on.")
        action = whole_number(f"Action {number}", action, 0, len(game.keys) - 1)
        could_stick = trail.pressed[-1:] if game.sticky_keys.chance else []
        if type(pressed) is not int or pressed not in (action, *could_stick):
            raise CylinderError(
                f"Move {number} cannot have pressed {quoted(pressed)}: that is neither its action "
                "nor a sticky key from the move before."
            )
        trail.play(action, pressed)
    if (limit := record.get("max_episode_steps")) is not None:
        limit = whole_number("max_episode_steps", limit, 1, MAX_MOVE_LIMIT)
    replies = _replies(record)
    sees = flag("sees_state", record.get("sees_state", is_revealed(game, replies)))
    episode = Episode(env, record["player"], trail, _probabilities(record), limit, replies, sees)
    claimed = one_of("outcome", record["outcome"], ["won", "unfinished"]), record["end"]
    replayed = episode.outcome, flatten(trail.state)
    if claimed != replayed:
        raise CylinderError(
            f"It claims the ending {quoted(claimed)}, but its actions lead to {quoted(replayed)}."
        )
    return episode


def _keys(record: Mapping[str, Any], game: Game[Any]) -> Iterator[tuple[Any, Any]]:
    """Each move's action, and the key that was pressed."""
    actions = record["actions"]
    pressed = record.get("pressed") if game.sticky_keys.chance else actions
    if not isinstance(pressed, list) or len(pressed) != len(actions):
        raise CylinderError("With sticky keys, 'pressed' must list one key for each action.")
    return zip(actions, pressed, strict=True)


def _probabilities(record: Mapping[str, Any]) -> list[float] | None:
    if (given := record.get("probabilities")) is None:
        return None
    is_sound = isinstance(given, list) and len(given) == len(record["actions"])
    if not is_sound or not all(type(each) in (int, float) and 0 < each <= 1 for each in given):
        raise CylinderError(
            "The episode's 'probabilities' must be one number above 0 and up to 1 for each action, "
            f"not {quoted(given)}."
        )
    return [float(each) for each in given]


def _replies(record: Mapping[str, Any]) -> list[Reply] | None:
    if (given := record.get("replies")) is None:
        return None
    with suppress(TypeError):
        replies = [Reply(**each) for each in given]
        is_typed = all(tuple(map(type, reply)) == (str, bool) for reply in replies)
        ends_well = record["outcome"] != "won" or (replies and replies[-1].was_read)
        if is_typed and ends_well and sum(r.was_read for r in replies) == len(record["actions"]):
            return replies
    raise CylinderError(
        "The episode's 'replies' must each have a 'text' and 'was_read', which is true once for "
        f"each action, not {quoted(given)}."
    )


def _game(env: str, options: str) -> Game[Any]:
    return make_game(env, json.loads(options))
