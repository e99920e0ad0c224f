"""Keeps compiled kernels on disk. This builds on private parts of Numba, so its version is capped.

Numba's own files cannot serve: their key holds a pickle of the kernel's closure, which differs in
every process, and a damaged one is an error for ever, or is run as it is.
"""

import hashlib
import pickle
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.serialize import dumps

_CHECKSUM_BYTES = hashlib.sha256().digest_size


def keep_on_disk(compiled: Any, name: str) -> None:
    """`compiled` comes from `numba.njit`. The name must change whenever its code could."""
    # No folder for the cache can be written, or the locale cannot spell the install's path.
    with suppress(RuntimeError, UnicodeError):
        compiled._cache = _CheckedCache(compiled.py_func, name)


class _CheckedCache(FunctionCache):  # type: ignore[misc]
    """One file for each signature, led by a checksum. A file that fails it is compiled again."""

    def __init__(self, function: Any, name: str) -> None:
        super().__init__(function)
        self._stem = name

    def load_overload(self, signature: Any, context: Any) -> Any:
        context.refresh()
        try:
            stored = self._file(signature, context.codegen()).read_bytes()
        except OSError:
            return None
        checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
        if checksum != hashlib.sha256(code).digest():
            return None
        return self._impl.rebuild(context, pickle.loads(code))

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._impl.check_cachable(compiled):
            code = dumps(self._impl.reduce(compiled))
            file = self._file(signature, compiled.codegen)
            with suppress(OSError):  # a full disk costs only the next start-up
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(hashlib.sha256(code).digest() + code)

    def _file(self, signature: Any, codegen: Any) -> Path:
        versions = sys.implementation.cache_tag, numba.__version__
        key = repr((versions, codegen.magic_tuple(), [spelled_out(kind) for kind in signature]))
        variant = hashlib.sha256(key.encode()).hexdigest()[:20]
        return Path(self.cache_path, f"{self._stem}.{variant}.nbc")


def spelled_out(kind: Any) -> object:
    """Numba's name for a NamedTuple type leaves out its module, and the order of its fields."""
    if not isinstance(kind, numba.types.BaseTuple):
        return str(kind)
    python_class = getattr(kind, "instance_class", tuple)
    return repr(python_class), getattr(kind, "fields", ()), [spelled_out(part) for part in kind]
