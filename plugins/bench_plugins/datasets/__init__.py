"""Built-in datasets."""

from bench_core import hookimpl
from bench_plugins.datasets.florence3d import Florence3D
from bench_plugins.datasets.manifest.dataset import Manifest
from bench_plugins.datasets.msr_action3d import MSRAction3D
from bench_plugins.datasets.msr_daily_activity3d import ActionPairs, MSRDailyActivity3D
from bench_plugins.datasets.msrc12 import MSRC12
from bench_plugins.datasets.ntu_rgbd import NTURGBD60, NTURGBD120
from bench_plugins.datasets.nw_ucla import NorthwesternUCLA
from bench_plugins.datasets.penn_action import PennAction
from bench_plugins.datasets.sbu_interaction import SBUInteraction
from bench_plugins.datasets.synthetic.dataset import Synthetic
from bench_plugins.datasets.sysu_3dhoi import SYSU3DHOI
from bench_plugins.datasets.utd_mhad import UTDMHAD
from bench_plugins.datasets.utkinect import UTKinect


@hookimpl
def register_datasets() -> dict[str, type]:
    return {
        "synthetic": Synthetic,
        "msr-action3d": MSRAction3D,
        "msr-daily-activity3d": MSRDailyActivity3D,
        "action-pairs": ActionPairs,
        "utkinect": UTKinect,
        "utd-mhad": UTDMHAD,
        "nw-ucla": NorthwesternUCLA,
        "sbu-interaction": SBUInteraction,
        "msrc-12": MSRC12,
        "penn-action": PennAction,
        "sysu-3dhoi": SYSU3DHOI,
        "florence3d": Florence3D,
        "ntu-rgbd-60": NTURGBD60,
        "ntu-rgbd-120": NTURGBD120,
        "manifest": Manifest,
    }
