"""Florence 3D Actions."""

from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

import numpy as np

from bench_core import Clip, Dataset, Listing, Record
from bench_plugins.datasets.file_index import FileIndex, describe_missing_counts
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.joints import FLORENCE

CLASSES = (
    *("wave", "drink", "answer phone", "clap", "tie lace", "sit down", "stand up"),
    *("read watch", "bow"),
)
_FILE_NAME = "Florence_dataset_WorldCoordinates.txt"


@dataclass
class Florence3D(Dataset):
    """9 short actions by 10 subjects, as 15-joint skeletons without depth."""

    citation = (
        "Seidenari, Varano, Berretti, Del Bimbo, Pala. Recognizing actions from depth cameras as "
        "weakly aligned multi-part bag-of-poses. CVPRW 2013."
    )
    published: ClassVar = {"clips": 215, "classes": 9, "subjects": 10}
    directions = (
        f"Download the archive that holds {_FILE_NAME} from "
        "https://www.micc.unifi.it/resources/datasets/florence-3d-actions-dataset/."
    )
    file_layout = f"{_FILE_NAME}, a row per frame: video, actor, class and 45 coordinates"
    joint_names = FLORENCE
    units = "millimetres; converted to metres"

    def list(self, path: Path) -> Listing:
        text = TextFile(FileIndex(path).require_numbered(_FILE_NAME, _FILE_NAME)[()])
        rows = text.parse_rows(3 + 3 * len(FLORENCE))
        keys, max_key = rows[:, :3], (1e9, self.published["subjects"], len(CLASSES))
        is_valid = ((keys == np.round(keys)) & (keys >= (0, 1, 1)) & (keys <= max_key)).all(axis=1)
        if not is_valid.all():
            problem = "a row must start with its video number, actor (1–10) and class (1–9)"
            raise text.build_error(int(is_valid.argmin()), problem)
        records = []
        for video in np.unique(keys[:, 0]):
            (lines,) = np.nonzero(keys[:, 0] == video)
            number, actor, action = map(int, keys[lines[0]])
            if (conflicts := lines[(keys[lines] != keys[lines[0]]).any(axis=1)]).size:
                raise text.build_error(conflicts[0], f"video {number} changes its actor or class")
            # One file holds every clip, so it is parsed once, here.
            points = rows[lines, 3:].reshape(-1, len(FLORENCE), 3) / 1000
            records.append(Record(f"v{number:03}", CLASSES[action - 1], str(actor), detail=points))
        return Listing(records, CLASSES, missing=describe_missing_counts(self.published, records))

    def load(self, record: Record) -> Clip:
        return Clip(record.detail, FLORENCE)
