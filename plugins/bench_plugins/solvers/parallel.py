"""Threads over fixed blocks of work, so that results do not depend on the thread count.

BLAS stays single-threaded. NumPy's products, LIBSVM and the compiled kernels release the GIL.
"""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import numpy as np

from bench_core import get_thread_count

#: The most temporary memory that concurrent calls may hold together.
MAX_CONCURRENT_BYTES = 1_500_000_000
_BLOCK_ROWS = 1024
_THREAD_NAME = "actionbench-block"


def map_in_threads[T, R](
    function: Callable[[T], R], items: Iterable[T], item_bytes: int = 0
) -> list[R]:
    """Return `function(item)` for each item, in order, using the task's idle cores.

    `item_bytes` is the memory that one call needs, which limits how many run at once. A nested
    call runs in its caller's thread.
    """
    items = list(items)
    thread_count = min(get_thread_count(), len(items), MAX_CONCURRENT_BYTES // max(item_bytes, 1))
    if thread_count < 2 or threading.current_thread().name.startswith(_THREAD_NAME):
        return [function(item) for item in items]
    with ThreadPoolExecutor(thread_count, thread_name_prefix=_THREAD_NAME) as executor:
        return list(executor.map(function, items))


def split_range(count: int, block_size: int = _BLOCK_ROWS) -> list[slice]:
    """Return consecutive slices of at most `block_size` indices that cover `range(count)`."""
    return [slice(start, min(start + block_size, count)) for start in range(0, count, block_size)]


def compute_blockwise(
    function: Callable[[np.ndarray, np.ndarray], np.ndarray],
    A: np.ndarray,
    B: np.ndarray,
    block_size: int = _BLOCK_ROWS,
) -> np.ndarray:
    """Return the float64 (len(A), len(B)) matrix `function(A, B)`, computed in blocks of rows.

    `function` must be symmetric: if `A is B`, only one triangle of blocks is computed.
    """
    result = np.empty((len(A), len(B)))

    def fill_block(block: tuple[slice, slice]) -> None:
        rows, columns = block
        result[rows, columns] = values = function(A[rows], B[columns])
        if A is B and rows != columns:
            result[columns, rows] = values.T

    blocks = product(split_range(len(A), block_size), split_range(len(B), block_size))
    map_in_threads(fill_block, (b for b in blocks if A is not B or b[0].start >= b[1].start))
    return result


def multiply_rows(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """Return A · Bᵀ as float64, multiplied in the dtype of A and B."""
    if max(len(A), len(B)) <= 2 * _BLOCK_ROWS or min(len(A), len(B)) == 1:
        return np.asarray(A @ B.T, dtype=np.float64)
    return compute_blockwise(lambda left, right: left @ right.T, A, B)
