"""Long jobs report their progress here. It shows on a terminal, unless told otherwise."""

import multiprocessing
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar

from cylinder_agents.support.terminal import live_bar

Advance = Callable[[int], None]
Display = Callable[[str, int], AbstractContextManager[Advance]]


def _on_a_terminal(label: str, total: int) -> AbstractContextManager[Advance]:
    """A worker process shows none, since it would draw over its parent's."""
    is_watched = sys.stderr and sys.stderr.isatty() and not multiprocessing.parent_process()
    return live_bar(label, total) if is_watched else _unseen()


def _unseen() -> AbstractContextManager[Advance]:
    return nullcontext(lambda _done: None)


_display: ContextVar[Display | None] = ContextVar("display", default=_on_a_terminal)


def bar(label: str, total: int) -> AbstractContextManager[Advance]:
    """Gives a function to call with each amount of work done."""
    display = _display.get()
    return display(label, total) if display else _unseen()


@contextmanager
def shown_by(display: Display | None) -> Iterator[None]:
    token = _display.set(display)
    try:
        yield
    finally:
        _display.reset(token)
