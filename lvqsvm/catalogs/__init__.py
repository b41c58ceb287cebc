"""Catalogue files, streaming, cross-matching and labels.

Rows travel as Arrow batches. Names load on first use, so Parquet never pays for importing astropy.
"""

from importlib import import_module
from typing import Any

_HOMES = {
    "check_output": "writing",
    "match_pairs": "matching",
    "open_catalog": "reading",
    "read_catalog": "reading",
    "read_codebook": "codebooks",
    "scan": "streaming",
    "stream": "streaming",
    "stream_on_cluster": "cluster",
    "write_catalog": "writing",
    "write_codebook": "codebooks",
}

__all__ = [*_HOMES]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
