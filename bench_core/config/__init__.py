"""Registries in, validated jobs out."""

from bench_core.config.registry import Registry, load_registry

__all__ = ["Registry", "load_registry"]
