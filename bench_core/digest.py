"""Content digests, which are the keys of the cache."""

import hashlib
import json


def compute_digest(*parts: object) -> str:
    """Return 32 hex digits for JSON-like values, whatever the order of a mapping's keys."""
    return compute_bytes_digest(json.dumps(parts, sort_keys=True).encode())


def compute_bytes_digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]
