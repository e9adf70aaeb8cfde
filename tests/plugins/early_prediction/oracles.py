"""PRJO and DPMM in vectorised NumPy, and the paper's reweighting, straight from the formulas."""

import numpy as np
from sklearn.isotonic import isotonic_regression

from bench_plugins.early_prediction.prefix import JOINTS
from bench_plugins.preprocessing.skeleton import normalize_pose
from bench_plugins.preprocessing.timeseries import get_pyramid_windows


def compute_prjo_histograms(feature, pose):
    """(frames, joints, angles, planes, bins), with each plane as the complex numbers."""
    points = pose[..., [0, 2, 0]] + 1j * pose[..., [1, 1, 2]]
    offsets = points[:, :, None] - points[:, None]
    steps = np.diff(offsets, axis=0, prepend=offsets[:1])
    turns = steps * np.roll(steps, 1, axis=0).conj()
    turns[0] = 0
    directed = {"turn": turns, "heading": steps, "bearing": offsets}
    frames, joints, _, planes = offsets.shape
    size = frames * joints * planes * feature.bins
    first_bin = np.arange(0, size, feature.bins).reshape(frames, joints, 1, planes)
    histograms = []
    for angle in feature.angles:
        weight = np.sqrt(np.abs(turns)) if angle == "turn" else np.abs(directed[angle])
        position = np.angle(directed[angle]) * (feature.bins / (2 * np.pi))
        low = np.floor(position)
        upper, low = weight * (position - low), low.astype(int)
        votes = sum(
            np.bincount((first_bin + nearest % feature.bins).ravel(), fraction.ravel(), size)
            for nearest, fraction in ((low, weight - upper), (low + 1, upper))
        )
        histograms.append(votes.reshape(frames, joints, planes, feature.bins))
    return np.stack(histograms, axis=2)


def describe_prjo(feature, clip):
    histograms = compute_prjo_histograms(feature, normalize_pose(clip, JOINTS, first=3).pose)
    windows = get_pyramid_windows(clip.frames, feature.levels)
    pyramid = np.zeros((len(windows), feature.coefficients, *histograms.shape[1:]))
    for coefficients, (start, stop) in zip(pyramid, windows, strict=True):
        spectrum = np.fft.rfft(histograms[start:stop], axis=0, norm="forward")[: len(coefficients)]
        coefficients[: len(spectrum)] = np.abs(spectrum)
    return np.moveaxis(pyramid, (0, 1), (-2, -1)).ravel()


def describe_dpmm(feature, clip):
    """Sums the differences at full size and shrinks only the sum, as the paper does."""
    column, row, spacing, distance = np.moveaxis(feature.locate_cubes(clip)[1:, :, None], -1, 0)
    rows, columns = (
        np.floor(center + (np.arange(32) - 15.5) * spacing + 0.5).astype(int)
        for center in (row, column)
    )
    _, height, width = clip.depth.shape
    rows, columns = rows[..., None], columns[..., None, :]
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    inside &= distance[..., None] > 0
    rows, columns = rows.clip(0, height - 1), columns.clip(0, width - 1)
    near = distance[..., None] - np.float32(feature.size / 2)

    def project_views(frames):
        patches = clip.depth[frames[:, None, None, None], rows, columns] * inside
        depth = np.where(patches > 0, (patches - near) * np.float32(256 / feature.size), 256)
        images = np.zeros((len(frames), len(JOINTS), 3, 32, 32), dtype=np.float32)
        images[:, :, 0] = 1 - np.floor(depth.clip(0, 256)) / 256
        frame, joint, i, k = points = np.nonzero((depth >= 0) & (depth < 256))
        step = (depth[points] / 8).astype(int)
        images[frame, joint, 1, i, step] = images[frame, joint, 2, k, step] = 1
        return images

    frames = np.arange(1, clip.frames)
    changes = project_views(frames) - project_views(frames - 1)
    channels = [np.abs(changes), changes][: 1 + feature.signed]
    windows = get_pyramid_windows(clip.frames, feature.levels)
    maps = np.array(
        [[k[max(a - 1, 0) : b - 1].sum(axis=0) / (b - a) for k in channels] for a, b in windows]
    )
    blocks = (feature.cells, 32 // feature.cells)
    downsampled = maps.reshape(*maps.shape[:4], *blocks, *blocks).sum(axis=(5, 7))
    return downsampled.transpose(2, 1, 3, 4, 5, 0).ravel()


def solve_by_reweighting(X, y, parts, stages, weights, penalty, labels, learn=False, rounds=400):
    """(classes, columns) W and α, by w_c = (XᵀSX + λD_c)⁻¹XᵀS t_c and an isotonic α step."""
    Y, labels = np.eye(y.max() + 1)[y], np.array(labels, dtype=float)
    same_part, gram = parts[:, None] == parts, X.T @ (weights[:, None] * X)
    W = np.ones((Y.shape[1], X.shape[1]))
    for _ in range(rounds):
        D = 1 / (2 * np.sqrt(W**2 @ same_part) + 1e-12)
        right_sides = (Y * (weights * labels[stages])[:, None]).T @ X
        systems = gram + penalty * D[:, None] * np.eye(len(gram))
        W = np.linalg.solve(systems, right_sides[..., None])[..., 0]
        if learn:
            weight_sums = np.bincount(stages, weights)
            unconstrained = np.bincount(stages, weights * (X @ W.T * Y).sum(axis=1)) / weight_sums
            labels[:-1] = isotonic_regression(
                unconstrained[:-1], sample_weight=weight_sums[:-1]
            ).clip(0, 1)
    return W, labels
