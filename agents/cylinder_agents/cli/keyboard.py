"""Single key presses, from a terminal or a pipe."""

import os
import re
import signal
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

_ARROWS = {"A": "up", "B": "down", "C": "right", "D": "left"}
_WINDOWS_ARROWS = {"H": "up", "P": "down", "M": "right", "K": "left"}
_END_OF_INPUT = "\x04"
# An escape sequence is one key, so the digits inside one are never taken for moves.
_KEY = re.compile(r"\x1b(?:\[[0-9;]*|O)([@-~])|(.)", re.DOTALL)
_UNFINISHED = re.compile(r"\x1b(?:\[[0-9;]*|O)?\Z")


@contextmanager
def key_presses() -> Iterator[Iterator[str]]:
    """Lower-case characters and arrows' names. The terminal is restored on any way out."""
    with ExitStack() as stack:
        for name in ("SIGTERM", "SIGHUP", "SIGQUIT"):
            if number := getattr(signal, name, None):
                before = signal.signal(number, lambda caught, _frame: sys.exit(128 + caught))
                stack.callback(signal.signal, number, before)
        if not sys.stdin.isatty():
            yield _read_keys()
        elif sys.platform == "win32":
            yield _read_console()
        else:
            _stop_echo_and_lines(stack)
            yield _read_keys()


def _read_keys() -> Iterator[str]:
    pending = ""
    while data := os.read(sys.stdin.fileno(), 1024):
        text = pending + data.decode("latin-1")
        cut = _UNFINISHED.search(text)
        text, pending = (text[: cut.start()], cut[0]) if cut else (text, "")
        for sequence, character in _KEY.findall(text):
            if character == _END_OF_INPUT:
                return
            yield _ARROWS.get(sequence, character.lower())


if sys.platform == "win32":

    def _read_console() -> Iterator[str]:
        import msvcrt

        while (key := msvcrt.getwch()) not in ("\x03", "\x1a", _END_OF_INPUT):
            yield _WINDOWS_ARROWS.get(msvcrt.getwch(), "") if key in "\x00\xe0" else key.lower()

else:

    def _stop_echo_and_lines(stack: ExitStack) -> None:
        import termios
        import tty

        terminal = sys.stdin.fileno()
        settings = termios.tcgetattr(terminal)

        def restore() -> None:
            with suppress(termios.error):  # the terminal may be gone
                termios.tcsetattr(terminal, termios.TCSADRAIN, settings)

        stack.callback(restore)
        tty.setcbreak(terminal, termios.TCSADRAIN)
        # After Ctrl-Z and `fg`, the shell has put its own settings back.
        before = signal.signal(signal.SIGCONT, lambda *_: tty.setcbreak(terminal))
        stack.callback(signal.signal, signal.SIGCONT, before)
