"""Divides sources into clips, and gives each its label, subject and groups."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from bench_core import RawClip
from bench_plugins.datasets.manifest.conversion import get_frame_numbers
from bench_plugins.datasets.manifest.manifest_table import fold_name
from bench_plugins.datasets.manifest.path_labels import find_split_in_name, find_subjects_in_names
from bench_plugins.datasets.manifest.sources import Source
from bench_plugins.datasets.pose_formats.tables import PoseTable

type Reader = Callable[[Source], Sequence[RawClip]]
MAX_SAMPLES = 24


@dataclass(frozen=True)
class Entry:
    """One clip: a range of frames of a recording in a source."""

    source: Source
    name: str
    #: Clips with the same value come from one recording.
    recording: str
    label: str
    subject: str
    groups: Mapping[str, str]
    #: Which of the source's recordings; None if it is expected to hold only one.
    index: int | None = None
    start: int | None = None
    end: int | None = None


def sample_evenly[T](items: Sequence[T], count: int = MAX_SAMPLES) -> list[T]:
    """Return at most `count` of `items`, spread over all of them."""
    count = min(count, len(items))
    return [items[(2 * index + 1) * len(items) // (2 * count)] for index in range(count)]


def list_entries(sources: Sequence[Source], read: Reader) -> list[Entry]:
    """Return the clips. Every source is parsed only if a sample shows that it has to be."""
    samples = [(source, read(source)) for source in sample_evenly(sources)]
    uses_frame_labels = _prefers_frame_labels(sources, samples)
    is_divided = any(
        len(recordings) != 1
        or (uses_frame_labels and recordings[0].frame_labels)
        or (recordings[0].label and not source.label)
        or (recordings[0].subject and not source.subject)
        for source, recordings in samples
    )
    if is_divided:
        entries = [
            e
            for s in sources
            for e in _divide_source(s, read(s), uses_frame_labels, len(sources) == 1)
        ]
    else:
        entries = [_make_whole_entry(source) for source in sources]
    _check_listed_once(entries)
    entries = _disambiguate_names(entries)
    _check_spelling(entries, "label")
    _check_spelling(entries, "subject")
    return entries


def _prefers_frame_labels(
    sources: Sequence[Source], samples: Sequence[tuple[Source, Sequence[RawClip]]]
) -> bool:
    """Return whether a table's class column overrides the label of its file."""
    if any(source.start is not None or source.end is not None for source in sources):
        return False
    if not any(source.label for source in sources):
        return True
    column_labels: dict[str, set[str]] = defaultdict(set)  # by the file's label
    for source, recordings in samples:
        column_labels[source.label].update(*(filter(None, raw.frame_labels) for raw in recordings))
    has_several = any(len(labels) > 1 for labels in column_labels.values())
    if len({source.label for source in sources}) == 1:
        return has_several
    # A manifest's labels are deliberate. Directories that are named like no class are not classes.
    is_class = any(label in labels for label, labels in column_labels.items())
    return has_several and not sources[0].row and not is_class


def _make_whole_entry(source: Source) -> Entry:
    recording = str(source.files[0])
    fields = source.label, source.subject, source.groups
    return Entry(source, source.name, recording, *fields, start=source.start, end=source.end)


def _divide_source(
    source: Source, recordings: Sequence[RawClip], uses_frame_labels: bool, is_only_source: bool
) -> Iterator[Entry]:
    whole = _make_whole_entry(source)
    is_several = len(recordings) > 1
    if is_several and (source.depth_files or (source.start, source.end) != (None, None)):
        problem = f"{source.files[0].name} holds {len(recordings)} recordings"
        raise source.make_error(f"{problem}, so depth, start and end cannot apply to it")
    is_collection = is_several or any(raw.label or raw.frame_labels for raw in recordings)
    split = find_split_in_name(source.files[0].name) if is_collection else ""
    named_subjects = find_subjects_in_names([raw.name for raw in recordings])
    for index, raw in enumerate(recordings):
        subject = raw.subject or (named_subjects[index] if named_subjects else "")
        name = (raw.name or f"{source.name}#{index}") if is_several else source.name
        entry = replace(
            whole,
            name=name,
            recording=f"{whole.recording}#{index}",
            label=(raw.label or source.label) if is_several else (source.label or raw.label),
            subject=(subject or source.subject) if is_several else (source.subject or subject),
            groups={**({"split": split} if split else {}), **source.groups, **raw.groups},
            index=index,
        )
        if uses_frame_labels and raw.frame_labels:
            yield from _divide_by_label(entry, raw, is_only_source and not is_several)
        else:
            yield entry


def _divide_by_label(entry: Entry, raw: RawClip, is_only_recording: bool) -> Iterator[Entry]:
    """Yield a clip for each run of one label. Frames without a label belong to no clip."""
    frames = zip(raw.frame_labels, get_frame_numbers(raw).tolist(), strict=True)
    runs = [
        (label, [number for _, number in run]) for label, run in groupby(frames, lambda f: f[0])
    ]
    if len(runs) == 1:
        yield replace(entry, label=runs[0][0] or entry.label)
        return
    # The only table of a dataset, with no column that names recordings, holds them end to end.
    is_one_recording = bool(raw.name) or not is_only_recording
    for label, numbers in runs:
        if label:
            name = f"{entry.name}@{numbers[0]}-{numbers[-1]}"
            recording = entry.recording if is_one_recording else f"{entry.recording}@{numbers[0]}"
            yield replace(
                entry,
                name=name,
                recording=recording,
                label=label,
                start=numbers[0],
                end=numbers[-1],
            )


def _check_listed_once(entries: Sequence[Entry]) -> None:
    """Refuse two whole-dataset files with the same clips, such as NTU's xsub and xview."""
    sources: dict[tuple[str, ...], Source] = {}
    for entry in entries:
        first = sources.setdefault((entry.name, entry.label, entry.subject), entry.source)
        if first is not entry.source and not isinstance(first.pose_format, PoseTable):
            raise entry.source.make_error(
                f"the clip {entry.name!r} is also in {first.name}; point --data at one copy"
            )


def _disambiguate_names(entries: Sequence[Entry]) -> list[Entry]:
    """Extend the names that repeat: a table may number its clips within each class."""
    counts = Counter(entry.name for entry in entries)
    return [
        replace(entry, name=f"{entry.source.name}#{entry.index}-{entry.name}")
        if counts[entry.name] > 1
        else entry
        for entry in entries
    ]


def _check_spelling(entries: Sequence[Entry], field: str) -> None:
    """Refuse "Ann" beside "ann": as two subjects, one person could train and be tested."""
    first_entries: dict[str, Entry] = {}
    for entry in entries:
        value = getattr(entry, field)
        first = first_entries.setdefault(fold_name(value).rstrip(".,;"), entry)
        if (spelling := getattr(first, field)) != value:
            row = first.source.row
            location = f"on line {row.line}" if row and first.index is None else f"in {first.name}"
            raise entry.source.make_error(
                f"the {field} {value!r} is {spelling!r} {location}; "
                "spell them alike, or tell them apart by more than case, spacing and punctuation"
            )
