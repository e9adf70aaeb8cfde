"""The record that `list` and `show` print. Importing this module loads no plugin."""

from dataclasses import dataclass, field
from typing import Any

from bench_core.errors import InputError, format_unknown_name

KINDS = (
    "dataset",
    "format",
    "protocol",
    "feature",
    "augmentation",
    "perturbation",
    "learner",
    "method",
    "benchmark",
)


@dataclass
class PluginInfo:
    """Metadata of a plugin or a registry entry. The fields are the keys of `--format json`."""

    kind: str
    name: str
    #: "distribution (module)" for an installed package, otherwise the path of the file.
    origin: str
    summary: str = ""
    #: "depth" and "3d" for the clips, "files" for a dataset, and the module of each extra.
    needs: list[str] = field(default_factory=list)
    citation: str = ""
    #: The JSON Schema of each option.
    options: dict[str, dict[str, Any]] = field(default_factory=dict)
    #: Fields specific to the kind, such as a method's steps or a dataset's protocols.
    details: dict[str, Any] = field(default_factory=dict)
    #: The error that prevents it from running in this environment, if any.
    problem: str = ""

    @property
    def missing_extra(self) -> bool:
        return "pip install" in self.problem


def parse_kind(text: str) -> str:
    """Return the element of `KINDS` that `text` names, in the singular or the plural."""
    kind = text.lower().removesuffix("s")
    if kind not in KINDS:
        raise InputError(format_unknown_name("kind", text, [f"{kind}s" for kind in KINDS]))
    return kind
