"""Env ids, and the game behind each. Gymnasium's registry is the only list of them."""

import inspect
from collections.abc import Mapping
from dataclasses import replace
from itertools import count
from typing import Any

import gymnasium
from gymnasium.envs.registration import EnvSpec, WrapperSpec, load_env_creator
from gymnasium.wrappers import TimeLimit

from cylinder_envs.core import sticky
from cylinder_envs.core.game import Game
from cylinder_envs.core.rules import WON
from cylinder_envs.support.conventions import UnknownKeywordError
from cylinder_envs.support.errors import CylinderError, one_of, quoted, unknown, whole_number

NAMESPACE = "Cylinder"
MAX_MOVE_LIMIT = 100_000
"""In a recording or a score."""

_clock = count()


class _UsualLimit(int):
    """An id's own move limit, which a game may scale, and when it was read from the spec.

    `gymnasium.make` reads it after building the game. One that was read before is the user's
    `max_episode_steps`, and so is meant as it stands.
    """

    def __init__(self, _limit: int) -> None:
        self.read_at = next(_clock)

    def __reduce__(self) -> tuple[Any, ...]:
        return int, (int(self),)  # another process has another clock


def scale_time_limit(env: Any) -> Any:
    """The last step of `gymnasium.make`: it swaps the id's own `TimeLimit` for the scaled one."""
    limit = env.spec and env.spec.max_episode_steps
    if isinstance(limit, _UsualLimit) and limit.read_at > env.unwrapped.game.built_at:
        return TimeLimit(env.env, _scaled(limit, env.spec.kwargs))
    return env


class _ScaledSpec(EnvSpec):
    """The spec of a game whose move limit follows its options.

    For `make` it lists `scale_time_limit` as a wrapper. `make_vec` takes no wrappers. It works on a
    copy of the spec, whose `kwargs` it takes out and adds the user's options to, so that copy drops
    the wrapper and scales the limit itself.
    """

    _batch_options: Mapping[str, Any] | None = None

    def __setattr__(self, name: str, value: Any) -> None:
        if name == "kwargs" and name in vars(self) and not value:
            self._batch_options, self.additional_wrappers = self.kwargs, self._other_wrappers()
        super().__setattr__(name, value)

    @property
    def max_episode_steps(self) -> int | None:
        if self._limit is None or not self._is_usual:
            return self._limit
        if self._batch_options:
            return _scaled(self._limit, self._batch_options)
        return _UsualLimit(self._limit)

    @max_episode_steps.setter
    def max_episode_steps(self, limit: int | None) -> None:
        self._limit, self._is_usual = limit, isinstance(limit, _UsualLimit)

    def to_json(self) -> str:
        """JSON holds the limit as a plain number, so the wrapper would have nothing to do."""
        return EnvSpec.to_json(replace(self, additional_wrappers=self._other_wrappers()))

    def _other_wrappers(self) -> tuple[WrapperSpec, ...]:
        return tuple(each for each in self.additional_wrappers if each != _SCALING)


_SCALING = WrapperSpec("scale_time_limit", f"{__name__}:scale_time_limit", {})


def _scaled(usual: int, keywords: Mapping[str, Any]) -> int:
    return game_class(keywords["game"]).scaled_move_limit(int(usual), keywords)


def register(name: str, game: type[Game[Any]], move_limit: int) -> None:
    """Give a game the id `Cylinder/NAME`, in Gymnasium and in every tool here."""
    env_id = f"{NAMESPACE}/{name}"
    for option in set(sticky.OPTIONS) & set(_own_options(game)):
        raise CylinderError(f"Every game has the option {option}, so rename {game.__name__}'s own.")
    gymnasium.register(
        env_id,
        entry_point="cylinder_envs.env:CylinderEnv",
        vector_entry_point="cylinder_envs.vector:CylinderVectorEnv",
        max_episode_steps=move_limit,
        # By name, so that a spec stays JSON and works in another process.
        kwargs={"game": f"{game.__module__}:{game.__qualname__}"},
    )
    if inspect.getattr_static(game, "scaled_move_limit") is not vars(Game)["scaled_move_limit"]:
        plain = gymnasium.registry[env_id]
        gymnasium.registry[env_id] = _ScaledSpec(
            env_id,
            plain.entry_point,
            vector_entry_point=plain.vector_entry_point,
            max_episode_steps=_UsualLimit(move_limit),
            kwargs=plain.kwargs,
            additional_wrappers=(_SCALING,),
        )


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
    return game_class_of(env_id).scaled_move_limit(int(limit), options or {})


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
    return list(dict.fromkeys([*_own_options(game_class(reference)), *sticky.OPTIONS]))


def _own_options(game: type[Game[Any]]) -> list[str]:
    """A game's keywords, with those that it passes on to its base classes."""
    names: list[str] = []
    for base in game.__mro__:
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
    own = dict(keywords)
    sticky_keys = {name: own.pop(name) for name in sticky.OPTIONS if name in own}
    game = game_class(reference)(**own)
    game.built_at = next(_clock)
    game.sticky_keys = sticky.StickyKeys.read(**sticky_keys)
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
