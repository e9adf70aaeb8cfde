"""Predicting an action before it ends: PRJO, DPMM, group-sparse regression and LIBSVM."""

from bench_core import hookimpl
from bench_plugins.early_prediction.dpmm import DPMM
from bench_plugins.early_prediction.group_sparse import GroupSparse
from bench_plugins.early_prediction.prjo import PRJO


@hookimpl
def register_features() -> dict[str, type]:
    return {"prjo": PRJO, "dpmm": DPMM}


@hookimpl
def register_learners() -> dict[str, type]:
    return {"group-sparse": GroupSparse}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {"bench_plugins.prediction.group_sparse:GroupSparse": GroupSparse}
