"""Decorators that compile kernels and their subroutines, and the disk cache of compiled code."""

import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from numba import njit, typeof
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

from ..analysis import character_scores, constraints
from ..core import model_format, tags

Bytes = NDArray[np.uint8]
Floats = NDArray[np.float32]
Integers = NDArray[np.int64]

_OPTIONS = {"error_model": "numpy", "no_cfunc_wrapper": True}
# Kernels embed the functions and constants that they import.
_IMPORTED_PATHS = [Path(str(module.__file__)) for module in (character_scores, constraints, model_format, tags)]
_SOURCE_PATHS = [*sorted(Path(__file__).parent.glob("*.py")), *_IMPORTED_PATHS]
_SOURCE_CHECKSUM = zlib.crc32(b"".join(path.read_bytes() for path in _SOURCE_PATHS))


class _FaultTolerantCache(FunctionCache):
    """Treats a damaged entry as a cache miss, and ignores a failed write. Numba's own cache raises in both cases."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # The public method also imports Numba's whole library, which is a quarter of the start-up time and memory.
            # Cached code needs only the runtime, unless it hashes strings.
            rtsys.initialize(context)
            return self._load_overload(signature, context)
        except Exception:  # unpickling damaged data can raise any exception
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(Exception):  # it also reads the index, which stays damaged if `flush` failed
            super().save_overload(signature, result)


def compile_kernel(function: Callable[..., Any]) -> Any:
    """Compile a function that Python calls. It releases the GIL, and is cached on disk."""
    # Numba detects changes only in a function's own file, and names the cache file after the function.
    function.__qualname__ += f"_{_SOURCE_CHECKSUM:08x}"
    kernel = njit(function, nogil=True, **_OPTIONS)
    with suppress(RuntimeError):  # no cache directory is writable
        kernel._cache = _FaultTolerantCache(function)
    return kernel


def skip_dispatch(kernel: Any) -> Callable[..., Any]:
    """Return a function that calls `kernel` without checking the argument types, which must never change.

    For a tuple of arrays, the check takes as long as the analysis of a character or two.
    """
    entry_point = None

    def call_entry_point(*arguments: Any) -> Any:
        nonlocal entry_point
        entry_point = entry_point or kernel.compile(tuple(map(typeof, arguments)))
        return entry_point(*arguments)

    return call_entry_point


def compile_allocating_subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that kernels call."""
    return njit(function, no_cpython_wrapper=True, **_OPTIONS)


def compile_subroutine(function: Callable[..., Any]) -> Any:
    """Compile a function that kernels call, without the reference counting that allocation needs."""
    return njit(function, _nrt=False, no_cpython_wrapper=True, **_OPTIONS)


def compile_inline(function: Callable[..., Any]) -> Any:
    """Like `compile_subroutine`, for a function that is so short that passing its arrays would dominate its time."""
    return njit(function, _nrt=False, no_cpython_wrapper=True, forceinline=True, **_OPTIONS)
