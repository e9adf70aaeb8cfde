"""Depth spatio-temporal interest points, described by the self-similarity of their cuboids."""

from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field
from scipy.ndimage import correlate1d, gaussian_filter, maximum_filter, uniform_filter1d

from bench_core import Clip, Feature
from bench_plugins.literature.actor_crop import crop_actor
from bench_plugins.literature.bag_of_words import BagOfWords
from bench_plugins.preprocessing.skeleton import estimate_body_size

CITATION = "Xia, Aggarwal, CVPR 2013"
#: A cuboid's voxels along time, rows and columns.
_VOXELS = (2, 4, 4)
_BIN_COUNT = 8
#: A change of depth between frames that is a flip between body and background, in mm.
_FLIP_MM = 100
#: The size of a pixel after subsampling, in metres.
_PIXEL_SIZE = 0.02
#: Of a point's time and three offsets, against similarities with a total variance of 1.
_LOCATION_WEIGHTS = (1, 3, 3, 3)


@dataclass
class DSTIP(Feature):
    """Counts of codewords that describe the depth around the strongest points of motion."""

    points: Annotated[int, Field(ge=1, le=5000, description="Interest points in a clip.")] = 300
    sigma: Annotated[float, Field(gt=0, le=1, description="Spatial smoothing, in metres.")] = 0.03
    tau: Annotated[
        float, Field(ge=0.5, le=50, description="Scale of the Gabor filters, in frames.")
    ] = 2.0
    side: Annotated[float, Field(gt=0, le=3, description="Side of a cuboid, in metres.")] = 0.4
    duration: Annotated[
        float, Field(gt=0, le=1, description="Length of a cuboid, as a fraction of the clip.")
    ] = 0.15
    words: Annotated[int, Field(ge=1, le=10_000, description="Number of codewords.")] = 1500
    location: Annotated[
        float, Field(ge=0, description="Weight of a point's time and position in its descriptor.")
    ] = 1.0

    needs = ("depth",)
    encoder_options = ("words", "location")
    modality = "dstip"
    citation = CITATION

    def describe(self, clip: Clip) -> np.ndarray:
        """Return float16 (points, 4 + block pairs): each point's location, then similarities.

        A location is a fraction of the clip, and three offsets in metres from the body's centre.
        """
        crop = crop_actor(clip)
        distance = max(float(np.median(clip.pose()[..., 2])), 0.4)
        stride = max(round(_PIXEL_SIZE * clip.focal / distance), 1)
        depth, focal = crop.depth[:, ::stride, ::stride], clip.focal / stride
        video = np.where(depth > 0, depth, np.float32(crop.background_depth))
        response = compute_response(video, self.sigma * focal / distance, self.tau)
        points = find_interest_points(response, self.points)
        # The nearest reading about a point is the moving limb, even if the point is beside it.
        nearest = -maximum_filter(-video, (3, 5, 5))[*points.T]
        half_sides = self.side * focal * 500 / np.maximum(nearest, 400)
        half_duration = max(self.duration * clip.frames / 2, 1)
        histograms = _accumulate_voxel_histograms(
            np.ascontiguousarray(depth),
            points,
            nearest,
            half_sides,
            half_duration,
            self.side * 1000,
        )
        offsets = np.column_stack([points[:, 1:], nearest]) - _locate_center(depth)
        offsets *= np.array([distance / focal, distance / focal, 0.001]) / estimate_body_size(clip)
        parts = [
            (points[:, :1] + 0.5) / clip.frames,
            offsets,
            compute_block_similarities(histograms),
        ]
        return np.hstack(parts, dtype=np.float16)

    def encoder(self) -> BagOfWords:
        return BagOfWords(self.words, tuple(self.location * weight for weight in _LOCATION_WEIGHTS))


def _locate_center(depth: np.ndarray) -> np.ndarray:
    """Return the median row, column and depth of the readings in a few frames."""
    sample = depth[:: 1 + len(depth) // 4]
    readings = np.column_stack([np.argwhere(sample)[:, 1:], sample[sample > 0]])
    return np.median(readings, axis=0) if len(readings) else np.zeros(3)


def compute_response(video: np.ndarray, sigma: float, tau: float) -> np.ndarray:
    """Compute the motion energy of a depth video, with sensor flicker suppressed.

    Parameters
    ----------
    video : float32 ndarray of shape (frames, rows, columns), in mm
    sigma : float
        Of the spatial Gaussian, in pixels.
    tau : float
        Of the temporal Gabor filters, in frames. Their frequency is 0.6 / tau.

    Returns
    -------
    ndarray of the shape of `video`
    """
    times = np.arange(-round(2 * tau), round(2 * tau) + 1)
    envelope = np.exp(-((times / tau) ** 2))
    gabor = envelope * np.exp(2j * np.pi * 0.6 / tau * times)
    gabor -= envelope * gabor.sum() / envelope.sum()  # a still surface then has no response
    smooth = gaussian_filter(video, (0, sigma, sigma), mode="nearest", truncate=2.5)
    even, odd = (correlate1d(smooth, part, 0, mode="nearest") for part in (gabor.real, gabor.imag))
    # A limb that passes flips a pixel at most twice. More flips shorten the mean time between them.
    flips = np.abs(np.diff(video, axis=0, prepend=video[:1])) > _FLIP_MM
    flip_counts = uniform_filter1d(flips.astype(np.float32), len(times), axis=0) * len(times)
    return (even * even + odd * odd) * (2 / np.maximum(flip_counts, 2)) ** 2


def find_interest_points(response: np.ndarray, count: int) -> np.ndarray:
    """Return the (at most `count`, 3) frames, rows and columns of the strongest local maxima."""
    maxima = np.argwhere(response == maximum_filter(response, (1, 5, 5)))
    strengths = response[*maxima.T]
    order = np.argsort(-strengths, kind="stable")[:count]
    return maxima[order[: max(np.count_nonzero(strengths > 1e-3), 1)]]


def compute_block_similarities(histograms: np.ndarray) -> np.ndarray:
    """Map (points, times, rows, columns, bins) counts to (points, block pairs) similarities.

    The blocks are the voxels, and each 2 × 2 × 2 group of adjacent ones. The similarity of two is
    the Bhattacharyya coefficient of their depth histograms.
    """
    groups = np.lib.stride_tricks.sliding_window_view(histograms, (2, 2, 2), axis=(1, 2, 3))
    shape = len(histograms), -1, histograms.shape[-1]
    blocks = np.hstack([histograms.reshape(shape), groups.sum(axis=(5, 6, 7)).reshape(shape)])
    roots = np.sqrt(blocks / blocks.sum(axis=2, keepdims=True))
    return (roots @ roots.mT)[:, *np.triu_indices(blocks.shape[1], 1)]


@njit(cache=True, nogil=True)
def _accumulate_voxel_histograms(
    depth: np.ndarray,
    points: np.ndarray,
    nearest: np.ndarray,
    half_sides: np.ndarray,
    half_duration: float,
    depth_range: float,
) -> np.ndarray:
    """Sample each voxel on a 3 × 4 × 4 lattice. The last bin is for samples with no reading."""
    frame_count, height, width = depth.shape
    histograms = np.zeros((len(points), *_VOXELS, _BIN_COUNT + 1), dtype=np.float32)
    for index in range(len(points)):
        for t in range(3 * _VOXELS[0]):
            frame = points[index, 0] + round(half_duration * ((2 * t + 1) / (3 * _VOXELS[0]) - 1))
            frame = min(max(frame, 0), frame_count - 1)
            for r in range(4 * _VOXELS[1]):
                row = points[index, 1] + round(
                    half_sides[index] * ((2 * r + 1) / (4 * _VOXELS[1]) - 1)
                )
                for c in range(4 * _VOXELS[2]):
                    column = points[index, 2] + round(
                        half_sides[index] * ((2 * c + 1) / (4 * _VOXELS[2]) - 1)
                    )
                    level = _BIN_COUNT
                    if 0 <= row < height and 0 <= column < width and depth[frame, row, column]:
                        offset = (depth[frame, row, column] - nearest[index]) / depth_range + 0.25
                        level = min(max(int(offset * _BIN_COUNT), 0), _BIN_COUNT - 1)
                    histograms[index, t // 3, r // 4, c // 4, level] += 1
    return histograms
