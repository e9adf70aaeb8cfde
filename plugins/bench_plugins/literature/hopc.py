"""HOPC: histograms of the principal axes of point-cloud neighbourhoods in space and time."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from numba import njit
from pydantic import Field
from scipy.constants import golden
from scipy.ndimage import gaussian_filter

from bench_core import Clip, Feature
from bench_plugins.literature.common import scale_to_unit_norm
from bench_plugins.literature.point_clouds import extract_point_clouds

#: The 20 vertices of a regular dodecahedron, as unit vectors.
VERTICES = scale_to_unit_norm(
    np.array(
        [
            *product((1, -1), repeat=3),
            *(
                np.roll((0, first / golden, second * golden), shift)
                for first, second, shift in product((1, -1), (1, -1), range(3))
            ),
        ],
        dtype=np.float32,
    )
)
_NEIGHBOR_COSINE = np.float32(5**0.5 / 3)
#: The x and y of the grid's corners, in metres from the median point of a typical adult.
_GRID_LOWER, _GRID_UPPER = np.array([-0.75, -0.8]), np.array([0.75, 1.0])
_VOXEL_SIZE = 0.06


@dataclass
class HOPC(Feature):
    """Histograms of oriented principal components, on a grid over the body and the clip."""

    radius: Annotated[float, Field(gt=0, le=2, description="Neighbourhood radius, in metres.")] = (
        0.2
    )
    span: Annotated[int, Field(ge=0, le=16, description="Frames merged on each side.")] = 2
    ratio: Annotated[
        float, Field(ge=1, description="Minimum ratio of eigenvalues whose axes are distinct.")
    ] = 1.12
    spacing: Annotated[
        float, Field(ge=0.01, le=0.5, description="Distance between sampled points, in metres.")
    ] = 0.04
    rows: Annotated[int, Field(ge=1, le=16, description="Rows of cells.")] = 5
    columns: Annotated[int, Field(ge=1, le=16, description="Columns of cells.")] = 6
    stretches: Annotated[int, Field(ge=1, le=16, description="Cells along the time axis.")] = 3
    damping: Annotated[
        float, Field(ge=0, le=20, description="Suppression of points that stay in one place.")
    ] = 3.0
    centring: Annotated[
        float, Field(ge=0, le=1, description="Fraction of a cell's mean over time that is removed.")
    ] = 0.8

    needs = ("depth",)
    modality = "hopc"
    citation = "Rahmani, Mahmood, Huynh, Mian, ECCV 2014"

    def describe(self, clip: Clip) -> np.ndarray:
        """Return flattened (stretches, rows, columns, 60) values of unit norm, or zeros."""
        clouds = extract_point_clouds(clip, self.spacing)
        # Neighbourhoods overlap widely, so a quarter of the points serve as their centres.
        is_center = ((clouds.pixels + clouds.frames[:, None] // [1, 2]) % 2 == 0).all(axis=1)
        centers, frames = clouds.points[is_center], clouds.frames[is_center]
        bounds = np.clip(frames[:, None] + [-self.span, self.span + 1], 0, clip.frames)
        ranges = clouds.find_frame_starts(clip.frames)[bounds]
        axes, variances = compute_principal_axes(clouds.points, centers, ranges, self.radius)
        votes = project_axes(axes, variances, self.ratio)
        votes *= np.exp(-self.damping * _measure_persistence(centers))[:, None]
        x, y = ((centers[:, :2] - _GRID_LOWER) / (_GRID_UPPER - _GRID_LOWER)).T
        cells = np.einsum(
            "pt,pr,pc->ptrc",
            _assign_cells((frames + 0.5) / clip.frames, self.stretches),
            _assign_cells(y, self.rows),
            _assign_cells(x, self.columns),
        )
        histograms = np.sqrt(np.tensordot(cells, votes, (0, 0)))
        histograms -= self.centring * histograms.mean(axis=0)
        return scale_to_unit_norm(histograms.ravel())


def _measure_persistence(points: np.ndarray) -> np.ndarray:
    """Return the density of the whole clip's points at each point, relative to the median."""
    if not len(points):
        return np.zeros(0)
    voxels = tuple(np.clip(points / _VOXEL_SIZE + 20, 0, 39).astype(int).T)
    counts = np.zeros((40, 40, 40), dtype=np.float32)
    np.add.at(counts, voxels, 1)
    densities = gaussian_filter(counts, 1)[voxels]
    return densities / np.median(densities)


def _assign_cells(positions: np.ndarray, cell_count: int) -> np.ndarray:
    """Return (points, cell_count) linear interpolation weights for `positions` from 0 to 1."""
    centered = np.clip(positions * cell_count - 0.5, 0, cell_count - 1)
    return np.maximum(1 - np.abs(centered[:, None] - np.arange(cell_count)), 0, dtype=np.float32)


def compute_principal_axes(
    points: np.ndarray, centers: np.ndarray, ranges: np.ndarray, radius: float
) -> tuple[np.ndarray, np.ndarray]:
    """Compute the oriented principal axes of the points within `radius` of each centre.

    An axis points to the side where the neighbours' signed squared projections sum higher. If the
    three are then left-handed, the least decided one is reversed.

    Parameters
    ----------
    points : float32 ndarray of shape (points, 3)
    centers : float32 ndarray of shape (centers, 3)
    ranges : ndarray of shape (centers, 2)
        The start and stop indices of the points that may be each centre's neighbours.
    radius : float

    Returns
    -------
    axes : ndarray of shape (centers, 3, 3)
        Unit row vectors, by decreasing variance.
    variances : ndarray of shape (centers, 3)
    """
    neighborhoods = np.ascontiguousarray(points.T), centers, ranges, np.float32(radius**2)
    variances, vectors = np.linalg.eigh(_compute_covariances(*neighborhoods))
    axes = np.ascontiguousarray(vectors.mT[:, ::-1])
    sums = _sum_signed_projections(*neighborhoods, axes)
    axes[sums < 0] *= -1
    left_handed = np.flatnonzero(np.vecdot(np.cross(axes[:, 0], axes[:, 1]), axes[:, 2]) < 0)
    axes[left_handed, np.abs(sums[left_handed]).argmin(axis=1)] *= -1
    return axes, np.maximum(variances[:, ::-1], 0)


def project_axes(axes: np.ndarray, variances: np.ndarray, min_ratio: float) -> np.ndarray:
    """Return (centers, 60) votes on `VERTICES`, from the output of `compute_principal_axes`.

    An axis's 20 votes have its variance as their norm. They are zero if that variance is within
    `min_ratio` of another, which leaves the axis undetermined.
    """
    votes = np.maximum(axes.reshape(-1, 3) @ VERTICES.T - _NEIGHBOR_COSINE, 0)
    has_gap = np.pad(variances[:, :-1] > min_ratio * variances[:, 1:], [(0, 0), (1, 1)], "edge")
    weights = variances * (has_gap[:, :-1] & has_gap[:, 1:])
    return (scale_to_unit_norm(votes) * weights.reshape(-1, 1)).reshape(-1, 3 * len(VERTICES))


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _compute_covariances(
    coordinates: np.ndarray, centers: np.ndarray, ranges: np.ndarray, squared_radius: float
) -> np.ndarray:
    """Return (centers, 3, 3) matrices, of which only the lower triangle is filled."""
    covariances = np.zeros((len(centers), 3, 3), dtype=np.float32)
    for index in range(len(centers)):
        cx, cy, cz = centers[index]
        n = sx = sy = sz = xx = xy = xz = yy = yz = zz = np.float32(0)
        for i in range(np.uint64(ranges[index, 0]), np.uint64(ranges[index, 1])):
            x, y, z = coordinates[0, i] - cx, coordinates[1, i] - cy, coordinates[2, i] - cz
            is_near = np.float32(x * x + y * y + z * z <= squared_radius)
            x, y, z = x * is_near, y * is_near, z * is_near
            n, sx, sy, sz = n + is_near, sx + x, sy + y, sz + z
            xx, yy, zz = xx + x * x, yy + y * y, zz + z * z
            xy, xz, yz = xy + x * y, xz + x * z, yz + y * z
        matrix = covariances[index]
        matrix[0, 0], matrix[1, 0], matrix[2, 0] = (
            xx - sx * sx / n,
            xy - sx * sy / n,
            xz - sx * sz / n,
        )
        matrix[1, 1], matrix[2, 1], matrix[2, 2] = (
            yy - sy * sy / n,
            yz - sy * sz / n,
            zz - sz * sz / n,
        )
        matrix /= n
    return covariances


@njit(cache=True, nogil=True, fastmath=True)
def _sum_signed_projections(
    coordinates: np.ndarray,
    centers: np.ndarray,
    ranges: np.ndarray,
    squared_radius: float,
    axes: np.ndarray,
) -> np.ndarray:
    sums = np.empty((len(centers), 3), dtype=np.float32)
    for index in range(len(centers)):
        cx, cy, cz = centers[index]
        (ux, uy, uz), (vx, vy, vz), (wx, wy, wz) = axes[index, 0], axes[index, 1], axes[index, 2]
        first = second = third = np.float32(0)
        for i in range(np.uint64(ranges[index, 0]), np.uint64(ranges[index, 1])):
            x, y, z = coordinates[0, i] - cx, coordinates[1, i] - cy, coordinates[2, i] - cz
            is_near = np.float32(x * x + y * y + z * z <= squared_radius)
            u, v, w = x * ux + y * uy + z * uz, x * vx + y * vy + z * vz, x * wx + y * wy + z * wz
            first += is_near * u * abs(u)
            second += is_near * v * abs(v)
            third += is_near * w * abs(w)
        sums[index] = first, second, third
    return sums
