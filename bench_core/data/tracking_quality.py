"""How well a clip's actor is tracked. The measures use no label and no other clip."""

import numpy as np

from bench_core.api.clip import Clip

#: A bone may deviate from its median length by this fraction of the mean bone length.
MAX_BONE_DEVIATION = 0.2
#: A joint may deviate from its median over three frames by this fraction of the mean bone length.
MAX_JITTER = 0.1
#: A joint lies on the silhouette if the depth at its pixel is within this distance of its z.
MAX_SURFACE_DISTANCE_MM = 300


def measure_tracking_quality(clip: Clip) -> float:
    """Return the fraction, from 0 to 1, of the actor's joint positions that are reliable.

    A position is reliable if it is tracked, if it does not jump away and back within three frames,
    and if the bone that ends at it has its usual length. Bone length is not checked in 2D, where
    foreshortening changes it. The result does not depend on the unit or on the body's size.
    """
    is_reliable = clip.tracked[clip.actor].copy()
    if not is_reliable.any():
        return 0.0
    pose = clip.pose()
    if clip.bones:
        parents, children = np.transpose(clip.bones)
        lengths = _measure_lengths(pose[:, children] - pose[:, parents])
        median_lengths = np.median(lengths, axis=0)
        scale = median_lengths.mean()
        if not clip.planar:
            is_reliable[:, children] &= abs(lengths - median_lengths) <= MAX_BONE_DEVIATION * scale
    else:
        scale = _measure_lengths(pose - pose.mean(axis=1, keepdims=True)).mean() / 2 or np.inf
    before, current, after = pose[:-2], pose[1:-1], pose[2:]
    medians = np.clip(current, np.minimum(before, after), np.maximum(before, after))
    is_reliable[1:-1] &= _measure_lengths(current - medians) <= MAX_JITTER * scale
    return float(is_reliable.mean())


def measure_silhouette_overlap(clip: Clip) -> float | None:
    """Return the fraction of the actor's tracked joints that lie on the body in the depth video.

    Joints outside the image are not counted. Returns None if no joint is inside it.
    """
    indices = np.rint(clip.pose_pixels()[..., ::-1])
    in_image = ((indices >= 0) & (indices < clip.depth.shape[1:])).all(axis=2)
    frames, joints = np.nonzero(in_image & clip.tracked[clip.actor])
    if not frames.size:
        return None
    rows, columns = indices[frames, joints].astype(int).T
    readings = clip.depth[frames, rows, columns]
    distances = abs(1000 * clip.pose()[frames, joints, 2] - readings)
    return float(np.mean((readings > 0) & (clip.planar | (distances <= MAX_SURFACE_DISTANCE_MM))))


def _measure_lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("...i,...i", vectors, vectors))
