"""Extends a feature of one person to two people and their relation."""

from abc import abstractmethod
from collections.abc import Sequence
from copy import replace
from dataclasses import dataclass, field
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field
from sklearn.base import BaseEstimator, TransformerMixin

from bench_core import Clip, Feature, Layout
from bench_plugins.preprocessing.relation import (
    POOLED_RELATION_WIDTH,
    compute_relation_series,
    pool_relation_series,
)
from bench_plugins.preprocessing.scaling import ModalityScaler
from bench_plugins.preprocessing.timeseries import resample_series

PersonCount = Annotated[
    int | None,
    Field(ge=1, le=2, description="People described; by default 2 on interactions, otherwise 1."),
]
RELATION_PART = "relation"
_RELATION_COLUMNS = 2 * POOLED_RELATION_WIDTH
#: The norm of the relation's columns relative to the people's.
_RELATION_WEIGHT = 0.8


@dataclass
class SkeletonFeature(Feature):
    """A feature that is written for one person, and describes two if `person_count` is 2.

    A subclass implements `describe_person`, and optionally `describe_person_prefixes`,
    `make_person_encoder` and `get_person_layout`, in place of the `Feature` methods.

    The descriptor of a pair is the elementwise maximum and minimum of the two people's descriptors,
    followed by those of each one's relation to the other. It therefore depends neither on the
    people's order in the file nor on which of them is taken for the actor.
    """

    person_count: PersonCount = field(default=None, kw_only=True)

    @abstractmethod
    def describe_person(self, clip: Clip) -> np.ndarray:
        """Return the actor's (values,) or (frames, values) descriptor.

        For any other shape, also override `combine_people`.
        """

    def describe_person_prefixes(self, clip: Clip, lengths: Sequence[int]) -> list[np.ndarray]:
        """Return `describe_person` of each prefix. Override it only to share work between them."""
        return [self.describe_person(clip.cut(length)) for length in lengths]

    def make_person_encoder(self) -> Any:
        """Return a new transformer of the people's columns, or None."""
        return None

    def get_person_layout(self, joints: Sequence[str], columns: int) -> Layout:
        """Return the layout of one person's encoded `columns`."""
        return super().layout(joints, columns)

    def combine_people(self, descriptors: Sequence[np.ndarray], relation: np.ndarray) -> np.ndarray:
        """Join two people's `descriptors` and their (2, frames, values) `relation` series."""
        if descriptors[0].ndim == 1:
            relations = [pool_relation_series(series) for series in relation]
        else:
            relations = [resample_series(series, len(descriptors[0])) for series in relation]
        return np.concatenate([sort_pair(descriptors), sort_pair(relations)], axis=-1)

    def describe(self, clip: Clip) -> np.ndarray:
        if self.person_count != 2:
            return self.describe_person(clip)
        descriptors = [self.describe_person(person) for person in split_people(clip)]
        return self.combine_people(descriptors, compute_relation_series(clip))

    def describe_prefixes(self, clip: Clip, lengths: Sequence[int]) -> list[np.ndarray]:
        if self.person_count != 2:
            return self.describe_person_prefixes(clip, lengths)
        by_person = [self.describe_person_prefixes(each, lengths) for each in split_people(clip)]
        # A person who enters later is not yet one of a prefix's people.
        return [
            self.combine_people(descriptors, compute_relation_series(prefix))
            if set(prefix.people[:2]) == set(clip.people[:2])
            else self.describe(prefix)
            for prefix, *descriptors in zip(map(clip.cut, lengths), *by_person, strict=True)
        ]

    def encoder(self) -> Any:
        encoder = self.make_person_encoder()
        return PairEncoder(encoder) if self._has_relation_columns else encoder

    def layout(self, joints: Sequence[str], columns: int) -> Layout:
        if not self._has_relation_columns:
            return self.get_person_layout(joints, columns)
        person = self.get_person_layout(joints, (columns - _RELATION_COLUMNS) // 2)
        relation = Layout.blocks([RELATION_PART], _RELATION_COLUMNS, self.modality)
        return Layout.concatenate([person, person, relation])

    @property
    def _has_relation_columns(self) -> bool:
        return self.person_count == 2 and self.yields == "vector"


@dataclass(eq=False, repr=False)
class PairEncoder(TransformerMixin, BaseEstimator):
    """Encodes the people's columns of a pair, and scales the relation's columns to match.

    Parameters
    ----------
    person_encoder : transformer or None
        Applied to all columns but the relation's.
    """

    person_encoder: Any = None

    def fit(self, X: np.ndarray, y: Any = None) -> Self:
        self.fit_transform(X)
        return self

    def fit_transform(self, X: np.ndarray, y: Any = None) -> np.ndarray:
        people, relation = np.hsplit(np.asarray(X), [-_RELATION_COLUMNS])
        if self.person_encoder is not None:
            people = self.person_encoder.fit_transform(people)
        # A sample is enough for one number, and avoids a copy of the matrix.
        deviation = np.linalg.norm(people[:: 1 + len(people) // 1000].std(axis=0))
        weight = _RELATION_WEIGHT * float(deviation or 1)
        self.relation_scaler_ = ModalityScaler(power=1, damping=1000, weight=weight)
        return np.hstack([people, self.relation_scaler_.fit_transform(relation)])

    def transform(self, X: np.ndarray) -> np.ndarray:
        people, relation = np.hsplit(np.asarray(X), [-_RELATION_COLUMNS])
        if self.person_encoder is not None:
            people = self.person_encoder.transform(people)
        return np.hstack([people, self.relation_scaler_.transform(relation)])


def sort_pair(pair: Sequence[np.ndarray], axis: int = -1) -> np.ndarray:
    """Concatenate the elementwise maximum and minimum of two arrays along `axis`."""
    return np.concatenate([np.maximum(*pair), np.minimum(*pair)], axis=axis)


def split_people(clip: Clip) -> list[Clip]:
    """Return a clip of the actor alone and one of the partner, who is untracked if absent."""
    if len(clip.people) == 1:
        return [clip, clip.select_person(1)]
    return [
        replace(
            clip,
            positions=clip.positions[index],
            tracked=clip.tracked[index],
            pixels=None if clip.pixels is None else clip.pixels[index],
            actor=None,
        )
        for index in clip.people[:2]
    ]
