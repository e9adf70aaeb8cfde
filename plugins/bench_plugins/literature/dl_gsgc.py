"""Dictionary learning with group sparsity and a geometry constraint, pooled for a linear SVM."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from numba import njit
from pydantic import Field

from bench_core import predict_class_scores
from bench_plugins.features.llc import fit_k_means
from bench_plugins.learners.base import ScoringClassifier
from bench_plugins.learners.libsvm import LIBSVM
from bench_plugins.literature.common import scale_to_unit_norm
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.timeseries import get_pyramid_windows
from bench_plugins.solvers.parallel import map_in_threads, split_range

CITATION = "Luo, Wang, Qi, ICCV 2013"
_FRAMES_PER_ATOM = 20
_NEIGHBOR_COUNT = 3
_MAX_SWEEPS, _CODE_TOLERANCE = 100, 1e-3


@dataclass(eq=False, repr=False)
class DLGSGC(ScoringClassifier):
    """Learns atoms for each class, codes every frame, and max-pools the codes for a linear SVM.

    Attributes
    ----------
    atoms_ : ndarray of shape (classes × atoms, values)
        Unit vectors, ordered by class.
    templates_ : ndarray of shape (templates, values)
    template_codes_ : ndarray of shape (templates, classes × atoms)
        Sampled training frames and their codes, which attract the codes of similar frames.
    """

    atoms: Annotated[int, Field(ge=1, le=256, description="Atoms for each class.")] = 15
    l1: Annotated[float, Field(ge=0, description="Weight of a code's L1 norm.")] = 0.1
    l2: Annotated[float, Field(gt=0, description="Weight of a code's squared L2 norm.")] = 0.1
    geometry: Annotated[
        float, Field(ge=0, description="Weight of the distance to the nearest templates' codes.")
    ] = 0.1
    templates: Annotated[int, Field(ge=1, le=20_000, description="Template frames.")] = 1500
    iterations: Annotated[
        int, Field(ge=0, le=100, description="Alternations of coding and atom updates.")
    ] = 2
    levels: Annotated[int, Field(ge=1, le=5, description="Levels of the temporal pyramid.")] = 3
    C: Annotated[float, Field(gt=0, description="Cost of a margin violation.")] = 10.0
    random_state: int | None = None

    takes: ClassVar[str] = "sequence"
    citation: ClassVar[str] = CITATION

    def fit(self, X: Sequence[np.ndarray], y: Any) -> Self:
        self.classes_, labels = np.unique(y, return_inverse=True)
        rng = np.random.default_rng(self.random_state)
        class_frames = [
            self._sample_frames(list(compress(X, labels == label)), rng)
            for label in range(len(self.classes_))
        ]
        centers = [fit_k_means(frames, frames[: self.atoms], 10) for frames in class_frames]
        self.atoms_ = scale_to_unit_norm(np.concatenate(centers))
        self.templates_ = rng.permutation(np.concatenate(class_frames))[: self.templates]
        for _ in range(self.iterations):
            self._encode_templates()
            self._update_atoms(class_frames)
        self._encode_templates()
        self.scaler_ = ModalityScaler(damping=1000)
        pooled = self.scaler_.fit_transform(self._pool_codes(X))
        self.svm_ = LIBSVM(C=self.C, multiclass="one-vs-rest").fit(pooled, labels)
        return self

    def encode_frames(self, frames: np.ndarray, label: int | None = None) -> np.ndarray:
        """Return the (frames, atoms) codes of (frames, values) float32 `frames`.

        With a class index as `label`, the class's own atoms must also reconstruct the frames, and
        the other atoms must contribute little.
        """
        gram, targets = self.atoms_ @ self.atoms_.T, frames @ self.atoms_.T
        if label is not None:
            is_own = self._get_atom_mask(label)
            gram *= 1 + (is_own[:, None] == is_own)
            targets *= 1 + is_own
        distances = np.vecdot(self.templates_, self.templates_) / 2 - frames @ self.templates_.T
        neighbor_count = min(_NEIGHBOR_COUNT, len(self.templates_))
        anchors = np.zeros_like(targets)
        for _ in range(neighbor_count):
            nearest = distances.argmin(axis=1)
            anchors += self.template_codes_[nearest] / neighbor_count
            distances[np.arange(len(frames)), nearest] = np.inf
        targets += self.geometry * anchors
        return solve_elastic_net(gram, targets, self.l1, self.l2 + self.geometry)

    def _compute_scores(self, X: Sequence[np.ndarray]) -> np.ndarray:
        pooled = self.scaler_.transform(self._pool_codes(X))
        return predict_class_scores(self.svm_, pooled, len(self.classes_))

    def _sample_frames(self, clips: Sequence[np.ndarray], rng: np.random.Generator) -> np.ndarray:
        frames = np.concatenate(clips, dtype=np.float32)
        return frames[np.resize(rng.permutation(len(frames)), _FRAMES_PER_ATOM * self.atoms)]

    def _get_atom_mask(self, label: int) -> np.ndarray:
        return np.arange(len(self.atoms_)) // self.atoms == label

    def _encode_templates(self) -> None:
        gram, targets = self.atoms_ @ self.atoms_.T, self.templates_ @ self.atoms_.T
        self.template_codes_ = solve_elastic_net(gram, targets, self.l1, self.l2)

    def _update_atoms(self, class_frames: Sequence[np.ndarray]) -> None:
        """Code each class's frames, then minimise the three reconstruction terms atom by atom."""
        code_products = np.zeros((len(self.atoms_), len(self.atoms_)), dtype=np.float32)
        frame_products = np.zeros_like(self.atoms_)
        for label, frames in enumerate(class_frames):
            codes, is_own = self.encode_frames(frames, label), self._get_atom_mask(label)
            code_products += (codes.T @ codes) * (1 + (is_own[:, None] == is_own))
            frame_products += (codes.T @ frames) * (1 + is_own[:, None])
        for index in np.flatnonzero(code_products.diagonal()):
            residual = frame_products[index] - code_products[index] @ self.atoms_
            direction = residual + code_products[index, index] * self.atoms_[index]
            self.atoms_[index] = scale_to_unit_norm(direction)

    def _pool_codes(self, X: Sequence[np.ndarray]) -> np.ndarray:
        """Return each atom's largest code in each pyramid window: (clips, windows × atoms)."""

        def pool_block(block: slice) -> np.ndarray:
            clips = X[block]
            codes = self.encode_frames(np.concatenate(clips, dtype=np.float32))
            maxima = [
                clip_codes[start:stop].max(axis=0)
                for clip_codes in np.split(codes, np.cumsum([len(clip) for clip in clips])[:-1])
                for start, stop in get_pyramid_windows(len(clip_codes), self.levels)
            ]
            return np.reshape(maxima, (len(clips), -1))

        return np.concatenate(map_in_threads(pool_block, split_range(len(X), 64)))


@njit(cache=True, nogil=True, fastmath=True)
def solve_elastic_net(gram: np.ndarray, targets: np.ndarray, l1: float, l2: float) -> np.ndarray:
    """Minimise ½ xᵀ·gram·x − bᵀx + l1 ‖x‖₁ + ½ l2 ‖x‖² for each row b of `targets`.

    This is coordinate descent. scikit-learn's has a call overhead for each row that exceeds the
    solve, and takes no linear term of its own, which the geometry constraint needs.

    Parameters
    ----------
    gram : ndarray of shape (atoms, atoms)
    targets : ndarray of shape (rows, atoms)
    l1, l2 : float

    Returns
    -------
    ndarray of shape (rows, atoms)
    """
    codes = np.zeros_like(targets)
    for row in range(len(targets)):
        code, residual = codes[row], targets[row].copy()
        for _ in range(_MAX_SWEEPS):
            max_change = 0.0
            for atom in range(len(gram)):
                value = residual[atom] + gram[atom, atom] * code[atom]
                if code[atom] == 0 and abs(value) <= l1:
                    continue
                updated = np.sign(value) * max(abs(value) - l1, 0) / (gram[atom, atom] + l2)
                change = gram.dtype.type(updated - code[atom])
                code[atom], max_change = updated, max(max_change, abs(change))
                for other in range(len(gram)):
                    residual[other] -= change * gram[atom, other]
            if max_change < _CODE_TOLERANCE:
                break
    return codes
