"""MSRC-12 Kinect gestures: long recordings, in which each gesture is tagged at one instant."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, ClassVar

from pydantic import Field

from bench_core import (
    Clip,
    Dataset,
    FixedSubjects,
    InputError,
    Listing,
    Protocol,
    Record,
    format_list,
)
from bench_plugins.datasets.file_index import FileIndex, check_identical, describe_missing_counts
from bench_plugins.datasets.io.text import TextFile
from bench_plugins.datasets.io.timed_rows import TimedRows, open_timed_rows
from bench_plugins.datasets.joints import KINECT_V1

CLASSES = (
    *("lift outstretched arms", "duck", "push right", "goggles", "wind it up", "shoot", "bow"),
    *("throw", "had enough", "change weapon", "beat both", "kick"),
)
_FILE_NAME = re.compile(r"(p\d_\d_(\d{1,2})a?_p(\d{1,2}))\.(csv|tagstream)")
_RECORDING_COUNT = 594
#: Excluded from every copy, so that results on copies with and without it are comparable.
_UNMIRRORED_RECORDING = "p1_2_5_p04"
_COLUMN_COUNT = 1 + 4 * len(KINECT_V1)
_MICROSECONDS_PER_TICK = 1000 / 49_875
#: In a complete copy, two tags lie up to one frame outside their recording.
_MAX_TAG_OVERRUN_MICROSECONDS = 500_000


@dataclass
class MSRC12(Dataset):
    """12 gestures by 30 subjects, cut from recordings in a window around each tag."""

    frames_before: Annotated[int, Field(ge=0, le=1000, description="frames before a tag")] = 35
    frames_after: Annotated[int, Field(ge=1, le=1000, description="frames from a tag on")] = 25

    citation = (
        "Fothergill, Mentis, Kohli, Nowozin. Instructing people for training gestural "
        "interactive systems. CHI 2012."
    )
    default_protocol = "cross-subject"
    published: ClassVar = {"clips": 6244, "classes": 12, "subjects": 30}
    directions = (
        "Download the Microsoft Research Cambridge-12 Kinect gesture data set, first published at "
        "http://research.microsoft.com/en-us/um/cambridge/projects/msrc12/."
    )
    file_layout = "P1_1_10_p06.csv, a row per frame, with its tags in P1_1_10_p06.tagstream"
    joint_names = KINECT_V1
    units = "metres"

    def list(self, path: Path) -> Listing:
        skeleton_files, tag_files = _find_recordings(FileIndex(path))
        records, excluded = [], {}
        recordings = sorted(skeleton_files.keys() & tag_files.keys() - {_UNMIRRORED_RECORDING})
        for recording in recordings:
            file = skeleton_files[recording]
            label, subject = _parse_file_name(file)
            with open_timed_rows(file, _COLUMN_COUNT) as rows:
                for number, time in enumerate(read_tag_times(tag_files[recording]), 1):
                    clip_id = f"{recording}_g{number:02}"
                    if reason := _get_exclusion_reason(rows, time, file):
                        excluded[clip_id] = reason
                    else:
                        groups = {"recording": recording}
                        records.append(Record(clip_id, label, subject, groups, (file,), (), time))
        excluded[_UNMIRRORED_RECORDING] = "some public copies lack this recording"
        missing = describe_missing_counts({"subjects": self.published["subjects"]}, records)
        if (missing_count := _RECORDING_COUNT - 1 - len(recordings)) > 0:
            missing.append(f"the clips of {missing_count} of {_RECORDING_COUNT} recordings")
        if unpaired := (skeleton_files.keys() ^ tag_files.keys()) - {_UNMIRRORED_RECORDING}:
            missing.append(f"the .csv or .tagstream file of {format_list(sorted(unpaired), 3)}")
        return Listing(records, CLASSES, excluded, missing)

    def load(self, record: Record) -> Clip:
        with open_timed_rows(record.skeleton_files[0], _COLUMN_COUNT) as rows:
            offset = rows.find_nearest(record.detail)
            window = rows.read_window(offset, self.frames_before, self.frames_after)
        return Clip(window[:, 1:].reshape(len(window), len(KINECT_V1), 4)[..., :3], KINECT_V1)

    def protocols(self) -> Mapping[str, Protocol]:
        return {"cross-subject": FixedSubjects(tuple(range(1, 31, 2)))}


def read_tag_times(path: Path) -> list[float]:
    """Return the time of each tag in a `.tagstream` file, in microseconds."""
    text = TextFile(path)
    times = []
    for index, line in enumerate(text.lines):
        ticks = line.partition(";")[0].strip()
        if ticks.isdecimal() and len(ticks) < 20:
            times.append(int(ticks) * _MICROSECONDS_PER_TICK)
        elif ticks.lower() != "xqpctick":
            problem = f"expected a line like '22313252766;G2  Duck', got {line[:40]!r}"
            raise text.build_error(index, problem)
    return times


def _find_recordings(index: FileIndex) -> tuple[dict[str, Path], dict[str, Path]]:
    """Return the skeleton files and the tag files, each by lower-case recording name."""
    files: dict[str, dict[str, Path]] = {"csv": {}, "tagstream": {}}
    for file in index.files:
        if match := _FILE_NAME.fullmatch(file.name.lower()):
            check_identical(files[match[4]].setdefault(match[1], file), file)
    for suffix, files_by_recording in files.items():
        if not files_by_recording:
            raise index.build_not_found_error(f"P1_1_10_p06.{suffix}")
    return files["csv"], files["tagstream"]


def _parse_file_name(file: Path) -> tuple[str, str]:
    """Return the recording's label and subject."""
    gesture, subject = map(int, re.findall(r"\d+", file.name)[2:4])
    if not 1 <= gesture <= len(CLASSES):
        raise InputError.at(file, None, f"the gesture must be 1 to 12, got {gesture}")
    return CLASSES[gesture - 1], str(subject)


def _get_exclusion_reason(rows: TimedRows, time: float, file: Path) -> str | None:
    overrun = max(rows.first_time - time, time - rows.last_time)
    if overrun > _MAX_TAG_OVERRUN_MICROSECONDS:
        problem = f"the file is truncated: a tag lies {overrun / 1e6:,.1f} s outside its rows"
        raise InputError.at(file, None, problem)
    if overrun > 0:
        return "its tag is outside the recording"
    if not rows.read_row(rows.find_nearest(time))[1:].any():
        return "nobody is tracked at its tag"
    return None
