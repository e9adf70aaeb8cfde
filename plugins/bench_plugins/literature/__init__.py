"""Published methods that the MMMP and early-prediction papers compare with, one per module."""

from bench_core import hookimpl
from bench_plugins.literature.actionlet import ActionletEnsemble
from bench_plugins.literature.bag_of_points import ActionGraph, OutlinePoints
from bench_plugins.literature.bag_of_words import BagOfWords, FScoreSVM
from bench_plugins.literature.bipod import BIPOD
from bench_plugins.literature.cov3dj import Cov3DJ
from bench_plugins.literature.dl_gsgc import DLGSGC
from bench_plugins.literature.dmm_hog import DMMHOG
from bench_plugins.literature.dstip import DSTIP
from bench_plugins.literature.eigenjoints import NBNN, DifferencePCA, EigenJoints
from bench_plugins.literature.hoj3d import HOJ3D, PostureHMM
from bench_plugins.literature.hon4d import GlobalHON4D
from bench_plugins.literature.hopc import HOPC
from bench_plugins.literature.jas_hog2 import JAS, BodyHOG2, JointHOG2
from bench_plugins.literature.joint_motion import FrameNormalizer, JointMotion
from bench_plugins.literature.joint_offsets import JointOffsets
from bench_plugins.literature.lie_group import LieCurve, WarpedSVM
from bench_plugins.literature.mmtw import MMTW
from bench_plugins.literature.orderlet import OrderletBoost, OrderletPrimitives
from bench_plugins.literature.rop import OccupiedCells, RandomOccupancySVM


@hookimpl
def register_features() -> dict[str, type]:
    return {
        "bipod": BIPOD,
        "body-hog2": BodyHOG2,
        "cov3dj": Cov3DJ,
        "dmm-hog": DMMHOG,
        "dstip": DSTIP,
        "eigenjoints": EigenJoints,
        "global-hon4d": GlobalHON4D,
        "hoj3d": HOJ3D,
        "hopc": HOPC,
        "jas": JAS,
        "joint-hog2": JointHOG2,
        "joint-motion": JointMotion,
        "joint-offsets": JointOffsets,
        "lie-curve": LieCurve,
        "occupied-cells": OccupiedCells,
        "orderlet-primitives": OrderletPrimitives,
        "outline-points": OutlinePoints,
    }


@hookimpl
def register_learners() -> dict[str, type]:
    return {
        "action-graph": ActionGraph,
        "actionlet-ensemble": ActionletEnsemble,
        "dl-gsgc": DLGSGC,
        "f-score-svm": FScoreSVM,
        "mmtw": MMTW,
        "nbnn": NBNN,
        "orderlet-boost": OrderletBoost,
        "posture-hmm": PostureHMM,
        "rop-svm": RandomOccupancySVM,
        "warped-svm": WarpedSVM,
    }


@hookimpl
def register_saved_classes() -> dict[str, type]:
    """The identifiers are constants of the model format, not import paths."""
    return {
        "bench_plugins.rivals.actionlet:ActionletEnsemble": ActionletEnsemble,
        "literature:ActionGraph": ActionGraph,
        "literature:BagOfWords": BagOfWords,
        "literature:DifferencePCA": DifferencePCA,
        "literature:DLGSGC": DLGSGC,
        "literature:FrameNormalizer": FrameNormalizer,
        "literature:FScoreSVM": FScoreSVM,
        "literature:MMTW": MMTW,
        "literature:NBNN": NBNN,
        "literature:OrderletBoost": OrderletBoost,
        "literature:PostureHMM": PostureHMM,
        "literature:RandomOccupancySVM": RandomOccupancySVM,
        "literature:WarpedSVM": WarpedSVM,
    }
