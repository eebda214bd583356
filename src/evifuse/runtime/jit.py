"""The one way in which kernels are compiled."""

import logging
import os
import sys
import threading
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event

from evifuse.runtime.kernel_cache import add_key, remove_stale

Function = TypeVar("Function", bound=Callable[..., Any])

# Full fast-math would optimise away the tests for NaN, which marks a missing reading.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"nsz", "contract", "reassoc"},
}


class _Compilation(event.Listener):  # type: ignore[misc]
    """Logs once that a pause is the compiler's, and clears away the code that it replaces.

    Loading a kernel from the cache is no event.
    """

    told = False

    def on_start(self, started: Any) -> None:
        dispatcher = started.data["dispatcher"]
        module = dispatcher.py_func.__module__ or ""
        if not module.startswith("evifuse."):
            return
        if folder := dispatcher.stats.cache_path:
            remove_stale(folder, sys.modules[module].__package__)
        if not self.told:
            self.told = True
            logging.getLogger("evifuse").info("Compiling kernels; later runs reuse them.")

    def on_end(self, ended: Any) -> None:
        pass


class _ForkGuard(event.Listener):  # type: ignore[misc]
    """Makes a fork wait while another thread has the compiler's lock, or the child never could."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self._changed, self._holders = threading.Condition(), list[int]()

    def on_start(self, _: Any) -> None:
        with self._changed:
            self._holders.append(threading.get_ident())

    def on_end(self, _: Any) -> None:
        with self._changed:
            if threading.get_ident() in self._holders:  # It may have begun before this import.
                self._holders.remove(threading.get_ident())
            self._changed.notify_all()

    def hold(self) -> None:
        self._changed.acquire()
        self._changed.wait_for(lambda: not self._holders or threading.get_ident() in self._holders)

    def release(self) -> None:
        self._changed.release()


event.register("numba:compile", _Compilation())
if hasattr(os, "register_at_fork"):
    _guard = _ForkGuard()
    event.register("numba:compiler_lock", _guard)
    os.register_at_fork(
        before=_guard.hold, after_in_parent=_guard.release, after_in_child=_guard.reset
    )


def kernel(function: Function) -> Function:
    """Compile a serial kernel that releases the GIL; `run_blocks` spreads it over threads.

    Numba's own `parallel=True` aborts under Python threads or kills forked children.
    """
    return _cached(function, _OPTIONS)


def ordered_kernel(function: Function) -> Function:
    """A kernel that adds in the order written, so that a row's rounding is the same in any batch.

    Single precision needs this: its last digit is large enough to show.
    """
    return _cached(function, _OPTIONS | {"fastmath": {"nsz", "contract"}})


def _cached(function: Function, options: dict[str, Any]) -> Function:
    if numba.config.DISABLE_JIT:  # Compiled code divides by zero in silence.
        return np.errstate(all="ignore")(function)
    add_key(function)
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No writable cache folder, as in a read-only install.
        return cast(Function, numba.njit(**options)(function))


def compiled(function: Callable[..., Any], signature: Any) -> Any:
    """Compile a kernel now, and for one signature only: Numba would for each memory order."""
    dispatcher: Any = kernel(function)
    if not numba.config.DISABLE_JIT:
        dispatcher.compile(signature)
        dispatcher.disable_compile()
    return dispatcher


def inlined(function: Function) -> Function:
    """Compile a helper into the kernels that call it, so that their loops still vectorise."""
    return cast(Function, numba.njit(forceinline=True, **_OPTIONS)(function))
