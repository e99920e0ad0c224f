"""An env id with its options settled."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from cylinder_envs.game import Game
from cylinder_envs.registry import env_spec, make_game, move_limit, options_of, short_id

if TYPE_CHECKING:
    from cylinder_envs.vector import CylinderVectorEnv

Array: TypeAlias = NDArray[Any]


@dataclass(frozen=True)
class Task:
    env: str
    game: Game[Any]
    move_limit: int

    @classmethod
    def of(cls, env_id: str, options: Mapping[str, Any] | None = None) -> "Task":
        return cls.holding(env_id, make_game(env_id, options))

    @classmethod
    def holding(cls, env_id: str, game: Game[Any]) -> "Task":
        return cls(short_id(env_id), game, move_limit(env_id))

    @property
    def presentation(self) -> tuple[str, ...]:
        """The options that decide only how the game is observed and rewarded."""
        return "observation", "reward", *self.game.aids, *["reveal"] * self.game.hides_state

    @property
    def observed(self) -> dict[str, Any]:
        """The options that decide what a policy is shown."""
        return {name: self.game.options[name] for name in self.presentation if name != "reward"}

    @property
    def observed_text(self) -> str:
        """Such as 'features, history 7'."""
        observed = self.observed
        kind, reveals = observed.pop("observation"), observed.pop("reveal", False)
        aids = [name if v is True else f"{name} {v}" for name, v in observed.items() if v]
        return ", ".join([kind, *aids, *(["hidden state"] if reveals else [])])

    @property
    def world(self) -> dict[str, Any]:
        """The other options."""
        options = self.game.options.items()
        return {name: value for name, value in options if name not in self.presentation}

    def seen_raw(self, reveal: bool = False) -> "Task":
        """The same game, observed as the fields of the screen or, with `reveal`, of the state."""
        shown = {"reveal": reveal} if self.game.hides_state else {}
        return Task.of(self.env, self.world | shown | {"observation": "raw"})

    def vector_env(self, num_envs: int, **settings: Any) -> "CylinderVectorEnv":
        from cylinder_envs.vector import CylinderVectorEnv

        game = env_spec(self.env).kwargs["game"]
        return CylinderVectorEnv(game, num_envs, self.move_limit, **settings, **self.game.options)

    def draw_starts(self, count: int, seed: int) -> Array:
        """Start numbers drawn by a seed. A longer draw begins with the shorter one."""
        starts = self.game.starts
        return np.random.default_rng(seed).integers(starts.start, starts.stop, size=count)

    def all_starts(self) -> Array:
        return np.arange(self.game.starts.start, self.game.starts.stop)


def self_contained(env_id: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """The same options as JSON values, with the content of any file that they name."""
    settled = Task.of(env_id, options).game.options
    return {name: settled.get(name, value) for name, value in options.items()}


def with_start(env_id: str, options: Mapping[str, Any], start: Any) -> dict[str, Any]:
    """The options that go with a chosen start: a ladder start brings its own speed sum."""
    is_an_option = start is not None and "start" in options_of(env_id)
    return {**options, "start": start} if is_an_option else dict(options)
