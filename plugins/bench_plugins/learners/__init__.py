"""The least-squares classifiers of the multimodal multipart paper."""

from bench_core import hookimpl
from bench_plugins.learners.lasso_ridge import L1, L2
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.learners.multipart import MMMP, MP

__all__ = ["L1", "L2", "MMMP", "MP"]


@hookimpl
def register_learners() -> dict[str, type]:
    return {"l1": L1, "l2": L2, "mp": MP, "mmmp": MMMP, "libsvm": LIBSVM}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {
        "bench_plugins.learners.libsvm:LIBSVM": LIBSVM,
        "bench_plugins.learners.multipart:MMMP": MMMP,
        "bench_plugins.learners.multipart:MP": MP,
        "bench_plugins.learners.plain:L1": L1,
        "bench_plugins.learners.plain:L2": L2,
    }
