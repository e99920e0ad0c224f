"""The global random generators, which SB3 and users' networks draw from."""

import random
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch


@contextmanager
def borrowed_generators() -> Iterator[None]:
    """Restores the states of Python's, NumPy's and torch's generators when the block ends."""
    python_state, numpy_state = random.getstate(), np.random.get_state()  # noqa: NPY002
    has_begun = torch.cuda.is_initialized()  # type: ignore[no-untyped-call]
    gpus_in_use = range(torch.cuda.device_count() if has_begun else 0)
    try:
        with torch.random.fork_rng(gpus_in_use):
            yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002
