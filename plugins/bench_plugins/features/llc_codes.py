"""Compiled loops for locality-constrained linear codes, vectorized over the points."""

import numpy as np
from numba import njit

#: The regulariser of a code, as a fraction of its covariance's trace.
RIDGE = 0.01
_BLOCK_POINTS = 64
_CODEWORD_MASK = 2**16 - 1


@njit(cache=True, nogil=True)
def find_nearest(products: np.ndarray, gram: np.ndarray, ranks: tuple[int, ...]) -> np.ndarray:
    """Return the (len(ranks), points) nearest codewords, from (points, codewords) products.

    A key is a float64 distance whose lowest mantissa bits hold the codeword. An insertion sort on
    keys needs only minima and maxima, so it vectorizes over the points. A tuple's length is a
    compile-time constant, which unrolls the sort.
    """
    point_count, codeword_count = products.shape
    nearest = np.empty((len(ranks), point_count), dtype=np.uint32)
    # Two buffers: an update in place compiles to masked stores, which are twice as slow.
    best, updated = np.empty(len(ranks) * _BLOCK_POINTS), np.empty(len(ranks) * _BLOCK_POINTS)
    block = np.zeros((codeword_count, _BLOCK_POINTS), dtype=np.float32)
    for start in range(0, point_count, _BLOCK_POINTS):
        count = min(_BLOCK_POINTS, point_count - start)
        for i in range(count):
            row = products[start + i]
            for codeword in range(codeword_count):
                block[codeword, i] = row[codeword]
        best.fill(np.inf)
        for codeword in range(codeword_count):
            row, squared_norm = block[codeword], gram[codeword, codeword]
            for i in range(_BLOCK_POINTS):
                bits = np.float64(squared_norm - 2.0 * row[i]).view(np.int64)
                key = np.int64(bits & ~_CODEWORD_MASK | _order_ties(codeword, bits)).view(
                    np.float64
                )
                for rank in range(len(ranks)):
                    old = best[rank * _BLOCK_POINTS + i]
                    updated[rank * _BLOCK_POINTS + i] = key if key < old else old
                    key = key if key > old else old
            best, updated = updated, best
        for rank in range(len(ranks)):
            for i in range(count):
                bits = np.float64(best[rank * _BLOCK_POINTS + i]).view(np.int64)
                nearest[rank, start + i] = _order_ties(bits & _CODEWORD_MASK, bits)
    return nearest


@njit(cache=True, nogil=True, inline="always")
def _order_ties(low_bits: int, key_bits: int) -> int:
    """Invert the low bits of a negative key, so that ties go to the first codeword."""
    return low_bits ^ _CODEWORD_MASK if key_bits < 0 else low_bits


@njit(cache=True, nogil=True, error_model="numpy")
def compute_code_weights(
    products: np.ndarray, squared_norms: np.ndarray, gram: np.ndarray, nearest: np.ndarray
) -> np.ndarray:
    """Return the (neighbours, points) weights, summing to 1, that best reconstruct each point."""
    size, point_count = nearest.shape
    # The upper triangle of each point's covariance of offsets to its codewords, and then ones.
    systems = np.empty((size, size + 1, point_count))
    for i in range(point_count):
        row, trace = products[i], 0.0
        for a in range(size):
            first = nearest[a, i]
            for b in range(a, size):
                overlap = np.float64(gram[first, nearest[b, i]]) - row[first]
                systems[a, b, i] = overlap - row[nearest[b, i]] + squared_norms[i]
            trace += systems[a, a, i]
        # The floor exceeds float32 rounding error when a point equals all its codewords.
        ridge = RIDGE * max(trace, 0.0) + 1e-5 * squared_norms[i] + 1e-12
        for a in range(size):
            systems[a, a, i] += ridge
            systems[a, size, i] = 1
    return _solve_and_normalize(systems)


@njit(cache=True, nogil=True, error_model="numpy")
def _solve_and_normalize(systems: np.ndarray) -> np.ndarray:
    """Solve each point's augmented symmetric system in place, and scale its solution to sum 1."""
    size, _, point_count = systems.shape
    weights, totals = np.empty((size, point_count)), np.zeros(point_count)
    for a in range(size):
        for b in range(a + 1, size):
            _divide_elements(systems[a, b], systems[a, a], weights[a])
            for c in range(b, size + 1):
                _subtract_product(systems[b, c], weights[a], systems[a, c])
    for a in range(size - 1, -1, -1):
        for b in range(a + 1, size):
            _subtract_product(systems[a, size], systems[a, b], weights[b])
        _divide_elements(systems[a, size], systems[a, a], weights[a])
        for i in range(point_count):
            totals[i] += weights[a, i]
    for a in range(size):
        _divide_elements(weights[a], totals, weights[a])
    return weights


# Explicit loops: array expressions would take Numba several seconds longer to compile.
@njit(cache=True, nogil=True, error_model="numpy")
def _divide_elements(numerators: np.ndarray, denominators: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = numerators[i] / denominators[i]


@njit(cache=True, nogil=True)
def _subtract_product(totals: np.ndarray, left: np.ndarray, right: np.ndarray) -> None:
    for i in range(len(totals)):
        totals[i] -= left[i] * right[i]
