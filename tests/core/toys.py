"""Small plugins that need no compiling, for testing the harness itself."""

import os
import signal
import time
import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import RidgeClassifier
from sklearn.preprocessing import StandardScaler

from bench_core import Clip, Dataset, Feature, FixedSubjects, Listing, Record, hookimpl

JOINTS = ("hip_center", "head", "left_hand", "right_hand")


def log_event(event):
    """Count work across processes, in the file that $TOY_EVENT_LOG names."""
    if path := os.environ.get("TOY_EVENT_LOG"):
        with Path(path).open("a") as file:
            file.write(f"{event}\n")


@dataclass
class Toy(Dataset):
    """Three noisy classes. With `duplicate`, one recording of subject 1 is also subject 2's."""

    subjects: int = 4
    depth: str = "all"
    duplicate: bool = False
    incomplete: bool = False

    reads_files = False
    synthetic = True
    default_protocol = "odd"

    def list(self, path):
        records = [
            Record(f"s{s}_c{c}_t{t}", "abc"[c], str(s), {"take": str(t)}, detail=(s, c, t))
            for s in range(1, self.subjects + 1)
            for c in range(3)
            for t in range(3)
        ]
        return Listing(records, excluded={"x": "broken"}, missing=["subject 9"] * self.incomplete)

    def load(self, record):
        log_event("load")
        seed = (1, 0, 0) if self.duplicate and record.detail == (2, 0, 0) else record.detail
        random = np.random.default_rng(seed)
        positions = random.normal(size=(10 + seed[2], len(JOINTS), 3)) + 0.25 * seed[1]
        has_depth = self.depth == "all" or (self.depth == "some" and seed[2] > 0)
        depth = np.full((len(positions) + 1, 4, 4), 1000 + seed[1], dtype=np.uint16)
        pixels = np.zeros((*positions.shape[:2], 2))
        return Clip(positions, JOINTS, pixels=pixels, depth=depth if has_depth else None)

    def protocols(self):
        return {"odd": FixedSubjects(train=tuple(range(1, self.subjects + 1, 2)))}


@dataclass
class MeanPose(Feature):
    joints: int = 4
    fault: str = ""

    def describe(self, clip):
        log_event("describe")
        inject_fault(self.fault)
        return clip.pose()[:, : self.joints].mean(axis=0).ravel() * (np.nan if self.fault else 1)

    def encoder(self):
        return StandardScaler()


class MeanDepth(Feature):
    needs = ("depth",)
    modality = "depth"

    def describe(self, clip):
        return np.array([clip.depth.mean() - 1000])


class Frames(Feature):
    yields = "sequence"

    def describe(self, clip):
        return clip.pose().reshape(clip.frames, -1)


@dataclass(eq=False, repr=False)
class Ridge(ClassifierMixin, BaseEstimator):
    alpha: float = 1.0
    fault: str = ""
    pause: float = 0.0

    def fit(self, X, y):
        inject_fault(self.fault)
        time.sleep(self.pause)
        self.ridge_ = RidgeClassifier(self.alpha).fit(X, y)
        self.classes_, self.coef_ = self.ridge_.classes_, self.ridge_.coef_
        log_event("fit")
        return self

    def decision_function(self, X):
        return self.ridge_.decision_function(X) * (np.nan if self.fault == "nan" else 1)

    def predict(self, X):
        return self.ridge_.predict(X)


class SequenceRidge(Ridge):
    takes = "sequence"

    def fit(self, X, y):
        return super().fit([x.mean(axis=0) for x in X], y)

    def decision_function(self, X):
        return super().decision_function([x.mean(axis=0) for x in X])

    def predict(self, X):
        return super().predict([x.mean(axis=0) for x in X])


def inject_fault(fault):
    if fault == "raise":
        raise ZeroDivisionError("on purpose")
    if fault == "crash":
        os.kill(os.getpid(), signal.SIGSEGV)
    if fault == "hang":
        time.sleep(600)
    if fault == "unconverged":
        warnings.warn("the gap is 0.5", ConvergenceWarning, stacklevel=1)


@hookimpl
def register_datasets():
    return {"toy": Toy}


@hookimpl
def register_features():
    return {"mean-pose": MeanPose, "mean-depth": MeanDepth, "frames": Frames}


@hookimpl
def register_learners():
    return {"toy-ridge": Ridge, "sequence-ridge": SequenceRidge}
