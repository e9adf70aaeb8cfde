"""Registers the built-in methods' test predictions on the standard suite.

`actionbench precompute plugins/bench_plugins/precomputed` writes the files in this directory.
"""

from pathlib import Path

from bench_core import hookimpl


@hookimpl
def register_precomputed_results() -> Path:
    return Path(__file__).parent
