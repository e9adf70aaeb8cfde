"""A dataset lists clips and loads them; a protocol splits them into training and test sets."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import Field

from bench_core import Clip, Dataset, InputError, Listing, Protocol, Record, Split, natural_order

# The joints in the order of the arrays, under actionbench's standard names.
JOINTS = ["head", "neck", "spine"] + [
    f"{side}_{joint}"
    for side in ("left", "right")
    for joint in ("shoulder", "elbow", "wrist", "hip", "knee", "ankle")
]


class ArrayDirectory(Dataset):
    """Files SUBJECT/LABEL/NAME.npy, each (frames, 15 joints, 3) in metres with y up."""

    def list(self, path: Path) -> Listing:
        """Decode nothing. The cache key of a clip covers the content of its `skeleton_files`."""
        records = []
        for file in sorted(path.glob("*/*/*.npy")):
            subject, label, name = file.relative_to(path).with_suffix("").parts
            clip_id = f"{subject}/{label}/{name}"
            records.append(Record(clip_id, label, subject, skeleton_files=(file,)))
        return Listing(records)

    def load(self, record: Record) -> Clip:
        (file,) = record.skeleton_files
        try:
            return Clip(np.load(file, allow_pickle=False), JOINTS)
        except (EOFError, ValueError) as error:
            raise InputError(f"{file}: {error}") from None


@dataclass
class LastSubjects(Protocol):
    """Tests on the last subjects, and trains on the others."""

    count: Annotated[int, Field(ge=1, description="The number of test subjects.")] = 2

    def splits(self, records: Sequence[Record]) -> list[Split]:
        test_subjects = natural_order(record.subject for record in records)[-self.count :]
        train = [i for i, record in enumerate(records) if record.subject not in test_subjects]
        test = [i for i, record in enumerate(records) if record.subject in test_subjects]
        return [Split("last", train, test)]
