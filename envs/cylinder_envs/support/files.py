"""Reads files as people save them, and writes files so that a failure loses nothing."""

import io
import json
import os
import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeAlias

from cylinder_envs.support.errors import CylinderError

PathLike: TypeAlias = str | os.PathLike[str]

# Latin-1 has the five bytes that Windows-1252 lacks, so a title in another code page harms nothing.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_UNDECODED = re.compile("[\udc80-\udcff]+")


def expanded(path: PathLike) -> Path:
    """With `~` for a home folder. `Path.expanduser` would raise for a user it does not know."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def decode(data: bytes) -> str:
    """Text with Unix line ends, from UTF-8, UTF-16 with its byte order mark, or Windows-1252."""
    from bs4 import UnicodeDammit  # on use, since most programs read no file

    text = (data and UnicodeDammit(data, user_encodings=_ENCODINGS).unicode_markup) or ""
    return text.replace("\r\n", "\n").replace("\r", "\n")


def legible(text: str) -> str:
    """With the bytes of a file name or argument decoded, where the locale could not do that."""
    return _UNDECODED.sub(lambda run: decode(run[0].encode("ascii", "surrogateescape")), text)


@contextmanager
def reporting(verb: str, path: PathLike) -> Iterator[None]:
    """Turn the system's complaint about `path` into our own error."""
    try:
        yield
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else error
        raise CylinderError(f"Cannot {verb} {path}: {cause}.") from error


def read_bytes(path: PathLike, limit: int) -> bytes:
    with reporting("read", path), Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise CylinderError(f"{path} is larger than the limit of {limit:,} bytes.")
    return data


@contextmanager
def open_json_lines(path: PathLike) -> Iterator[TextIO]:
    """A file of any length, to be read line by line."""
    with reporting("read", path), Path(path).open("rb") as raw:
        encoding = json.detect_encoding(raw.peek(4))  # not by opening it twice: it may be a pipe
        with io.TextIOWrapper(raw, encoding, errors="replace") as file:
            yield file


def refuse_to_overwrite(path: PathLike) -> None:
    with reporting("write", path):
        if Path(path).exists():
            raise CylinderError(f"{path} already exists. Choose another name, or ask to overwrite.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file or folder to write, which takes `path`'s place only once it is whole."""
    target = Path(path)
    with reporting("write", path):
        if target.is_dir():
            raise IsADirectoryError("it is a folder")
        target.parent.mkdir(parents=True, exist_ok=True)
        scratch = target.with_name(f".{secrets.token_hex(4)}.{target.name}")
        try:
            yield scratch
            scratch.replace(target)
        finally:
            shutil.rmtree(scratch) if scratch.is_dir() else scratch.unlink(missing_ok=True)


def write_bytes(path: PathLike, data: bytes) -> None:
    with replacing(path) as scratch:
        scratch.write_bytes(data)


def write_text(path: PathLike, text: str) -> None:
    write_bytes(path, legible(text).encode())


def append_bytes(path: PathLike, data: bytes) -> None:
    """All of it or none, so that a full disk leaves no half record."""
    with reporting("write", path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        with Path(path).open("ab", buffering=0) as file:
            size = file.tell()
            try:
                while data:
                    data = data[file.write(data) :]
            except OSError:
                file.truncate(size)
                raise
