"""A Gymnasium wrapper whose observations and actions are text."""

import string
from typing import Any, SupportsFloat

import gymnasium
from gymnasium.utils import RecordConstructorArgs

from cylinder_envs.core.rules import NO_ACTION
from cylinder_envs.episodes.wrapper import ACTION, RecordEpisodes, inner_env, wrappers_of
from cylinder_envs.registry import move_limit
from cylinder_envs.support.errors import CylinderError, quoted, whole_number
from cylinder_envs.text.replies import ReplyReader

MAX_REPLY_LENGTH = 1_000_000
UNREADABLE = "unreadable"
"""The key of `info` that counts this episode's unreadable replies."""

_LONGEST_TEXT = 1 << 16
_HOW_TO_REPLY = (
    'Choose one key on each turn: {keys}. You may reason first. End with "Answer:" and the key.'
)
_GOAL = (
    "Win in as few moves as you can. You have at most {limit}. A reply that cannot be read, or "
    "that has more than {length:,} characters, costs a move and presses no key."
)
_STICKY = (
    "Keys can stick. From your second key on, with chance {chance:g}, the key that was pressed "
    "last is pressed again in place of the one that you choose."
)


class TextPlay(gymnasium.Wrapper[str, Any, Any, Any], RecordConstructorArgs):
    """`reset` gives the rules and the first screen. `step` takes a reply and gives the next screen.

    A reply that does not choose just one key costs a move, and changes nothing else.
    """

    def __init__(self, env: gymnasium.Env[Any, Any], max_reply_length: int = 20_000) -> None:
        RecordConstructorArgs.__init__(self, max_reply_length=max_reply_length)
        gymnasium.Wrapper.__init__(self, env)
        self._inner, env_id = inner_env("TextPlay", env)
        if any(isinstance(each, RecordEpisodes) for each in wrappers_of(env)):
            raise CylinderError("Put RecordEpisodes outside TextPlay, so that it sees the replies.")
        game = self._inner.game
        self._length = whole_number("max_reply_length", max_reply_length, 1, MAX_REPLY_LENGTH)
        self._limit = (env.spec and env.spec.max_episode_steps) or move_limit(env_id, game.options)
        self._narrator, self._reader = game.narrator(), ReplyReader(game)
        self._how_to_reply = _HOW_TO_REPLY.format(
            keys=", ".join(map(game.key_name, range(len(game.keys))))
        )
        chance = game.sticky_keys.chance
        paragraphs = [self._narrator.rules, *[_STICKY.format(chance=chance)] * bool(chance)]
        goal = _GOAL.format(limit=self._limit, length=self._length)
        self.rules = "\n\n".join([*paragraphs, f"{goal} {self._how_to_reply}"])
        """The part of the first text that is the same in every episode."""
        letters = {*string.printable, *self.rules}
        self.observation_space = gymnasium.spaces.Text(_LONGEST_TEXT, charset=frozenset(letters))
        self.action_space = gymnasium.spaces.Text(self._length, charset=string.printable)
        self._moves = self._unreadable = 0
        self._info: dict[str, Any] | None = None

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[str, dict[str, Any]]:
        _, self._info = self.env.reset(seed=seed, options=options)
        self._moves = self._unreadable = 0
        return f"{self.rules}\n\n{self._screen(False)}", self._info_with(NO_ACTION)

    def step(self, action: str) -> tuple[str, SupportsFloat, bool, bool, dict[str, Any]]:
        if not isinstance(action, str):
            raise CylinderError(f"A reply must be text, not {quoted(action)}.")
        if self._info is None:
            raise gymnasium.error.ResetNeeded("No episode is in play: call reset() first.")
        game, is_too_long = self._inner.game, len(action) > self._length
        key = None if is_too_long else self._reader.key(action)
        self._moves += 1
        if key is None:
            self._unreadable += 1
            reward: SupportsFloat = -1.0 if game.options["reward"] == "moves" else 0.0
            fault = "was too long" if is_too_long else "did not choose just one key"
            remark, won, is_cut = f"Your reply {fault}. {self._how_to_reply}", False, False
        else:
            _, reward, won, is_cut, self._info = self.env.step(key)
            remark = self._pressed(key)
        is_cut = is_cut or self._moves >= self._limit
        info = self._info_with(NO_ACTION if key is None else key)
        if won or is_cut:
            self._info = None
        return f"{remark}\n{self._screen(won, is_cut)}", reward, won, is_cut, info

    def _pressed(self, key: int) -> str:
        game, pressed = self._inner.game, self._inner.pressed
        if game.sticky_keys.is_shown and pressed != key:
            return f"You chose key {game.key_name(key)}, but key {game.key_name(pressed)} stuck."
        return f"You chose key {game.key_name(key)}."

    def _screen(self, won: bool, is_cut: bool = False) -> str:
        game = self._inner.game
        screen = self._narrator.describe(game.rules.screen(game.setup, self._inner.state))
        if won or is_cut:
            return f"{screen}\n{'You have won.' if won else 'You have no moves left.'}"
        return f"{screen}\nWhat is move {self._moves + 1}?"

    def _info_with(self, key: int) -> dict[str, Any]:
        assert self._info is not None
        mask = self._info["action_mask"].copy()
        return self._info | {"action_mask": mask, ACTION: key, UNREADABLE: self._unreadable}
