"""Statistics of a normalised pose that has been resampled to a fixed number of frames.

Positions are (frames, joints, 3) float32 metres. Every result is a float32 vector.
"""

from collections.abc import Sequence
from functools import cache

import numpy as np

from bench_plugins.moments.pooling import build_directions, compute_moment_power, normalize_vectors
from bench_plugins.preprocessing.timeseries import build_soft_windows, pool_series


def subtract_anchor(pose: np.ndarray, anchor: int) -> np.ndarray:
    """Return offsets from the joint `anchor`, which itself keeps its path."""
    offsets = pose - pose[:, anchor, None]
    offsets[:, anchor] = pose[:, anchor]
    return offsets


def compute_velocity(series: np.ndarray) -> np.ndarray:
    """Return the change per sixteenth of the clip, which is about as large as a position."""
    flat = series.reshape(len(series), -1)
    return (_build_gradient_matrix(len(series)) @ flat).reshape(series.shape)


def compute_limb_moments(pose: np.ndarray, limbs: Sequence[np.ndarray], waves: int) -> np.ndarray:
    """Second moments of `waves` random Fourier features of each limb's position and velocity."""
    frame_count, velocity = len(pose), compute_velocity(pose)
    # The square root keeps fast motion from dominating slow motion.
    state = np.concatenate([3 * pose, np.copysign(np.sqrt(2 * np.abs(velocity)), velocity)], axis=2)
    series = np.empty((len(limbs), frame_count, waves + 3), dtype=np.float32)
    series[..., waves:] = build_soft_windows(frame_count, 3).T * (0.6 * frame_count)
    for features, limb in zip(series, limbs, strict=True):
        frequencies, shifts = _draw_fourier_features(len(limb), waves)
        features[:, :waves] = np.cos(state[:, limb].reshape(frame_count, -1) @ frequencies + shifts)
    return compute_moment_power(series).ravel()


def compute_pose_moments(bones: np.ndarray, positions: np.ndarray) -> np.ndarray:
    """Second moments of the directions of `bones`, of `positions`, and of their derivatives."""
    frame_count = len(positions)
    # A direction counts as a bone of 0.2 m, whatever the person's build.
    state = np.hstack([0.2 * normalize_vectors(bones), positions]).reshape(frame_count, -1)
    velocity = compute_velocity(state)
    acceleration = compute_velocity(velocity[:, 3 * bones.shape[1] :])
    derivatives = np.hstack([velocity, acceleration])
    # Linear below 3 cm and a square root above, so that tracking jumps do not dominate.
    derivatives *= 3 / np.sqrt(10 * np.abs(derivatives) + 0.3)
    return embed_moments([state, derivatives], time_weight=0.3)


def compute_distance_moments(pose: np.ndarray) -> np.ndarray:
    """Second moments of the joints' log distances and heights, which ignore the heading."""
    state = np.hstack([_compute_log_distances(pose) + 0.4, 2 * pose[..., 1]])
    return embed_moments([state, 1.5 * compute_velocity(state)], time_weight=1)


def compute_distance_rates(pose: np.ndarray) -> np.ndarray:
    """How much each pair of joints approaches and separates, in one, three and six windows."""
    distances = _compute_log_distances(pose)
    steps = distances[1:] - distances[:-1]
    rates = np.abs(steps) ** 0.6
    return _embed_histograms(np.hstack([rates * (steps > 0), rates * (steps < 0)]), (1, 3, 6))


def compute_heading_histograms(pose: np.ndarray, bins: int, windows: Sequence[int]) -> np.ndarray:
    """Histograms of the directions in which joints move, alone and relative to one another."""
    steps = pose[1:] - pose[:-1]
    votes = _vote_for_directions(np.hstack([_subtract_pairs(steps), steps]), bins)
    return _embed_histograms(votes, windows)


def compute_bearing_histograms(pose: np.ndarray, bins: int) -> np.ndarray:
    """Histograms of the direction from each joint to each other one."""
    return _embed_histograms(_vote_for_directions(_subtract_pairs(pose), bins, power=0), (1, 3))


def compute_turn_histograms(pose: np.ndarray, bins: int) -> np.ndarray:
    """Histograms of each joint's pairs of directions, a 24th and an 8th of the clip apart."""
    votes = _vote_for_directions(pose[1:] - pose[:-1], bins).swapaxes(0, 1)
    lags = [-(-len(pose) // divisor) for divisor in (24, 8)]
    return _embed_hellinger(np.stack([votes[:, :-lag].mT @ votes[:, lag:] for lag in lags], axis=1))


def embed_moments(blocks: list[np.ndarray], time_weight: float) -> np.ndarray:
    """Return the unit-norm second moments of (frames, values) `blocks` and of a time ramp."""
    time = np.linspace(-time_weight, time_weight, len(blocks[0]))[:, None]
    return normalize_vectors(compute_moment_power(np.hstack([*blocks, time])))


def _embed_histograms(votes: np.ndarray, windows: Sequence[int]) -> np.ndarray:
    return _embed_hellinger(np.concatenate([pool_series(votes, count) for count in windows]))


def _embed_hellinger(histograms: np.ndarray) -> np.ndarray:
    """Flatten `histograms` to a unit vector whose Euclidean distances are Hellinger distances."""
    return normalize_vectors(np.sqrt(histograms).ravel(), 0.01)


def _vote_for_directions(vectors: np.ndarray, bins: int, power: float = 0.6) -> np.ndarray:
    """Map (..., 3) `vectors` to (..., bins) soft direction votes, weighted by length ** `power`."""
    flat = vectors.reshape(-1, 3).T
    lengths = np.sqrt(np.einsum("ij,ij->j", flat, flat))
    votes = np.exp(build_directions(bins).T @ (flat * (5 / (lengths + 1e-6))) - 5) * lengths**power
    return votes.T.reshape(*vectors.shape[:-1], bins)


def _compute_log_distances(pose: np.ndarray) -> np.ndarray:
    offsets = _subtract_pairs(pose)
    return np.log(np.sqrt(np.einsum("ijk,ijk->ij", offsets, offsets)) + 0.15)


def _subtract_pairs(points: np.ndarray) -> np.ndarray:
    """Return the (frames, pairs, 3) differences between all pairs of `points`."""
    return _build_pair_matrix(points.shape[1]) @ points


@cache
def _build_pair_matrix(joint_count: int) -> np.ndarray:
    first, second = np.triu_indices(joint_count, 1)
    identity = np.eye(joint_count, dtype=np.float32)
    return identity[first] - identity[second]


@cache
def _build_gradient_matrix(frame_count: int) -> np.ndarray:
    return np.asarray(np.gradient(np.eye(frame_count, dtype=np.float32), 16 / frame_count, axis=0))


@cache
def _draw_fourier_features(joint_count: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Draw frequencies and phases that approximate a Gaussian kernel (Rahimi and Recht, 2007)."""
    generator = np.random.RandomState(0)  # its stream is frozen across NumPy releases
    frequencies = generator.standard_normal((6 * joint_count, count)) / np.sqrt(joint_count)
    phases = generator.uniform(0, 2 * np.pi, count)
    return frequencies.astype(np.float32), phases.astype(np.float32)
