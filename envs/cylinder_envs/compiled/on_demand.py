"""Small jobs run as plain Python, and the compiler is called once it would have been quicker.

Both run the same functions and give the same results. Nothing here imports Numba until then.
"""

import time
from collections.abc import Callable
from functools import cache, partial
from typing import Any

from cylinder_envs.compiled.batch import Array
from cylinder_envs.compiled.uncompiled import uncompiled
from cylinder_envs.core.reach import Reach
from cylinder_envs.core.snapshot import snapshot

_KERNEL_SECONDS = 0.5  # about what it takes to load Numba
_ROWS_AT_ONCE = 32
_FORECAST_SECONDS = 0.03  # a shorter time says too little of the pace


class Allowance:
    """The processor time that one kind of work may take in Python before it is compiled."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    def __bool__(self) -> bool:
        return self._seconds > 0

    def end(self) -> None:
        self._seconds = 0

    def spend(self, work: Callable[[slice], object], rows: int) -> int:
        """Does `work` on a few rows at a time, and says how many rows it has done.

        It stops for good as soon as its pace shows that the time will not last for all.
        """
        began, spent, done = time.thread_time(), 0.0, 0
        while self and done < rows:
            first, done = done, min(done + _ROWS_AT_ONCE, rows)
            work(slice(first, done))
            spent = time.thread_time() - began
            if spent > _FORECAST_SECONDS and spent * rows / done > self._seconds:
                self.end()
        self._seconds -= spent
        return done


class OnDemand:
    """A kernel over the rows of some arrays, which is compiled only once there are many rows."""

    def __init__(self, function: Callable[..., int | None], threaded: bool) -> None:
        self._function, self._threaded = function, threaded
        self._allowance = Allowance(_KERNEL_SECONDS)
        self._compiled: Callable[..., int | None] | None = None

    def __call__(self, *shared: Any, rows: tuple[Array, ...]) -> int:
        """The kernel takes `shared` and then the arrays of `rows`. It may return a count."""
        counts = []

        def run(kernel: Callable[..., int | None], part: slice) -> None:
            counts.append(kernel(*shared, *(array[part] for array in rows)) or 0)

        done = self._allowance.spend(partial(run, uncompiled(self._function)), len(rows[0]))
        if done < len(rows[0]):
            run(self._compile(), slice(done, None))
        return sum(counts)

    def _compile(self) -> Callable[..., int | None]:
        if self._compiled is None:
            from cylinder_envs.compiled.jit import compile_kernel  # loads Numba

            self._compiled = compile_kernel(self._function, self._threaded)
        return self._compiled


def on_demand(kernel: Callable[..., int | None], threaded: bool = False) -> OnDemand:
    """Takes what `compile_kernel` does. Kernels with the same code share one allowance."""
    return _shared(snapshot(Reach(kernel)), threaded)


_shared = cache(OnDemand)
