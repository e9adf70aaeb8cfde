"""Registers the built-in methods and benchmarks."""

from pathlib import Path

from bench_core import hookimpl


@hookimpl
def register_registry() -> Path:
    package = Path(__file__).parent
    shipped = package / "registry.yaml"  # a wheel carries the checkout's top-level file here
    return shipped if shipped.exists() else package.parents[1] / "registry.yaml"
