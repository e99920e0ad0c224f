"""Reads files as people save them, and writes files so that a failure loses nothing."""

import codecs
import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO, TypeAlias

from cylinder_envs.support.errors import CylinderError

PathLike: TypeAlias = str | os.PathLike[str]

_UNDECODED = re.compile("[\udc80-\udcff]+")


def expanded(path: PathLike) -> Path:
    """With `~` for a home folder. `Path.expanduser` would raise for a user it does not know."""
    return Path(os.path.expanduser(path))  # noqa: PTH111


def encoding_of(head: bytes) -> str:
    """The encoding of a text that begins so. Our formats are mostly ASCII, which makes it plain."""
    if head.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    pairs = len(head) // 2
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if high_bytes.count(0) > 0.9 * pairs and head.count(0) < 1.1 * pairs:
            return encoding
    return "utf-8-sig"


def decode(data: bytes) -> str:
    """Text with Unix line ends. Bytes that are not Unicode are taken as Windows-1252."""
    encoding = encoding_of(data[:512])
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError:
        text = data.decode("cp1252" if encoding == "utf-8-sig" else encoding, errors="replace")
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
        raise CylinderError(f"Cannot {verb} {path}: {error.strerror or error}.") from error


def read_bytes(path: PathLike, limit: int) -> bytes:
    with reporting("read", path), Path(path).open("rb") as file:
        data = file.read(limit + 1)
    if len(data) > limit:
        raise CylinderError(f"{path} is larger than the limit of {limit:,} bytes.")
    return data


@contextmanager
def open_text(path: PathLike) -> Iterator[TextIO]:
    """A text file of any length, to be read line by line."""
    with reporting("read", path), Path(path).open("rb") as raw:
        encoding = encoding_of(raw.peek(512)[:512])  # not by opening it twice: it may be a pipe
        with io.TextIOWrapper(raw, encoding, errors="replace") as file:
            yield file


def refuse_to_overwrite(path: PathLike) -> None:
    with reporting("write", path):
        if Path(path).exists():
            raise CylinderError(f"{path} already exists. Choose another name, or ask to overwrite.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """A scratch file to write, which takes `path`'s place only once it is whole."""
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
            scratch.unlink(missing_ok=True)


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
