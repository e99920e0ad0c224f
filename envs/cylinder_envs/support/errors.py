"""The error that a user's mistake raises, and the checks that word it."""

import difflib
import operator
import re
import reprlib
import traceback
from collections.abc import Iterable
from typing import Any

from cylinder_envs.support.tracebacks import own_frames

MAX_DIGITS = 300
"""Of any whole number that a user gives. A much longer one cannot be made a float or text."""
_HUGE = 10**MAX_DIGITS


class _ShortRepr(reprlib.Repr):
    def repr_int(self, x: int, level: int) -> str:
        try:
            return super().repr_int(x, level)
        except ValueError:
            return "a number of thousands of digits"


_SHORT = _ShortRepr()
_SHORT.maxstring = _SHORT.maxother = 120


class CylinderError(ValueError):
    """Something a user passed is wrong. The message names it and says what would be valid."""

    def _render_traceback_(self) -> list[str]:
        """What IPython shows: the message, after any lines of the user's code that caused it."""
        lines = [f"{type(self).__name__}: {self}", *getattr(self, "__notes__", ())]
        cause = self.__cause__
        if cause is None or not (frames := own_frames(cause)):
            return lines
        failure = [*traceback.format_list(frames), *traceback.format_exception_only(cause)]
        return ["Traceback of your own code:", "".join(failure), *lines]


def quoted(value: object) -> str:
    """A value as messages show it: escaped, on one line, and cut short if it is long."""
    return re.sub(r"\n\s*", " ", _SHORT.repr(value))


def unknown(what: str, value: object, valid: Iterable[str]) -> CylinderError:
    """The error for a name that is none of `valid`, with the closest one suggested."""
    names = {name.lower(): name for name in valid}
    text = value if isinstance(value, str) else quoted(value)
    close = difflib.get_close_matches(text.lower(), names, n=1)
    hint = f" Did you mean {names[close[0]]!r}?" if close else ""
    return CylinderError(
        f"Unknown {what} {quoted(value)}.{hint} Valid: {', '.join(names.values())}."
    )


def one_of(what: str, value: object, valid: Iterable[str]) -> str:
    names = list(valid)
    if not isinstance(value, str) or value not in names:
        raise unknown(what, value, names)
    return value


def whole_number(what: str, value: Any, low: int, high: int | None = None) -> int:
    """`value` as an int from `low` to `high`. NumPy integers pass; floats and bools do not."""
    try:
        number = None if isinstance(value, bool) else operator.index(value)
    except TypeError:
        number = None
    if number is None or number < low or (high is not None and number > high):
        span = f"of at least {low}" if high is None else f"from {low} to {high}"
        raise CylinderError(f"{what} must be a whole number {span}, not {quoted(value)}.")
    refuse_huge_numbers(what, number)
    return number


def refuse_huge_numbers(what: str, value: object) -> None:
    """Refuse a whole number of over MAX_DIGITS digits, also inside lists and tables."""
    if isinstance(value, dict):
        for key, each in value.items():
            refuse_huge_numbers(f"{what}.{key}" if what else key, each)
    elif isinstance(value, list):
        for each in value:
            refuse_huge_numbers(what, each)
    elif isinstance(value, int) and abs(value) >= _HUGE:
        raise CylinderError(f"{what} is limited to {MAX_DIGITS} digits, but is {quoted(value)}.")


def flag(what: str, value: object) -> bool:
    if not isinstance(value, bool):
        raise CylinderError(f"{what} must be true or false, not {quoted(value)}.")
    return value


def check_format(what: str, version: object, newest: int) -> None:
    """Refuse a stored format that this release cannot know."""
    if whole_number(f"The {what}'s 'format'", version, 1) > newest:
        raise CylinderError(
            f"This {what} has format {version}, from a newer cylinder-gym. This release reads up "
            f"to format {newest}: upgrade to open it."
        )
