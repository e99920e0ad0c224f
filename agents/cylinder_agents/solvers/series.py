"""The sum of (discount * matrix)**t @ terms over t, by the quickest way that the matrix allows."""

from collections.abc import Iterator

import numpy as np
import scipy

from cylinder_agents.core.task import Array
from cylinder_agents.solvers.mdp import Sparse, UnsolvableError
from cylinder_envs.compiled.threads import in_blocks
from cylinder_envs.support import progress

RESIDUAL = 1e-11
"""An endless sum is out by at most this share of its largest term, for each term that counts."""
MAX_MEAN_MOVES = 1e8
"""Past this many, rounding would show in an endless sum."""

_FACTORED_ENTRIES = 200_000_000
_FACTORED_ROWS = 1_000_000
_WORTH_COMPILING = 100_000_000  # products
_ROUNDS, _STEPS_A_ROUND = 40, 100


def power_series(matrix: Sparse, terms: Array, discount: float, horizon: int | None) -> Array:
    """Each column of `terms` is summed. Without a horizon, the sum must converge."""
    if np.diff(matrix.indptr).max() <= 1:  # play without chance
        return _by_doubling(matrix, terms, discount, horizon)
    if horizon is not None:
        is_large = matrix.nnz * horizon > _WORTH_COMPILING
        return (_compiled if is_large else _term_by_term)(matrix, terms, discount, horizon)
    order = _block_triangular_order(matrix)
    if order is None:
        return np.stack([_iteratively(matrix, column, discount) for column in terms.T], axis=1)
    return _by_factoring(matrix, terms, discount, order)


def powers(matrix: Sparse, vector: Array) -> Iterator[Array]:
    while True:
        yield vector
        vector = matrix @ vector


def _backed_up(matrix: Sparse, terms: Array, discount: float, later: Array) -> Array:
    total: Array = matrix @ later
    total *= discount
    total += terms
    return total


def _by_doubling(matrix: Sparse, terms: Array, discount: float, horizon: int | None) -> Array:
    """With one entry for each row, squares stay sparse, and 2n terms follow from n."""
    total = np.zeros_like(terms)
    while horizon != 0:
        if not matrix.nnz or discount < 1e-30:  # `terms` already holds all that counts
            return terms
        if horizon is not None:
            horizon, is_odd = divmod(horizon, 2)
            total = _backed_up(matrix, terms, discount, total) if is_odd else total
        if horizon != 0:
            terms = _backed_up(matrix, terms, discount, terms)
            matrix, discount = matrix @ matrix, discount * discount
    return total


def _term_by_term(matrix: Sparse, terms: Array, discount: float, horizon: int) -> Array:
    total = np.zeros(terms.shape)
    for _ in range(horizon):
        total = _backed_up(matrix, terms, discount, total)
    return total


def _compiled(matrix: Sparse, terms: Array, discount: float, horizon: int) -> Array:
    """The same, since SciPy's back-up takes one core and a new array each time."""
    from cylinder_envs.compiled.jit import compile_kernel  # loads Numba

    width = terms.shape[1]

    def back_up(
        ends: Array, columns: Array, weights: Array, own: Array, later: Array, now: Array
    ) -> None:
        for row in range(len(now)):
            for kind in range(width):
                now[row, kind] = own[row, kind]
            for entry in range(np.uint32(ends[row]), np.uint32(ends[row + 1])):
                weight, reached = weights[entry], np.uint32(columns[entry])
                for kind in range(width):
                    now[row, kind] += weight * later[reached, kind]

    def one_more_move(block: slice) -> None:
        ends = matrix.indptr[block.start : block.stop + 1]
        kernel(ends, matrix.indices, matrix.data, terms[block], later, now[block])

    kernel = compile_kernel(back_up, threaded=True)
    matrix = (matrix if discount == 1 else discount * matrix).tocsr()
    now, later = np.zeros(terms.shape), np.zeros(terms.shape)
    with progress.bar("Following every episode", horizon) as advance:
        for _ in range(horizon):
            now, later = later, now
            in_blocks(one_more_move, len(now))
            advance(1)
    return now


def _block_triangular_order(matrix: Sparse) -> Array | None:
    """An order of the rows in which factors stay small, if no cycle joins too many of them."""
    if matrix.shape[0] > _FACTORED_ROWS:
        return None
    _, labels = scipy.sparse.csgraph.connected_components(matrix, connection="strong")
    sizes = np.bincount(labels)
    is_small = (sizes * sizes).sum() <= _FACTORED_ENTRIES and sizes.max() <= 3000
    return np.argsort(labels, kind="stable") if is_small else None


def _by_factoring(matrix: Sparse, terms: Array, discount: float, order: Array) -> Array:
    system = scipy.sparse.eye_array(len(order)) - discount * matrix[order][:, order]
    try:
        factors = scipy.sparse.linalg.splu(system.tocsc(), "NATURAL", diag_pivot_thresh=0)
    except RuntimeError:  # singular, since a way out was too unlikely to survive rounding
        raise _too_slow() from None
    # A matrix by columns is a chain turned round, whose episodes' lengths need turning back.
    moves = factors.solve(np.ones(len(order)), "T" if matrix.format == "csc" else "N")
    if not 0 < moves.min() <= moves.max() <= MAX_MEAN_MOVES:
        raise _too_slow()
    total = np.empty_like(terms)
    total[order] = factors.solve(terms[order])
    return total


def _iteratively(matrix: Sparse, term: Array, discount: float) -> Array:
    """BiCGSTAB is quick where play mixes well. Where it fails, back-ups still make headway."""
    scale = np.abs(term).max() or 1.0
    term = term / scale
    system = scipy.sparse.linalg.LinearOperator(
        matrix.shape, lambda x: x - discount * (matrix @ x), dtype=np.float64
    )

    def residual(total: Array) -> float:
        return float(np.abs(term - system @ total).max())

    total, digits = term, 0
    with progress.bar("Following every episode", round(-np.log10(RESIDUAL))) as advance:
        for _ in range(_ROUNDS):
            before = residual(total)
            if before <= RESIDUAL:
                return np.asarray(total * scale)
            advance(max(int(-np.log10(before)) - digits, 0))
            digits = max(int(-np.log10(before)), digits)
            guess, _ = scipy.sparse.linalg.bicgstab(
                system, term, total, rtol=0, atol=RESIDUAL, maxiter=_STEPS_A_ROUND
            )
            if residual(guess) < before:
                total = guess
            else:
                for _ in range(2 * _STEPS_A_ROUND):
                    total = _backed_up(matrix, term, discount, total)
    raise _too_slow()


def _too_slow() -> UnsolvableError:
    return UnsolvableError(
        "This policy's episodes can last so long that their sums cannot be computed exactly. Give "
        "a lower gamma, or a horizon."
    )
