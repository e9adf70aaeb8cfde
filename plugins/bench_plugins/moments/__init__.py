"""The parts of `best` and `best-skeleton`: moment descriptors, kernel ridge and augmentations."""

from bench_core import hookimpl
from bench_plugins.moments.augmentations import Mirror, Prefix
from bench_plugins.moments.compression import BlockEncoder
from bench_plugins.moments.kernel_ridge import KernelRidge
from bench_plugins.moments.motion import BoneMoments, JointHeadings, JointTurns, LimbMoments
from bench_plugins.moments.normal_moments import BodyNormals, HandNormals
from bench_plugins.moments.skeleton_moments import SkeletonMoments
from bench_plugins.preprocessing.people import PairEncoder


@hookimpl
def register_features() -> dict[str, type]:
    return {
        "skeleton-moments": SkeletonMoments,
        "limb-moments": LimbMoments,
        "bone-moments": BoneMoments,
        "joint-headings": JointHeadings,
        "joint-turns": JointTurns,
        "body-normals": BodyNormals,
        "hand-normals": HandNormals,
    }


@hookimpl
def register_augmentations() -> dict[str, type]:
    return {"mirror": Mirror, "opening": Prefix}


@hookimpl
def register_learners() -> dict[str, type]:
    return {"kernel-ridge": KernelRidge}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {
        "bench_plugins.best.kernel_ridge:KernelRidge": KernelRidge,
        "moments:BlockEncoder": BlockEncoder,
        "preprocessing:PairEncoder": PairEncoder,
    }
