"""Sensor faults for `run --robustness`. None mirrors or reverses a clip, which could relabel it."""

from bench_core import hookimpl
from bench_plugins.perturbations.camera import CameraAngle
from bench_plugins.perturbations.depth import DepthHoles, DepthNoise, DepthOcclusion, SkeletonDrift
from bench_plugins.perturbations.joints import JointJitter, JointLoss, LimbLoss
from bench_plugins.perturbations.timing import FrameDrop, LooseBoundaries, LowFrameRate, Speed


@hookimpl
def register_perturbations() -> dict[str, type]:
    return {
        "joint-jitter": JointJitter,
        "joint-loss": JointLoss,
        "limb-loss": LimbLoss,
        "frame-drop": FrameDrop,
        "low-frame-rate": LowFrameRate,
        "speed": Speed,
        "loose-boundaries": LooseBoundaries,
        "camera-angle": CameraAngle,
        "depth-noise": DepthNoise,
        "depth-holes": DepthHoles,
        "depth-occlusion": DepthOcclusion,
        "skeleton-drift": SkeletonDrift,
    }
