"""A compiled parser for rows of plain decimal numbers, with the same values as `np.loadtxt`."""

import numpy as np
from numba import njit

#: Up to this many digits, the mantissa and its power of ten are exact in float64, so that their
#: quotient is correctly rounded.
_MAX_DIGITS = 15
_POWERS_OF_TEN = np.array([float(10**exponent) for exponent in range(_MAX_DIGITS + 1)])
_TAB, _LINE_FEED, _RETURN, _SPACE, _COMMA, _MINUS, _POINT, _ZERO, _NINE = b"\t\n\r ,-.09"


def parse_decimal_rows(content: bytes, column_count: int) -> np.ndarray | None:
    """Return the (rows, column_count) float64 numbers in `content`, skipping blank lines.

    Fields are separated by spaces, tabs or commas. Returns None for a row of another length, and
    for any field but a decimal of at most 15 digits, such as one with an exponent.
    """
    values = np.empty(len(content) // 2 + 1)
    count = _parse_into(np.frombuffer(content + b"\n", np.uint8), column_count, values)
    return values[:count].reshape(-1, column_count) if count > 0 else None


@njit(cache=True, nogil=True)
def _parse_into(text: np.ndarray, column_count: int, values: np.ndarray) -> int:
    """Parse `text`, which ends with a newline. Return the number of values, or -1 on failure."""
    offset = count = row_start = 0
    while offset < len(text):
        byte = text[offset]
        if byte in (_LINE_FEED, _RETURN):
            if count != row_start and count != row_start + column_count:
                return -1
            row_start = count
        elif byte not in (_SPACE, _TAB, _COMMA):
            is_negative = byte == _MINUS
            offset += is_negative
            mantissa, digit_count, point_index = 0, 0, -1
            while True:
                byte = text[offset]
                if _ZERO <= byte <= _NINE:
                    mantissa = 10 * mantissa + (byte - _ZERO)
                    digit_count += 1
                elif byte == _POINT and point_index < 0:
                    point_index = digit_count
                else:
                    break
                offset += 1
            is_terminated = byte in (_SPACE, _TAB, _COMMA, _LINE_FEED, _RETURN)
            if not (is_terminated and 0 < digit_count <= _MAX_DIGITS):
                return -1
            value = mantissa / _POWERS_OF_TEN[0 if point_index < 0 else digit_count - point_index]
            values[count] = -value if is_negative else value
            count += 1
            continue
        offset += 1
    return count
