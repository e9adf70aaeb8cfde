"""Extraction, caching and encoding of per-clip descriptors."""
