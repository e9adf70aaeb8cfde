"""The UEA archive's `.ts` files: a line for each clip, with its channels separated by colons.

aeon's reader is not used: it is a heavy extra, and it accepts only UTF-8, which the archive's own
files are not.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bench_core import InputError, PoseFormat, RawClip, decode_text, read_bytes
from bench_plugins.datasets.pose_formats.shapes import unflatten_rows


class UeaSeries(PoseFormat):
    suffixes = (".ts",)

    def read_clips(self, path: Path, joint_counts: Sequence[int]) -> Sequence[RawClip]:
        header: dict[str, list[str]] = {}
        clips = []
        for number, line in enumerate(decode_text(read_bytes(path), path).split("\n"), 1):
            line = line.strip()
            if line.startswith("@") and "@data" not in header:
                keyword, *arguments = line.lower().split()
                header[keyword] = arguments
            elif line and not line.startswith(("#", "%")):
                try:
                    clips.append(_parse_case(line, header, joint_counts))
                except ValueError as error:
                    raise InputError.at(path, number, str(error)[:300]) from None
        if not clips:
            raise InputError("there are no clips after a line '@data'")
        return clips


def _parse_case(line: str, header: dict[str, list[str]], joint_counts: Sequence[int]) -> RawClip:
    if "@data" not in header:
        raise ValueError("expected a header line that starts with '@', or '@data'")
    if header.get("@timestamps") == ["true"] or header.get("@targetlabel") == ["true"]:
        raise ValueError("series with time stamps or regression targets are not supported")
    channels, label = line.split(":"), ""
    has_label, *classes = header.get("@classlabel") or ["false"]
    if has_label == "true":
        label = channels.pop().strip()
        if classes and not set(label.lower().split() or [""]) <= set(classes):
            raise ValueError(f"the line ends in {label[:40]!r}, which @classLabel does not list")
    series = [channel.replace("?", "nan").split(",") for channel in channels]
    if len(set(map(len, series))) != 1:
        raise ValueError("the channels have different lengths")
    rows = np.array(series, dtype=float).T
    return RawClip(unflatten_rows(rows, joint_counts), is_padded=True, label=label)
