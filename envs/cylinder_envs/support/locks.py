"""Keeps two commands from writing to one output."""

import glob
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from cylinder_envs.support.errors import CylinderError
from cylinder_envs.support.files import PathLike, reporting


@contextmanager
def exclusive(path: PathLike) -> Iterator[None]:
    """Be the only writer of this file or folder, which need not exist yet.

    The system holds the lock and drops it with the process, so what a kill leaves blocks nothing.
    On a disk without `flock` the lock is the file itself. filelock then takes it over from a dead
    process of this machine, but cannot know whether one on another machine still runs.
    """
    from filelock import FileLock, Timeout

    with ExitStack() as undo:
        with reporting("write", path):
            lock_file = _lock_file(Path(os.path.realpath(path)))
            for folder in reversed(lock_file.parents):
                if folder.is_file():
                    raise NotADirectoryError(f"{folder} is not a folder")
                if not folder.exists():
                    folder.mkdir(exist_ok=True)
                    undo.callback(_remove_if_unused, folder)
            try:
                undo.enter_context(FileLock(lock_file, blocking=False))
            except Timeout as error:
                raise CylinderError(
                    f"Another command is writing {path}. Wait for it, or choose another name. "
                    f"If none is running on any machine, remove {lock_file}."
                ) from error
        # While it is still held, or it might by then be the next holder's.
        undo.callback(_remove_if_unused, lock_file)
        remove_scratch(path)
        yield


def remove_scratch(path: PathLike) -> None:
    """Remove what a killed writer of `path` had begun. Only the lock's holder may do this."""
    path = Path(path)
    for scratch in path.parent.glob(f".{'[0-9a-f]' * 8}.{glob.escape(path.name)}"):
        with suppress(OSError):
            shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink()


def _lock_file(output: Path) -> Path:
    """Beside the output, unless only the output may be written, as with a mounted folder."""
    is_alone = output.is_dir() and not os.access(output.parent, os.W_OK)
    return (output if is_alone else output.parent) / f".{output.name}.lock"


def _remove_if_unused(path: Path) -> None:
    with suppress(OSError):  # Windows keeps an open file, and filelock removes it there
        path.rmdir() if path.is_dir() else path.unlink()
