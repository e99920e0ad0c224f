"""Env ids, and the game behind each. Gymnasium's registry is the only list of them."""

import inspect
import sys
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, load_env_creator

from cylinder_envs.core import sticky
from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON
from cylinder_envs.support.conventions import UnknownKeywordError
from cylinder_envs.support.errors import CylinderError, one_of, quoted, unknown, whole_number

NAMESPACE = "Cylinder"


class _ScaledSpec(EnvSpec):
    """A spec whose move limit follows the env's options.

    Gymnasium has no hook for that: `make` and `make_vec` read the limit off the registered spec,
    and keep the user's options in a local. An env that truncated by itself could not tell whether
    the user had asked for a longer limit.
    """

    _scaled_by: type[Game[Any]] | None

    @classmethod
    def of(cls, spec: EnvSpec, game: type[Game[Any]]) -> "_ScaledSpec":
        given = {field.name: getattr(spec, field.name) for field in fields(spec) if field.init}
        scaled = cls(**given)
        scaled._scaled_by = game
        return scaled

    @property
    def max_episode_steps(self) -> int | None:
        if self._scaled_by is None or self._limit is None:
            return self._limit
        options = sys._getframe(1).f_locals.get("env_spec_kwargs", self.kwargs)
        return self._scaled_by.scaled_move_limit(self._limit, options)

    @max_episode_steps.setter
    def max_episode_steps(self, limit: int | None) -> None:
        """A limit that is assigned, or given to `dataclasses.replace`, is meant as it stands."""
        self._limit, self._scaled_by = limit, None


def register(name: str, game: type[Game[Any]], move_limit: int) -> None:
    """Give a game the id `Cylinder/NAME`, in Gymnasium and in every tool here."""
    env_id = f"{NAMESPACE}/{name}"
    gymnasium.register(
        env_id,
        entry_point="cylinder_envs.env:CylinderEnv",
        vector_entry_point="cylinder_envs.vector:CylinderVectorEnv",
        max_episode_steps=move_limit,
        # By name, so that a spec stays JSON and works in another process.
        kwargs={"game": f"{game.__module__}:{game.__qualname__}"},
    )
    if inspect.getattr_static(game, "scaled_move_limit") is not vars(Game)["scaled_move_limit"]:
        gymnasium.registry[env_id] = _ScaledSpec.of(gymnasium.registry[env_id], game)


def env_specs() -> dict[str, EnvSpec]:
    """Every registered game, by its id without the namespace."""
    specs = gymnasium.registry.values()
    return {spec.id.partition("/")[2]: spec for spec in specs if spec.namespace == NAMESPACE}


def short_id(env_id: str) -> str:
    """A known id without its prefixes, which the user may or may not have typed."""
    if not isinstance(env_id, str):
        raise CylinderError(f"Give an env's id, such as 'Maze-v0', not {quoted(env_id)}.")
    name = env_id.strip().removeprefix("cylinder_envs:").removeprefix(f"{NAMESPACE}/")
    return one_of("env id", name, env_specs())


def env_spec(env_id: str) -> EnvSpec:
    return env_specs()[short_id(env_id)]


def move_limit(env_id: str, options: Mapping[str, Any] | None = None) -> int:
    limit = env_spec(env_id).max_episode_steps
    assert limit is not None
    return game_class_of(env_id).scaled_move_limit(limit, options or {})


def game_module(env_id: str) -> str:
    """The module that another process must import to know this id."""
    return game_class_of(env_id).__module__


def game_class_of(env_id: str) -> type[Game]:
    return game_class(env_spec(env_id).kwargs["game"])


def game_class(reference: str) -> type[Game[Any]]:
    game: Any = load_env_creator(reference)
    assert issubclass(game, Game)
    return game  # type: ignore[no-any-return]


def option_names(reference: str) -> list[str]:
    return list(dict.fromkeys([*_own_options(reference), *sticky.OPTIONS]))


def _own_options(reference: str) -> list[str]:
    """A game's keywords, with those that it passes on to its base classes."""
    names: list[str] = []
    for base in game_class(reference).__mro__:
        parameters = inspect.signature(base).parameters.values()
        names += [p.name for p in parameters if p.kind is not p.VAR_KEYWORD]
        if all(p.kind is not p.VAR_KEYWORD for p in parameters):
            break
    return names


def options_of(env_id: str) -> list[str]:
    return option_names(env_spec(env_id).kwargs["game"])


def observation_options(env_id: str) -> list[str]:
    """The options that decide what a policy is shown."""
    shown = ("observation", *game_class_of(env_id).aids, "reveal", sticky.SHOW_PRESSED)
    return [name for name in options_of(env_id) if name in shown]


def build_game(reference: str, keywords: Mapping[str, Any]) -> Game[Any]:
    """The game for an env's constructor, which refuses a keyword in Python's own words too."""
    valid = option_names(reference)
    for name in keywords:
        if name not in valid:
            refusal = f"The env got an unexpected keyword argument {quoted(name)}."
            raise UnknownKeywordError(f"{refusal} {unknown('option', name, valid)}")
    own = _own_options(reference)  # a game may have its own meaning for one of the shared names
    shared = {name: value for name, value in keywords.items() if name not in own}
    game = game_class(reference)(**{name: keywords[name] for name in keywords if name in own})
    if shared:
        game.sticky_keys = sticky.StickyKeys.read(**shared)
        game.options |= game.sticky_keys.options
    if game.screen_sizes:  # the mark of a user's first game
        _require_an_event(game)
    return game


def _require_an_event(game: Game[Any]) -> None:
    """WON is 0, so a `move` that says whether it has won would mean the opposite."""
    _, event = game.rules.move(game.setup, game.deal(0), 0)
    what = f"The event that move gives (WON, which is {WON}, or another of the game's events)"
    whole_number(what, event, 0, len(game.events) - 1)


def make_game(env_id: str, options: Mapping[str, Any] | None = None) -> Game[Any]:
    valid = options_of(env_id)
    for name in options or ():
        one_of("option", name, valid)
    return build_game(env_spec(env_id).kwargs["game"], options or {})
