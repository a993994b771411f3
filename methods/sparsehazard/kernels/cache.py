"""The kernels' cache on disk, which many processes share and none can rely on.

numba numbers a function's entries in an index, so two processes that save at once can swap their code, and it runs
whatever a file holds. Here an entry is named by its key and carries a checksum. One that is damaged, or cannot be
written, costs a compilation and nothing else.
"""

import hashlib
import pickle
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import numba
from numba.core.caching import FunctionCache
from numba.core.compiler_lock import global_compiler_lock
from numba.core.serialize import dumps

_PATIENCE = 120
"""Seconds to wait for another process's compilation of one kernel. That process may have been suspended."""
_CHECKSUM_BYTES = hashlib.sha256().digest_size


class _Entries:
    """One function's entries, with the interface of numba's `IndexDataCacheFile`."""

    def __init__(self, stem: Path, source: str) -> None:
        self._stem, self._source = stem, source

    def load(self, key: object) -> Any:
        with suppress(Exception):  # Unpickling may raise anything.
            stored = self._path(key).read_bytes()
            checksum, payload = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if hashlib.sha256(payload).digest() == checksum:
                stored_key, code = pickle.loads(payload)
                return code if stored_key == key else None
        return None

    def save(self, key: object, code: object) -> None:
        payload, path = dumps((key, code)), self._path(key)
        partial = path.with_suffix(f".{uuid.uuid4().hex[:12]}")
        try:
            partial.write_bytes(hashlib.sha256(payload).digest() + payload)
            partial.replace(path)
        finally:
            partial.unlink(missing_ok=True)

    def flush(self) -> None:
        for path in self._stem.parent.glob(f"{self._stem.name}.*.nbc"):
            path.unlink(missing_ok=True)

    def _path(self, key: object) -> Path:
        """numba's key holds the arguments' types and the processor."""
        name = hashlib.sha256(repr((self._source, numba.__version__, key)).encode()).hexdigest()[:16]
        return Path(f"{self._stem}.{name}.nbc")


class _SharedCache(FunctionCache):
    """A miss takes the function's lock, and `turn` holds it until the compiled code has been saved.

    A caller's lock is always taken before its callee's, so no two processes can wait for each other.
    """

    def __init__(self, function: Callable[..., Any], source: str) -> None:
        super().__init__(function)
        self._stem = Path(self.cache_path, self._impl.filename_base)
        self._cache_file: Any = _Entries(self._stem, source)
        self.turn = ExitStack()

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        if found := super().load_overload(sig, target_context):
            return found
        from filelock import FileLock  # Only a cold start pays for the import.

        with suppress(OSError):  # A time-out is one too. Without the lock, work is merely done twice.
            self.turn.enter_context(FileLock(f"{self._stem}.lock", timeout=_PATIENCE, is_singleton=True))
        return super().load_overload(sig, target_context)

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError):
            super().save_overload(sig, data)


def keep_compiled(dispatcher: Any, folder: Path, source: str) -> None:
    """Cache a dispatcher's code in `folder`. `source` is a digest of all that the code is made from."""
    configured = numba.config.CACHE_DIR  # type: ignore[attr-defined]
    numba.config.CACHE_DIR = str(folder)  # type: ignore[attr-defined]
    try:
        cache = dispatcher._cache = _SharedCache(dispatcher.py_func, source)
    except RuntimeError:  # numba found no folder that it can write into.
        return
    finally:
        numba.config.CACHE_DIR = configured  # type: ignore[attr-defined]
    load_or_compile = dispatcher.compile

    def in_turn(sig: Any) -> Any:
        with global_compiler_lock, cache.turn:
            return load_or_compile(sig)

    dispatcher.compile = in_turn
