"""The disk cache of compiled kernels.

It differs from ``cache=True`` in four ways, each for a fault that users of Numba libraries meet:

- with no writable folder it does nothing, where Numba fails the import (numba#4032);
- an edit to any kernel's source outdates every entry, callers included (numba#1833);
- each signature has a file of its own and there is no index, so processes that fill the cache
  together cannot take each other's code (numba#4807);
- a damaged entry is compiled again.
"""

import contextlib
import functools
import hashlib
import logging
import pickle
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching

from lvqsvm.atomic import replacing

compile_log = logging.getLogger("lvqsvm.compile")
"""Gets one INFO record before each kernel is compiled."""

_FOLDER = Path(__file__).parent


@functools.cache
def _source_digest() -> bytes:
    sources = sorted(_FOLDER.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).digest()


def _seal(payload: bytes) -> bytes:
    return hashlib.sha256(_source_digest() + payload).digest()


class KernelCache(caching.NullCache):
    """The cache of one kernel, with the interface that Numba's dispatcher expects."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function
        self._name = f"{function.__module__}.{function.__qualname__}"

    def _file_name(self, signature: Any, codegen: Any) -> str:
        key = (signature, codegen.magic_tuple(), numba.__version__, numba.config.BOUNDSCHECK)
        digest = hashlib.sha256(str(key).encode()).hexdigest()[:16]
        return f"{self._name}.{sys.implementation.cache_tag}.{digest}.nbc"

    def _writable_folders(self) -> Iterator[Path]:
        # Numba's own choice: NUMBA_CACHE_DIR, beside the source, or the user's cache folder.
        with contextlib.suppress(RuntimeError):
            yield Path(caching.CompileResultCacheImpl(self._function).locator.get_cache_path())

    def _readable_folders(self) -> Iterator[Path]:
        yield from self._writable_folders()
        if not numba.config.CACHE_DIR:
            yield _FOLDER / "__pycache__"  # filled by `lvqsvm warmup`, perhaps read-only since

    def load_overload(self, signature: Any, context: Any) -> Any:
        name = self._file_name(signature, context.codegen())
        for folder in self._readable_folders():
            with contextlib.suppress(OSError):
                entry = (folder / name).read_bytes()
                seal, payload = entry[:32], entry[32:]
                if seal == _seal(payload):
                    return numba.core.compiler.CompileResult._rebuild(
                        context, *pickle.loads(payload)
                    )
        compile_log.info("compiling %s", self._name)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        payload = numba.core.serialize.dumps(result._reduce())
        name = self._file_name(signature, result.codegen)
        for folder in self._writable_folders():
            with contextlib.suppress(OSError), replacing(folder / name) as temporary:
                temporary.write_bytes(_seal(payload) + payload)
