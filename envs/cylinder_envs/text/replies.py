"""Reads a language model's reply by its last stated answer, or not at all.

An answer is stated by a marker such as "Answer:", and is keys alone, with perhaps a remark after
them. A reply without a marker must be only the keys, or close with its one "I press ...".
"""

import re
import unicodedata
from typing import Any

from cylinder_envs.core.game import Game

Line = tuple[int, ...]

THOUGHT_STARTS = ("<think>", "<thinking>", "[THINK]", "<|channel|>analysis")
_THOUGHT_END = re.compile(
    r"</think(?:ing)?>|\[/THINK\]|<\|channel\|>final<\|message\|>|assistantfinal"
)
_EMPHASIS = re.compile(r"[*`$]|\\text(?:bf)?|\\[()\[\]]|<\|\w+\|>")
_MARKER = re.compile(
    r"""
    <answer> | \\boxed(?=\{) | "(?:action|move|key|answer|final_answer)"\s*+:
    # Any other word before "answer", such as "wrong", could change its meaning.
    | (?P<qualifier>\b(?!(?:{harmless})\b)\w++\ )?(?:\b(?:{harmless})\ ){0,4}
      \banswer(?:\ ?:|\ is\b:?(?!\ right\b))
    """.replace("{harmless}", "so|then|i|think|here|is|my|the|final|correct|best"),
    re.IGNORECASE | re.VERBOSE,
)
_CHOICE = re.compile(
    r"""
    (?:^|[.!]\ )(?:(?:so|now),?\ )?
    (?:i(?:['\u2019]ll|\ will)?\ (?:press|choose|pick|play|go|move)\b | (?:action|move|key):)
    """,
    re.IGNORECASE | re.VERBOSE | re.MULTILINE,
)
_LIST_MARK = re.compile(r"^[ \t]*+(?:[-•]|\d++[.)])[ \t]++(?=\S)", re.MULTILINE)
_GLYPHS = {"left": "←", "down": "↓", "up": "↑", "right": "→"}
_ARROW_BETWEEN_KEYS = re.compile(r"(?<=\w) ?→ ?(?=\w)")


class ReplyReader:
    def __init__(self, game: Game[Any]) -> None:
        actions = {key: action for action, key in enumerate(game.keys)}
        for action, way in game.arrows.items():
            actions |= {way: action, _GLYPHS[way]: action}
        # Letter case matters only where it tells two keys apart.
        self._actions = {name.lower(): action for name, action in actions.items()} | actions
        names = "|".join(map(re.escape, sorted(actions, key=len, reverse=True)))
        name = rf"(?>(?:{names})(?!\w)|\d+)"
        # Digits may be run together. A bracket is kept, as what it holds is no further move.
        self._name = re.compile(rf"(?<!\w)(?:{names})(?!\w)|[\d(]", re.IGNORECASE)
        key = rf"(?:(?:press|go|move) )?(?:keys? )?{name}"
        keys = rf"""
            [\s"'_(\[{{]*+ (?P<keys>(?-x:{key})
            (?:(?:[\ \t,;"'()-]|(?<=-)>|\b(?:then|and)\b)++(?-x:{key}))*) [\ \t"'_)\]]*+
        """
        remark = rf"(?!or\b|not\b|(?-x:{key}))[^\W\d]"
        self._only_keys = re.compile(rf"{keys} [.!]?\s*+", re.IGNORECASE | re.VERBOSE)
        self._answer = re.compile(
            rf"""{keys} (?:\((?!or\b|not\b)[^()\n]*+\)\ *+)?
            (?= $ | [.!](?!\S) | </ | \}} | ,\s*+(?:$|"[^\W\d])
              | [\u2600-\u27bf\U0001f300-\U0001faff]  # an emoji
              | [-\u2013\u2014]\ ?{remark} | ,?\ ?(?:because|since|which)\b )
            """,
            re.IGNORECASE | re.VERBOSE,
        )

    def key(self, reply: str) -> int | None:
        """The one action that a reply chooses, or None if it is unreadable.

        A key may go by two names, as in "7 (up)". The same name twice is a plan of two moves.
        """
        names = [name for name in self._stated(reply)[0] if name != "("]
        actions = set(map(self._action, names))
        return actions.pop() if len(actions) == 1 and len(set(names)) == len(names) else None

    def line(self, reply: str) -> Line | None:
        """The actions that a reply lists, or None if it is unreadable."""
        names, _ = self._stated(reply)
        actions = tuple(action for name in names if (action := self._action(name)) is not None)
        return actions if names and len(actions) == len(names) else None

    def ends_with_answer(self, reply: str) -> bool:
        """Whether no word follows the answer, but for a remark in brackets."""
        names, rest = self._stated(reply)
        return bool(names) and not re.search(r"\w", rest.replace("</answer>", ""))

    def _action(self, name: str) -> int | None:
        return self._actions.get(name, self._actions.get(name.lower()))

    def _stated(self, reply: str) -> tuple[list[str], str]:
        """The names of the keys in the last stated answer, and the text after it."""
        text = _THOUGHT_END.split(unicodedata.normalize("NFKC", reply))[-1]
        if any(tag in text for tag in THOUGHT_STARTS):  # it was cut off in thought
            return [], ""
        text = _ARROW_BETWEEN_KEYS.sub(" ", _EMPHASIS.sub("", text.replace("\r", "")))
        markers = list(_MARKER.finditer(text))
        if not markers:
            choice = _CHOICE.search(text)
            return self._bare(text[choice.end() :] if choice else text), ""
        if markers[-1]["qualifier"]:
            return [], ""
        return self._listed(_LIST_MARK.sub("", ":" + text[markers[-1].end() :])[1:])

    def _bare(self, text: str) -> list[str]:
        found = self._only_keys.fullmatch(text.replace("\n", " "))
        return self._name.findall(found["keys"]) if found else []

    def _listed(self, text: str) -> tuple[list[str], str]:
        """The keys that `text` begins with, on one line or on several, and the text after them."""
        names: list[str] = []
        lines, end = text.lstrip().split("\n"), 0
        for line in lines:
            if not (found := self._answer.match(line)):
                if line.lstrip()[:1].isdigit():  # the list goes on, in a way that we cannot read
                    return [], ""
                break
            names += self._name.findall(found["keys"])
            rest, end = line[found.end() :], end + 1
        return (names, "\n".join([rest, *lines[end:]])) if names else ([], "")
