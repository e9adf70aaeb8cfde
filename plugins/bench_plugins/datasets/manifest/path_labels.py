"""Reads each recording's class, subject and split from its path."""

import logging
import re
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from bench_core import InputError, format_list, normalize_identifier
from bench_plugins.datasets.manifest.sources import Source

logger = logging.getLogger("bench_core.plugins.manifest")

#: The standard name of each subset.
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SUBJECT_WORD = r"(?:subject|subj|sub|participant|performer|person|user|signer|actor)[ _-]?"
_SUBJECT_DIRECTORY = re.compile(rf"{_SUBJECT_WORD}(\d+|(?<=[ _-])\w+)|[sp]\d+", re.IGNORECASE)
_SUBJECT_PATTERNS = (
    r"S\d{3}C\d{3}P(\d{3})R\d{3}A\d{3}",  # NTU RGB+D
    r"a\d+_s(\d+)_[et]\d+",  # MSR Action3D and its successors
    rf"(?<![a-z]){_SUBJECT_WORD}(\d+)",
)
_LAYOUT_TOKEN = re.compile(r"(CLASS|SUBJECT|SPLIT|\*)")


def find_subjects_in_names(names: Sequence[str]) -> list[str] | None:
    """Return the subject in each name, if all follow one well-known scheme."""
    for pattern in _SUBJECT_PATTERNS:
        matches = [re.search(pattern, name, re.IGNORECASE) for name in names]
        subjects = [normalize_identifier(match[1]) for match in matches if match]
        if len(subjects) == len(names) and len(set(subjects)) > 1:
            return subjects
    return None


def find_split_in_name(name: str) -> str:
    """Return the subset that a name such as Walk_TRAIN.ts or val_data.npy states, or ""."""
    splits = {SPLIT_NAMES.get(word) for word in re.split(r"[\W_]+", name.lower())} - {None}
    return str(splits.pop()) if len(splits) == 1 else ""


def compile_layout(layout: str) -> re.Pattern[str]:
    """Compile a pattern such as CLASS/SUBJECT_*, which matches the start of a relative path."""
    parts = _LAYOUT_TOKEN.split(layout.replace("\\", "/").strip("/"))
    fields = [part for part in parts[1::2] if part != "*"]
    if not fields or len(set(fields)) < len(fields) or len(parts) > 13:
        raise InputError(
            "layout must have CLASS, SUBJECT or SPLIT, each at most once, and at most 6 of those "
            f"and *, as in CLASS/SUBJECT_*; got {layout!r}"
        )
    parts[0::2] = map(re.escape, parts[0::2])
    parts[1::2] = ("[^/]*?" if part == "*" else f"(?P<{part}>[^/]+?)" for part in parts[1::2])
    return re.compile("".join(parts) + r"(?:/.*|(?:\.\w+)?(?:\.gz)?)")


def apply_layout(sources: Sequence[Source], layout: str) -> list[Source]:
    """Label each source by matching its name against `layout`."""
    pattern, labelled = compile_layout(layout), []
    for source in sources:
        if not (match := pattern.fullmatch(source.name)):
            raise source.make_error(f"the path {source.name!r} does not match layout={layout}")
        fields = match.groupdict()
        labelled.append(
            _label_source(source, *(fields.get(k, "") for k in ("CLASS", "SUBJECT", "SPLIT")))
        )
    return labelled


def _label_source(source: Source, label: str, subject: str, split: str) -> Source:
    groups = {"split": SPLIT_NAMES.get(split.lower(), split)} if split else {}
    label, subject = map(normalize_identifier, (label, subject))
    return replace(source, label=label, subject=subject, groups=groups)


def infer_layout(root: Path, sources: Sequence[Source]) -> list[Source]:
    """Label each source by its directories: a class, and perhaps a split and a subject."""
    paths = [source.name.split("/")[:-1] for source in sources]
    if sum(map(bool, paths)) > len(paths) / 2 and not all(paths):
        loose = [source.name for source, path in zip(sources, paths, strict=True) if not path]
        logger.warning(f"skipped files outside the class directories: {format_list(loose, 3)}")
        return infer_layout(root, [s for s, path in zip(sources, paths, strict=True) if path])
    splits = _pop_level(paths, lambda name: name.lower() in SPLIT_NAMES)
    subjects = _pop_level(paths, _SUBJECT_DIRECTORY.fullmatch)
    levels = zip(*paths, strict=False)
    shared = [names[0] for names in takewhile(lambda names: len(set(names)) == 1, levels)]
    paths = [path[len(shared) :] for path in paths]
    _check_unambiguous(root, paths)
    labels = [path[0] if path else "".join(shared[-1:]) for path in paths]
    return list(map(_label_source, sources, labels, subjects, splits, strict=True))


def _pop_level(paths: list[list[str]], is_match: Callable[[str], object]) -> list[str]:
    """Remove and return the first level of directories whose names all match and are not one."""
    for level in range(min(map(len, paths))):
        names = {path[level] for path in paths}
        if len(names) > 1 and all(map(is_match, names)):
            return [path.pop(level) for path in paths]
    return [""] * len(paths)


def _check_unambiguous(root: Path, paths: Sequence[Sequence[str]]) -> None:
    """Refuse two levels whose names cross, as those of classes and of people do."""
    pairs = {(path[0], path[1]) for path in paths if len(path) > 1}
    first_names, second_names = ({pair[level] for pair in pairs} for level in (0, 1))
    # Names with digits are takes, such as 0 or video_3, which every class has.
    words = sorted(name for name in second_names if not re.search(r"\d", name))
    has_numbered_classes = (
        len(first_names) > 1
        and not words
        and any(
            re.fullmatch(r"(a|act|action|class|gesture|activity)[ _-]?\d+", name, re.IGNORECASE)
            for name in second_names
        )
    )
    words = sorted(second_names) if has_numbered_classes else words
    if len(words) > max(1, len(second_names) / 2) and len(pairs) >= 1.5 * len(second_names):
        raise InputError.at(
            root,
            None,
            f"either {format_list(sorted(first_names), 3)} or {format_list(words, 3)} could be the "
            "classes; add --set dataset.layout=CLASS/SUBJECT, SUBJECT/CLASS or CLASS",
        )
