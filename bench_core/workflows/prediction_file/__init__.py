"""Reads a table of predicted classes or class scores, and matches it to a protocol's test clips."""

from bench_core.workflows.prediction_file.numbering import ClassOrder
from bench_core.workflows.prediction_file.reader import read_trials

__all__ = ["ClassOrder", "read_trials"]
