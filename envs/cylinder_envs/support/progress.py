"""Every long wait says what it is doing, on standard error. A quick one writes nothing.

A terminal gets a live bar, and a notebook or a log gets a line now and then.
"""

import math
import multiprocessing
import os
import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from cylinder_envs.support.terminal import harmless, live_bar

Advance = Callable[[int], None]

_TICK_SECONDS, _QUIET_SECONDS, _REPEAT_SECONDS = 0.25, 1, 15


@contextmanager
def bar(label: str, total: int | None = None) -> Iterator[Advance]:
    """Gives a function to call with each amount of work done. It may also decorate a function.

    A worker process shows nothing, since it would write over its parent.
    """
    if not sys.stderr or os.environ.get("CYLINDER_GYM_QUIET") or multiprocessing.parent_process():
        yield lambda _done: None
    else:
        with (live_bar if sys.stderr.isatty() else _log.following)(label, total) as advance:
            yield advance


@dataclass(eq=False)
class _Wait:
    label: str
    total: int | None
    done: int = 0
    began: float = field(default_factory=time.monotonic)

    def advance(self, amount: int) -> None:
        self.done += amount

    def __str__(self) -> str:
        return f"{self.label}: {min(self.done / self.total, 1):.0%}" if self.total else self.label


class _Log:
    """Waits that lie within each other, or that follow closely, are one spell to the reader."""

    def __init__(self) -> None:
        self._waits: list[_Wait] = []
        self._told: set[str] = set()
        self._spell_began = self._last_ended = self._last_line = -math.inf
        self._said = ""

    @contextmanager
    def following(self, label: str, total: int | None) -> Iterator[Advance]:
        wait, ended = _Wait(label, total), threading.Event()
        if not self._waits and wait.began - self._last_ended > _TICK_SECONDS:
            self._spell_began, self._told, self._said = wait.began, set(), ""
        teller = threading.Thread(target=self._tell, args=(wait, ended), daemon=True)
        try:
            self._waits.append(wait)
            teller.start()
            yield wait.advance
        finally:
            self._waits.remove(wait)
            self._last_ended = time.monotonic()
            ended.set()

    def _tell(self, own: _Wait, ended: threading.Event) -> None:
        """The outermost wait speaks for all: at first, for each new long task, and as work goes."""
        while not ended.wait(_TICK_SECONDS):
            waits, now = self._waits.copy(), time.monotonic()
            if waits[:1] != [own] or now - self._spell_began < _QUIET_SECONDS:
                continue
            lasting = {wait.label for wait in waits if now - wait.began > _QUIET_SECONDS}
            line = " > ".join(dict.fromkeys(map(str, waits)))  # threads may wait for one thing
            is_due = line != self._said and now - self._last_line > _REPEAT_SECONDS
            if not self._told or lasting - self._told or is_due:
                self._told |= {wait.label for wait in waits}
                self._said, self._last_line = line, now
                with suppress(OSError, ValueError):  # the log is full or closed
                    sys.stderr.write(harmless(f"{line} ...\n"))
                    sys.stderr.flush()


_log = _Log()
