"""Results go to standard output as plain text or JSON; progress and errors to standard error."""

import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, is_dataclass
from typing import Any, TextIO

from cylinder_agents.support.plain_json import without_infinities

_FIGURE = re.compile(r"([-<>]?[0-9][0-9.,e+]*%?( \(bound\))?|-?inf|-|)")


def say(*lines: str, file: TextIO | None = None) -> None:
    from cylinder_envs.support.terminal import harmless  # loads Gymnasium, which `--help` must not

    print(harmless("\n".join(lines)), file=file)


def remark(message: str) -> None:
    say(message, file=sys.stderr)


def complain(message: str) -> None:
    remark(f"Error: {message}")


@contextmanager
def running_a_policy(agent: str = "") -> Iterator[None]:
    """A user's policy may neither print among the results nor end the command in silence.

    If it crashes, they are shown its own frames and not ours.
    """
    from cylinder_agents.players.usercode import own_traceback
    from cylinder_envs.support.errors import CylinderError

    try:
        with redirect_stdout(sys.stderr):
            yield
    except SystemExit:
        complain("The agent called sys.exit() while it played.")
        sys.exit(1)
    except Exception as error:
        if isinstance(error, CylinderError) or not (frames := own_traceback(error, agent)):
            raise
        remark(frames)
        complain("Play was stopped by the error above.")
        sys.exit(1)


def print_json(value: Any) -> None:
    def plain(thing: Any) -> Any:
        return asdict(thing) if is_dataclass(thing) and not isinstance(thing, type) else str(thing)

    print(json.dumps(without_infinities(json.loads(json.dumps(value, default=plain))), indent=2))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns of figures go to the right. Nothing is wrapped or cut, and empty columns drop out."""
    columns = []
    for heading, *values in zip(headings, *rows, strict=True):
        width = max(map(len, [heading, *values]))
        align = str.rjust if all(map(_FIGURE.fullmatch, values)) else str.ljust
        if any(values):
            columns.append([align(cell, width) for cell in [heading, "-" * width, *values]])
    say(*("  ".join(line).rstrip() for line in zip(*columns, strict=True)))
