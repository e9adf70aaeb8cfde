"""The Kinects' joints, in their own order under the standard names, and their camera model."""

import numpy as np

KINECT_V1_FOCAL = 285.63
KINECT_V1_IMAGE = (320, 240)
KINECT_V2_FOCAL = 365.0


def make_side_joints(side: str, *parts: str) -> tuple[str, ...]:
    """Return left_a, left_b, … for the side "left" and the parts a, b, …"""
    return tuple(f"{side}_{part}" for part in parts)


def make_limb_joints(*parts: str) -> tuple[str, ...]:
    """Return left_a, left_b, …, right_a, right_b, …"""
    return make_side_joints("left", *parts) + make_side_joints("right", *parts)


def make_paired_joints(*parts: str) -> tuple[str, ...]:
    """Return left_a, right_a, left_b, right_b, …"""
    return tuple(joint for part in parts for joint in make_limb_joints(part))


KINECT_LIMBS = (
    *make_limb_joints("shoulder", "elbow", "wrist", "hand"),
    *make_limb_joints("hip", "knee", "ankle", "foot"),
)
KINECT_V1 = ("hip_center", "spine", "shoulder_center", "head", *KINECT_LIMBS)
KINECT_V2 = (
    *("hip_center", "spine", "neck", "head"),
    *KINECT_LIMBS,
    "shoulder_center",
    *make_limb_joints("hand_tip", "thumb"),
)
FLORENCE = (
    *("head", "neck", "spine"),
    *make_limb_joints("shoulder", "elbow", "wrist"),
    *make_limb_joints("hip", "knee", "ankle"),
)


def project_points(
    points: np.ndarray, focal: float = KINECT_V1_FOCAL, image: tuple[int, int] = KINECT_V1_IMAGE
) -> np.ndarray:
    """Project points through the centre of a Kinect's mirrored image.

    Parameters
    ----------
    points : ndarray of shape (..., 3)
        With y up and z away from the camera.
    focal : float
        In pixels.
    image : (columns, rows)

    Returns
    -------
    ndarray of shape (..., 2): the column and row, NaN for a point that is not in front
    """
    z = np.where(points[..., 2:] > 0, points[..., 2:], np.nan)
    return np.divide(image, 2) + points[..., :2] * (focal, -focal) / z


def unproject_pixels(pixels: np.ndarray, z: np.ndarray) -> np.ndarray:
    """Return the points (..., 3) at distances `z` behind `pixels` (..., 2) of a Kinect v1."""
    slopes = (pixels - np.divide(KINECT_V1_IMAGE, 2)) / (KINECT_V1_FOCAL, -KINECT_V1_FOCAL)
    return np.concatenate([slopes * z[..., None], z[..., None]], axis=-1)
