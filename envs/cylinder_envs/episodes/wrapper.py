"""A Gymnasium wrapper that records a user's own loop."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.core.trail import Trail
from cylinder_envs.env import CylinderEnv
from cylinder_envs.episodes.file import Episode, Reply, is_revealed, line_of
from cylinder_envs.registry import MAX_MOVE_LIMIT, move_limit, short_id
from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike, append_bytes, refuse_to_overwrite, reporting

ACTION = "action"
"""In play by text, the key of `info` that has the action that a reply chose, or NO_ACTION."""


class RecordEpisodes(gymnasium.Wrapper[Any, Any, Any, Any], RecordConstructorArgs):
    """Writes each episode to `path` as it ends, or as it is left by `reset` or `close`.

    Put it outside `TextPlay`, but inside any other wrapper that changes or repeats actions.
    A file that exists is refused, unless `overwrite` replaces it or `append` adds to it.
    """

    def __init__(
        self,
        env: gymnasium.Env[Any, Any],
        path: PathLike,
        player: str = "agent",
        overwrite: bool = False,
        append: bool = False,
    ) -> None:
        # An env made again from `spec` must neither refuse nor erase what this one has recorded.
        RecordConstructorArgs.__init__(self, path=os.fspath(path), player=str(player), append=True)
        gymnasium.Wrapper.__init__(self, env)
        inner, self._env_id = inner_env("RecordEpisodes", env)
        self._inner, self._player = inner, str(player)
        self._move_limit = _changed_move_limit(env, move_limit(self._env_id, inner.game.options))
        self._is_sticky = bool(inner.game.sticky_keys.chance)
        if overwrite:  # now, while no other env of a batch can have written to it
            with reporting("write", path):
                Path(path).unlink(missing_ok=True)
        elif append:
            _require_whole_lines(Path(path))
        else:
            refuse_to_overwrite(path)
        self._path = path
        self._trail: Trail[Any] | None = None
        self._replies: list[Reply] = []

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._finish()
        return self.env.reset(seed=seed, options=options)

    def step(self, action: Any) -> tuple[Any, SupportsFloat, bool, bool, dict[str, Any]]:
        before, last = self._inner.state, self._inner.pressed
        result = self.env.step(action)
        is_new = self._is_sticky and last == NO_ACTION and self._trail and self._trail.actions
        if is_new or self._trail is None or self._trail.state != before:  # it may have been set
            self._finish()
            self._trail = Trail(self._inner.game, before)
        key = result[4][ACTION] if isinstance(action, str) else int(action)
        if isinstance(action, str):
            self._replies.append(Reply(action, key != NO_ACTION))
        if key != NO_ACTION:
            self._trail.play(key, self._inner.pressed if self._is_sticky else None)
            if self._trail.state != self._inner.state or self._trail.pressed[-1] not in (key, last):
                self._trail = None
                raise CylinderError(
                    "A wrapper inside RecordEpisodes changes the actions. Move it out."
                )
        if result[2] or result[3]:
            self._finish()
        return result

    def close(self) -> None:
        self._finish()
        super().close()

    def _finish(self) -> None:
        trail, replies, self._trail, self._replies = self._trail, self._replies, None, []
        if trail:
            sees = is_revealed(trail.game, replies)
            episode = Episode(
                self._env_id, self._player, trail, None, self._move_limit, replies or None, sees
            )
            append_bytes(self._path, line_of(episode.to_json()).encode())


def inner_env(wrapper: str, env: gymnasium.Env[Any, Any]) -> tuple[CylinderEnv[Any], str]:
    """The env under all wrappers, and its id."""
    inner = env.unwrapped
    if not isinstance(inner, CylinderEnv) or inner.spec is None:
        raise CylinderError(f"{wrapper} needs a Cylinder env from make(), not {env}.")
    return inner, short_id(inner.spec.id)


def wrappers_of(env: gymnasium.Env[Any, Any]) -> Iterator[gymnasium.Env[Any, Any]]:
    while isinstance(env, gymnasium.Wrapper):
        yield env
        env = env.env


def _changed_move_limit(env: gymnasium.Env[Any, Any], usual: int) -> int | None:
    limit = env.spec.max_episode_steps if env.spec else None
    return limit if limit and limit != usual and limit <= MAX_MOVE_LIMIT else None


def _require_whole_lines(path: Path) -> None:
    with reporting("read", path):
        if path.exists() and path.stat().st_size:
            with path.open("rb") as file:
                file.seek(-1, os.SEEK_END)
                if file.read() != b"\n":
                    raise CylinderError(f"Cannot append to {path}: its last line has no end.")
