"""Results go to standard output as plain text or JSON; progress and errors to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import asdict, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from cylinder_agents.support.progress import Advance

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_FIGURE = re.compile(r"([0-9][0-9.,]*%?( \(bound\))?|-|)")
_LOG_SECONDS = 15


def say(*lines: str) -> None:
    print(_harmless("\n".join(lines)))


def remark(message: str) -> None:
    print(_harmless(message), file=sys.stderr)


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

    print(json.dumps(value, indent=2, default=plain))


def print_table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    """Columns of figures go to the right. Nothing is wrapped or cut, and empty columns drop out."""
    columns = []
    for heading, *values in zip(headings, *rows, strict=True):
        width = max(map(len, [heading, *values]))
        align = str.rjust if all(map(_FIGURE.fullmatch, values)) else str.ljust
        if any(values):
            columns.append([align(cell, width) for cell in [heading, "-" * width, *values]])
    say(*("  ".join(line).rstrip() for line in zip(*columns, strict=True)))


@contextmanager
def progress_bar(label: str, total: int) -> Iterator[Advance]:
    """A live bar on a terminal, and a line now and then in a log."""
    label = _harmless(label)
    if not sys.stderr.isatty():
        yield _logging(label, total)
        return
    bars = _bars()
    task = bars.add_task(label, total=total)
    bars.start()
    try:
        yield lambda done: bars.advance(task, done)
    finally:
        bars.remove_task(task)
        if not bars.tasks:
            bars.stop()


@cache
def _bars() -> "Progress":
    from rich import progress
    from rich.console import Console

    return progress.Progress(
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TaskProgressColumn(),
        progress.TimeRemainingColumn(),
        console=Console(stderr=True),
        transient=True,
        refresh_per_second=4,
    )


def _logging(label: str, total: int) -> Advance:
    done, last = 0, time.monotonic()

    def advance(amount: int) -> None:
        nonlocal done, last
        done += amount
        if time.monotonic() - last > _LOG_SECONDS:
            last = time.monotonic()
            remark(f"{label}: {min(done / total, 1):.0%}")

    return advance


def _harmless(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda found: ascii(found[0])[1:-1], text)
