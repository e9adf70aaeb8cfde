"""Registers the accuracies from the literature."""

from pathlib import Path

from bench_core import hookimpl


@hookimpl
def register_registry() -> Path:
    return Path(__file__).with_suffix(".yaml")
