"""Datasets list their clips without decoding them, and load one on demand."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from bench_core.api.clip import Clip
from bench_core.api.pose_format import PoseFormat

if TYPE_CHECKING:
    from bench_core.api.protocol import Protocol

#: What `Record.subject` identifies, which is the unit of validation and of the statistics.
type SubjectUnit = Literal["subject", "pair", "recording", "clip"]


@dataclass(frozen=True, eq=False)
class Record:
    """A clip's metadata, available before it is decoded.

    The cache identifies a clip by its id, its `detail` and the content of its files, so `load` may
    depend on nothing else but the dataset's options.
    """

    id: str
    label: str
    subject: str
    #: Other attributes to split by, such as {"camera": "2"}.
    groups: Mapping[str, str] = field(default_factory=dict)
    skeleton_files: tuple[Path, ...] = ()
    #: Files, or directories of frames.
    depth_files: tuple[Path, ...] = ()
    #: Anything else that `load` needs, such as a range of frames. No paths.
    detail: Any = None


@dataclass(frozen=True)
class Listing:
    """The clips in one copy of a dataset."""

    records: Sequence[Record]
    #: Labels in their published order; by default, those of the records, sorted.
    classes: Sequence[str] = ()
    #: Clips excluded on purpose: the reason for each id.
    excluded: Mapping[str, str] = field(default_factory=dict)
    #: Descriptions of what is missing from this copy. An incomplete copy runs only as a subset.
    missing: Sequence[str] = ()
    #: Without subject ids, give each record its recording or its own id as `subject`, and say so.
    subject_unit: SubjectUnit = "subject"
    #: Replaces `Dataset.default_protocol` for this copy, as when it has no subject ids.
    default_protocol: str = ""
    #: Options inferred from the files, as JSON values. A saved model reads new files with them.
    detected_options: Mapping[str, Any] = field(default_factory=dict)


class Dataset(ABC):
    """A source of labelled clips. Options are the constructor's arguments, as for a `Feature`."""

    default_protocol: ClassVar[str] = "leave-one-subject-out"
    #: False if the clips are generated or in memory.
    reads_files: ClassVar[bool] = True
    #: True if the clips are generated. Their results are labelled so wherever they appear.
    synthetic: ClassVar[bool] = False
    #: Datasets that record the same people share this name, and count them once in the statistics.
    #: By default it is the dataset's own name.
    population: ClassVar[str] = ""
    citation: ClassVar[str] = ""
    #: For `show`: the files of a copy, the joints in their order, and the files' units and axes.
    file_layout: ClassVar[str] = ""
    joint_names: ClassVar[Sequence[str]] = ()
    units: ClassVar[str] = ""
    #: The size of a complete copy, for `data check`: any of "clips", "classes" and "subjects".
    published: ClassVar[Mapping[str, int]] = {}
    #: Direct links for `data fetch`, each with its SHA-256 or None.
    downloads: ClassVar[Mapping[str, str | None]] = {}
    #: How to download the data manually.
    directions: ClassVar[str] = ""
    #: The formats that plugins have registered. The harness sets it before it calls `list`.
    pose_formats: Sequence[PoseFormat] = ()

    @abstractmethod
    def list(self, path: Path) -> Listing:
        """Find the clips under `path`, a directory or a file. Archives arrive unpacked."""

    def list_unlabelled(self, path: Path) -> Listing:
        """Find new clips to predict. Override it to accept a missing label or subject as ""."""
        return self.list(path)

    @abstractmethod
    def load(self, record: Record) -> Clip:
        """Decode a clip's skeleton, and leave its depth to be read on first use."""

    def protocols(self) -> "Mapping[str, Protocol]":
        """Return this dataset's own protocols by name. The general ones apply as well."""
        return {}

    def convert_frame(self, frame: Any, joints: Sequence[str], depth: Any = None) -> Clip | None:
        """Convert one frame, as the dataset's files hold it, to a clip of one frame.

        `joints` names the joints of a frame that has that many, and `depth` is its (rows, columns)
        image. Return None if a stream's frames are to be given in the coordinates of `Clip`.
        """
        return None

    @classmethod
    def restore_options(cls, options: Mapping[str, Any]) -> dict[str, Any]:
        """Return options that read files as the version did that saved `options` in a model."""
        return dict(options)
