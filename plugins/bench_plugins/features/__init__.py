"""The three modalities of the multimodal multipart paper."""

from bench_core import hookimpl
from bench_plugins.features.llc import PooledLLC
from bench_plugins.features.local_hon4d import LocalHON4D
from bench_plugins.features.lop import LOP
from bench_plugins.features.skeleton_ftp import SkeletonFTP
from bench_plugins.preprocessing.scaling import ModalityScaler

__all__ = ["LOP", "LocalHON4D", "SkeletonFTP"]


@hookimpl
def register_features() -> dict[str, type]:
    return {"skeleton-ftp": SkeletonFTP, "lop": LOP, "local-hon4d": LocalHON4D}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {
        "bench_plugins.features.llc:PooledLLC": PooledLLC,
        "bench_plugins.scaling:ModalityScaler": ModalityScaler,
    }
