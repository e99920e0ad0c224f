"""Reads the keys in a reply as language models write them, and never guesses.

An *answer* is a phrase that holds nothing but keys and words such as "I press". Any other word,
such as "not" or "or", could change its meaning, and so makes it unreadable.
"""

import re
import unicodedata
from collections.abc import Callable
from typing import Any

from cylinder_envs.core.game import Game

Line = tuple[int, ...]

_GLYPHS = {"left": "←", "down": "↓", "up": "↑", "right": "→"}
_FILLER = re.compile(
    r"""\b(?:i|ll|will|would|should|let|s|me|my|the|best|next|is|are|so|now|then|and|ok|okay
    |therefore|press|choose|pick|select|play|go|move|moves|key|keys|action|direction|to|text|boxed)\b
    |->|[\s,;:!*_`'"’“”()\[\]{}$\\→]|\.(?!\d)""",  # noqa: RUF001
    re.IGNORECASE | re.VERBOSE,
)
_GAP = r"""[\s*_"']*"""
_REST = rf"{_GAP}([^\n]*)"
# Ways to state an answer. The first way that a reply uses overrules the later ones.
_STATEMENTS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        rf"\bfinal (?:answer|move){_GAP}(?:is\b{_GAP}:?|[:=]){_REST}",
        rf"<answer>([^<]*)</answer>|\\boxed\{{((?:\\text\{{)?[^}}]*)\}}|\banswer{_GAP}[:=]{_REST}",
        rf"\banswer is\b{_REST}|\b(?:move|action|key){_GAP}[:=]{_REST}",
    )
]
_REASON = re.compile(r"(?<=[.!])\s|\b(?:because|since|which)\b", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")
_LIST_MARK = re.compile(r"^[ \t]*\d+[.)][ \t]+(?=[^\W\d])", re.MULTILINE)


class ReplyReader:
    def __init__(self, game: Game[Any]) -> None:
        self._actions = {key: action for action, key in enumerate(game.keys)}
        for action, way in game.arrows.items():
            self._actions |= {way: action, _GLYPHS[way]: action}
        folded = {name.casefold(): action for name, action in self._actions.items()}
        self._ignores_case = len(folded) == len(self._actions)
        self._actions = folded if self._ignores_case else self._actions
        names = "|".join(map(re.escape, sorted(self._actions, key=len, reverse=True)))
        self._name = re.compile(rf"(?<![^\W_])(?<![\d][.,])(?:{names})(?![^\W_]|['’]\w)")  # noqa: RUF001

    def key(self, reply: str) -> int | None:
        """The one action that a reply chooses, or None if it is unreadable or ambiguous."""
        found = self._answer(reply, self._one_key)
        return found[0] if found else None

    def line(self, reply: str) -> Line | None:
        """The same for a line of keys. Digits may be run together."""
        return self._answer(reply, self._keys, spaced=True)

    def _answer(
        self, reply: str, read: Callable[[str], Line | None], spaced: bool = False
    ) -> Line | None:
        text = unicodedata.normalize("NFKC", reply).rpartition("</think>")[2]
        if "<think>" in text:  # it was cut off in thought
            return None
        text = _LIST_MARK.sub("", text.casefold() if self._ignores_case else text)
        if spaced:
            text = re.sub(r"(?<=\d),?(?=\d)", " ", text)
        for statement in _STATEMENTS:
            phrases = (_REASON.split("".join(m.groups("")))[0] for m in statement.finditer(text))
            # One with neither a key nor a number only speaks of answering.
            tries = (each for each in phrases if self._name.search(each) or re.search(r"\d", each))
            if answers := set(map(read, tries)):
                return answers.pop() if len(answers) == 1 else None
        sentences = [each for each in _SENTENCE_END.split(text) if each.strip("` \t\r")]
        *earlier, last = [read(sentence) for sentence in sentences] or [None]
        return last if set(earlier) <= {last, None} else None

    def _keys(self, phrase: str) -> Line | None:
        if _FILLER.sub("", self._name.sub(" ", phrase)):
            return None
        return tuple(self._actions[name] for name in self._name.findall(phrase)) or None

    def _one_key(self, phrase: str) -> Line | None:
        """It may go by two names, as in "7 (up)". The same name twice is a plan of two moves."""
        keys, names = self._keys(phrase), self._name.findall(phrase)
        return keys[:1] if keys and len(set(keys)) == 1 and len(set(names)) == len(names) else None
