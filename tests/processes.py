"""Stops other processes as a user would, in tests that must also be collected on Windows."""

import signal
import sys
from contextlib import suppress

import psutil
import pytest


def _heed_ctrl_c():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


HEEDS_CTRL_C = {} if sys.platform == "win32" else {"preexec_fn": _heed_ctrl_c}
"""Keywords for Popen, since a shell has its background jobs ignore Ctrl-C."""


def stop(process, how):
    """By "kill" or by "Ctrl-C"."""
    if how == "kill":
        process.kill()
    elif sys.platform == "win32":
        process.kill()
        pytest.skip("Windows sends Ctrl-C to a whole console, and not to one process")
    else:
        process.send_signal(signal.SIGINT)


def has_ended(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    return True
