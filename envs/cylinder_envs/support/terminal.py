"""Progress bars on a terminal's standard error, and text that is safe to show there."""

import re
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress

_CONTROL_CHARACTER = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")
_QUIET_SECONDS = 0.5
_changing_bars = threading.Lock()


def harmless(text: str) -> str:
    """Users' text must not steer the terminal."""
    return _CONTROL_CHARACTER.sub(lambda found: ascii(found[0])[1:-1], text)


@contextmanager
def live_bar(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """It appears once the task has lasted a moment, so a quick task writes nothing at all."""
    with _changing_bars:
        bars = _bars()
        task = bars.add_task(harmless(label), total=total, visible=False)

    def show() -> None:
        with _changing_bars:
            if task in bars.task_ids:
                bars.update(task, visible=True, refresh=True)
                bars.start()

    timer = threading.Timer(_QUIET_SECONDS, show)
    try:
        timer.start()
        yield lambda done: bars.advance(task, done)
    finally:
        timer.cancel()
        with _changing_bars:
            bars.remove_task(task)
            if bars.live.is_started and not bars.tasks:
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
        redirect_stdout=False,  # or what a program prints to a file would go to the terminal
    )
