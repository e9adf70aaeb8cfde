"""Plain vectorised NumPy versions of the compiled kernels, for the tests and for `perf/`."""

import numpy as np


def _iter_samples(depth, boxes, margin, stride):
    """Yield each frame's boxes, the rows and columns of their samples, and a validity mask."""
    table = np.stack(np.broadcast_arrays(*boxes), axis=-1).reshape(-1, 7).astype(int)
    table[:, 1:3] = table[:, 1:3].clip(margin, depth.shape[1] - margin)
    table[:, 3:5] = table[:, 3:5].clip(margin, depth.shape[2] - margin)
    for frame in np.unique(table[:, 0]):
        box_indices = np.flatnonzero(table[:, 0] == frame)
        _, top, bottom, left, right, near, far = table[box_indices].T[:, :, None, None]
        rows = top + np.arange(0, (bottom - top).max(initial=1), stride)[:, None]
        columns = left + np.arange(0, (right - left).max(initial=1), stride)
        is_valid = (rows < bottom) & (columns < right)
        rows = rows.clip(max=depth.shape[1] - 1 - margin)
        columns = columns.clip(max=depth.shape[2] - 1 - margin)
        yield frame, box_indices, rows, columns, is_valid, near, far


def count_slice_occupancy(depth, boxes, slices):
    shape = np.broadcast(*boxes).shape
    counts = np.zeros((np.prod(shape), slices))
    for frame, box_indices, rows, columns, is_valid, near, far in _iter_samples(depth, boxes, 0, 1):
        readings = depth[frame, rows, columns]
        bins = (readings - near) * slices // (far - near)
        inside = is_valid & (readings > 0) & (bins >= 0) & (bins < slices)
        bins += slices * np.arange(len(box_indices))[:, None, None]
        counts[box_indices] = np.bincount(
            bins[inside], minlength=len(box_indices) * slices
        ).reshape(-1, slices)
    return counts.reshape(*shape, slices)


def compute_normal_histograms(depth, boxes, vertices, per_pixel=10, per_frame=10, stride=1):
    shape = np.broadcast(*boxes).shape
    votes = np.zeros((np.prod(shape), len(vertices)))
    for frame, box_indices, r, c, is_valid, near, far in _iter_samples(depth, boxes, 1, stride):
        current, after, before = depth[np.clip([frame, frame + 1, frame - 1], 0, len(depth) - 1)]
        readings = [current[r, c + 1], current[r + 1, c], after[r, c], current[r, c]]
        readings += [current[r, c - 1], current[r - 1, c], before[r, c]]
        z = np.stack(
            [np.where(values == 0, far, values.clip(near, far)) for values in readings], axis=-1
        )
        slopes = (z[..., :3] - z[..., 4:]) / 2 / [per_pixel, per_pixel, per_frame]
        voting = is_valid & (slopes.any(axis=-1) | (z[..., 3] < far))
        normals = np.concatenate([slopes, np.full_like(slopes[..., :1], -1)], axis=-1)
        normals *= (voting / np.linalg.norm(normals, axis=-1))[..., None]
        cosines = normals.reshape(-1, 4) @ vertices.T
        values = np.maximum(cosines - np.cos(np.pi / 5), 0)
        votes[box_indices] = values.reshape(len(box_indices), -1, len(vertices)).sum(axis=1)
    return votes.reshape(*shape, len(vertices))


def compute_llc_codes(points, codebook, neighbours, ridge):
    """(points, words) dense codes, by the approximation in section 3 of the LLC paper."""
    points, codebook = points.astype(float), codebook.astype(float)
    distances = (codebook**2).sum(axis=1) - 2 * points @ codebook.T
    nearest = np.argpartition(distances, neighbours - 1, axis=1)[:, :neighbours]
    offsets = codebook[nearest] - points[:, None]
    covariance = offsets @ offsets.transpose(0, 2, 1)
    covariance += ridge * np.einsum("nii->n", covariance)[:, None, None] * np.eye(neighbours)
    weights = np.linalg.solve(covariance, np.ones(neighbours))
    codes = np.zeros(distances.shape)
    np.put_along_axis(codes, nearest, weights / weights.sum(axis=1, keepdims=True), axis=1)
    return codes


def pool_llc_codes(clips, codebooks, neighbours, ridge, levels):
    rows = []
    for clip in clips:
        parts = zip(clip.transpose(1, 0, 2), codebooks, strict=True)
        codes = np.stack(
            [compute_llc_codes(points, codebook, neighbours, ridge) for points, codebook in parts]
        )
        maxima = [
            codes[:, window].max(axis=1, initial=0) for window in get_windows(len(clip), levels)
        ]
        rows.append(np.stack(maxima, axis=1).ravel())
    return np.array(rows)


def get_windows(frames, levels):
    for level in range(levels):
        edges = np.linspace(0, frames, 2**level + 1)
        yield from map(
            slice, np.floor(edges[:-1]).astype(int), np.ceil(edges[1:]).astype(int), strict=True
        )
