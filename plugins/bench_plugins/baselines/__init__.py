"""Two modern baselines on optional libraries: MiniRocket from aeon, and ST-GCN in PyTorch."""

from bench_core import hookimpl
from bench_plugins.baselines.minirocket import MiniRocket, MiniRocketTransformer
from bench_plugins.baselines.series import JointSeries
from bench_plugins.baselines.st_gcn import STGCN


@hookimpl
def register_features() -> dict[str, type]:
    return {"minirocket": MiniRocket, "joint-series": JointSeries}


@hookimpl
def register_learners() -> dict[str, type]:
    return {"st-gcn": STGCN}


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {
        "bench_plugins.baselines.minirocket:Convolutions": MiniRocketTransformer,
        "baselines:STGCN": STGCN,
    }
