"""Share one kernel's rows among threads that never take the GIL.

Waking a Python thread takes as long as reading several megabytes, and `run_blocks` pays for that
whenever two threads want the GIL. Here the caller posts a job on a board, and helpers that stand
by in compiled code take its blocks. The caller takes blocks too, so a late helper delays nothing.
"""

import os
from collections.abc import Callable
from functools import cache, partial
from types import FunctionType
from typing import Any

import numpy as np
from numba import types

from evifuse.runtime.arrays import Ints
from evifuse.runtime.handover import add, enter, pack, peek, swap, yield_core
from evifuse.runtime.jit import compiled, inlined
from evifuse.runtime.lazy import cached_property
from evifuse.runtime.threads import pool, thread_count

_THREAD_COST = 2**15  # The least work for which a thread is woken.
_SPAN_COST = 2**26  # The most that a thread does before the caller can hear an interrupt.
_BLOCK_COST = 2**13
_BLOCKS_EACH = 16
_MOST_THREADS = 64
_POLLS = 2**10  # Between offers of the core to another thread.
_PATIENCE = 48  # Rounds of polls, some 0.2 ms in all, after which an idle helper goes to sleep.
_SHIFT = 128  # Jobs after which it must be called again, or a busy daemon would hold up the exit.

# The board has the job, then counts, then each share's untaken blocks on a cache line of its own.
_LINE = 8
_ENTRY, _PACKED, _CODE, _START, _STOP, _BLOCK, _EACH, _SHARES = range(_LINE)
_UNFINISHED, _TOTAL, _CALLED, _LEFT = range(2 * _LINE, 2 * _LINE + 4)
_UNTAKEN = 4 * _LINE
_WORDS = types.int64[::1]
_board = np.zeros(_UNTAKEN + _LINE * _MOST_THREADS, dtype=np.int64)
_stand_by = np.frombuffer(pool.stand_by, dtype=np.int64)


class RowKernel:
    """A kernel `function(start, stop, *arguments)` that works on those rows and returns a count."""

    def __init__(self, function: Callable[..., int], kinds: tuple[Any, ...]) -> None:
        self._function, self._kinds = function, kinds

    def run(self, rows: int, cost: int, *arguments: Any) -> int:
        """Do all rows, each of which costs as much as reading `cost` floats; sum the counts.

        As in `run_each`, a nested or concurrent call runs in its own thread alone.
        """
        if rows * cost < 2 * _THREAD_COST:
            return self._alone(0, rows, *arguments)  # type: ignore[no-any-return]
        threads, total = min(thread_count(), _MOST_THREADS, rows, rows * cost // _THREAD_COST), 0
        span = threads * _whole_vectors(_SPAN_COST // cost)
        for start in range(0, rows, span):
            some = start, min(start + span, rows)
            count = pool.own(self._share, *some, threads, cost, arguments) if threads > 1 else None
            total += self._alone(*some, *arguments) if count is None else count
        return total

    def _share(self, start: int, stop: int, threads: int, cost: int, arguments: Any) -> int:
        leader, code = self._shared
        _call_helpers(threads)
        each = (stop - start) // threads
        block = _whole_vectors(min(each, max(each // _BLOCKS_EACH, 8, _BLOCK_COST // cost)))
        total: int = leader(_board, code, (start, stop, block, threads), arguments)
        if total < 0:
            raise MemoryError(f"no memory is left for the work space of {self._function.__name__}")
        return total

    @cached_property
    def _alone(self) -> Any:
        return compiled(self._function, types.int64(types.int64, types.int64, *self._kinds))

    @cached_property
    def _shared(self) -> tuple[Any, int]:
        """`_lead` for these types of arguments, and the address of the kernel's machine code."""
        lead = FunctionType(_lead.__code__, globals())
        # A name of its own gives it a cache file of its own, which no other process fills at once.
        lead.__qualname__ = f"{self._function.__module__}.{self._function.__name__}"
        signature = _WORDS, types.int64, types.UniTuple(types.int64, 4), types.Tuple(self._kinds)
        (result,) = self._alone.overloads.values()
        code = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        return compiled(lead, signature), code


def row_kernel(*kinds: Any) -> Callable[[Callable[..., int]], RowKernel]:
    """Make a `RowKernel`, given the types of its arguments after `start` and `stop`."""
    return lambda function: RowKernel(function, kinds)


def _call_helpers(threads: int) -> None:
    pool.stand_by[0] = 1
    present = 1 + _board.item(_CALLED) - _board.item(_LEFT)
    if present < threads:
        shares = range(present, threads)
        jobs = [partial(_helper(), _board, _stand_by, share) for share in shares]
        _board[_CALLED] += len(pool.start(jobs))


def _whole_vectors(rows: int) -> int:
    return rows // 8 * 8 or max(rows, 1)


@inlined
def _take_blocks(board: Ints, own: int) -> bool:
    """Finish one share of the job and then help with the others; return whether any was left.

    A thread starts on the same share of each job, whose rows may still be in its core's cache.
    """
    shares, found = peek(board, _SHARES), False
    for turn in range(shares):
        share = (own + turn) % shares
        while peek(board, _UNTAKEN + _LINE * share) > 0:
            left = add(board, _UNTAKEN + _LINE * share, -1)
            if left > 0:  # Only now is it certain that no other job will replace this one.
                start = board[_START] + ((share + 1) * board[_EACH] - left) * board[_BLOCK]
                stop, found = min(start + board[_BLOCK], board[_STOP]), True
                if start < stop:
                    count = enter(board[_ENTRY], board[_PACKED], board[_CODE], start, stop)
                    add(board, _TOTAL, count)
                add(board, _UNFINISHED, -1)
    return found


def _lead(board: Ints, code: int, plan: tuple[int, int, int, int], arguments: Any) -> int:
    start, stop, block, shares = plan
    each = (stop - start - 1) // (block * shares) + 1
    board[_ENTRY], board[_PACKED] = pack(arguments)
    board[_CODE], board[_START], board[_STOP], board[_BLOCK] = code, start, stop, block
    board[_EACH], board[_UNFINISHED], board[_TOTAL] = each, each * shares, 0
    swap(board, _SHARES, shares)
    for share in range(shares):
        swap(board, _UNTAKEN + _LINE * share, each)
    _take_blocks(board, 0)
    polls = 0
    while peek(board, _UNFINISHED):
        polls += 1
        if polls % _POLLS == 0:
            yield_core()
    return int(board[_TOTAL])


def _help(board: Ints, stand_by: Ints, own: int) -> None:
    polls = jobs = 0
    while polls < _PATIENCE * _POLLS and jobs < _SHIFT and peek(stand_by, 0):
        found = _take_blocks(board, own)
        polls, jobs = 0 if found else polls + 1, jobs + found
        if polls % _POLLS == _POLLS - 1:
            yield_core()
    add(board, _LEFT, 1)


@cache
def _helper() -> Any:
    return compiled(_help, (_WORDS, _WORDS, types.int64))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=lambda: _board.fill(0))
