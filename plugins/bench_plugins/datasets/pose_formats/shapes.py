"""Finds the people, frame, joint and value axes of an array."""

from collections.abc import Sequence
from itertools import product

import numpy as np

from bench_core import MAX_PEOPLE, InputError, format_list

VALUE_COUNTS = (3, 4, 2)  # for each joint, the commonest first
_POSE_VALUES = 33 * 4
#: MediaPipe Holistic rows, whose pose has a visibility and whose face and hands have none.
_HOLISTIC_JOINT_COUNTS = {_POSE_VALUES + 3 * (count - 33): count for count in (75, 501, 543)}


def find_joint_count(width: int, joint_counts: Sequence[int]) -> int | None:
    """Return the likeliest number of joints of a body with `width` values."""
    if (count := _HOLISTIC_JOINT_COUNTS.get(width)) in joint_counts:
        return count
    widths = ((count, count * values) for values, count in product(VALUE_COUNTS, joint_counts))
    return next((count for count, candidate in widths if candidate == width), None)


def unflatten_rows(rows: np.ndarray, joint_counts: Sequence[int]) -> np.ndarray:
    """Reshape (frames, width) to (people, frames, joints, values).

    Raises
    ------
    InputError
        If the width fits none of `joint_counts`.
    """
    frame_count, width = rows.shape
    joint_count = find_joint_count(width, joint_counts)
    # Two Kinect v2 bodies side by side, as CTR-GCN stores them, are commoner than 75 2D joints.
    if width % 6 == 0 and width // 6 in joint_counts and (width == 150 or not joint_count):
        return rows.reshape(frame_count, 2, width // 6, 3).swapaxes(0, 1)
    if joint_count is None:
        raise make_width_error(width, joint_counts)
    if width % joint_count == 0:
        return rows.reshape(1, frame_count, joint_count, width // joint_count)
    values = np.ones((1, frame_count, joint_count, 4))
    values[0, :, :33] = rows[:, :_POSE_VALUES].reshape(frame_count, 33, 4)
    values[0, :, 33:, :3] = rows[:, _POSE_VALUES:].reshape(frame_count, joint_count - 33, 3)
    return values


def make_width_error(width: int, joint_counts: Sequence[int]) -> InputError:
    if len(joint_counts) > 8:
        return InputError(
            f"a frame has {width} values, which fit no known skeleton; name the joints in order "
            "with --set dataset.joints=[head,left_hand,…]"
        )
    return InputError(
        f"a frame has {width} values, which are not 2, 3 or 4 for each of the "
        f"{format_list(joint_counts)} joints that are declared"
    )


def arrange_axes(array: np.ndarray, joint_counts: Sequence[int]) -> np.ndarray:
    """Return a view of one recording as (people, frames, joints, values).

    Raises
    ------
    InputError
        If no order of its axes has a joint count and 2 to 4 values.
    """
    shape = array.shape
    if array.size and array.ndim in (1, 2):
        is_flat = array.ndim == 1 or find_joint_count(shape[1], joint_counts)
        if not is_flat and shape[1] in VALUE_COUNTS:
            return _arrange_joint_rows(array, joint_counts)
        return unflatten_rows(np.atleast_2d(array), joint_counts)
    if array.size and array.ndim == 3:
        return _arrange_three_axes(array, joint_counts)
    if array.size and array.ndim == 4:
        return _arrange_four_axes(array)
    raise _make_shape_error(shape)


def _arrange_joint_rows(array: np.ndarray, joint_counts: Sequence[int]) -> np.ndarray:
    """Arrange a row for each joint, frame after frame."""
    row_count, value_count = array.shape
    joint_count = row_count if row_count in joint_counts else joint_counts[0]
    if row_count % joint_count or (joint_count != row_count and len(joint_counts) > 8):
        raise InputError(
            f"it has {row_count} rows of {value_count} values; if each is a joint, declare joints "
            "whose number divides that, with --set dataset.joints=…"
        )
    return array.reshape(1, -1, joint_count, value_count)


def _arrange_three_axes(array: np.ndarray, joint_counts: Sequence[int]) -> np.ndarray:
    # (frame, joint, value) axes: the usual order, then ST-GCN's, MATLAB's and the rest.
    orders = [(0, 1, 2), (1, 2, 0), (2, 0, 1), (0, 2, 1), (1, 0, 2), (2, 1, 0)]
    is_declared = len(joint_counts) <= 8
    for order in orders:
        _, joint_count, value_count = (array.shape[axis] for axis in order)
        is_usual = order == orders[0] and not is_declared
        if value_count in VALUE_COUNTS and (joint_count in joint_counts or is_usual):
            return array.transpose(order)[None]
    if array.shape[2] in VALUE_COUNTS:
        return array[None]
    if min(array.shape[:2]) <= MAX_PEOPLE and find_joint_count(array.shape[2], joint_counts):
        bodies = unflatten_rows(array.reshape(-1, array.shape[2]), joint_counts)[0]
        return _arrange_four_axes(bodies.reshape(*array.shape[:2], *bodies.shape[1:]))
    raise _make_shape_error(array.shape)


def _arrange_four_axes(array: np.ndarray) -> np.ndarray:
    first, second, _, last = array.shape
    if last not in VALUE_COUNTS:
        if first not in VALUE_COUNTS:
            raise _make_shape_error(array.shape)
        return array.swapaxes(0, 3)
    if second < first and (first > MAX_PEOPLE or second == 1):
        array = array.swapaxes(0, 1)  # a detector's output, stacked frame by frame
    if len(array) > MAX_PEOPLE and np.nan_to_num(array[:, 0]).any(axis=(1, 2)).all():
        raise InputError(
            f"shape {(first, second, *array.shape[2:])} looks like several clips; put their labels "
            "beside it, as in X.npy with y.npy, or save one file for each clip"
        )
    return array


def _make_shape_error(shape: tuple[int, ...]) -> InputError:
    return InputError(
        f"shape {shape} is not ([people,] frames, joints, 2 to 4 values), "
        "(values, frames, joints, people) or (frames, joints × values)"
    )
