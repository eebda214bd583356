"""Machine instructions with which threads hand work to each other without the interpreter."""

import ctypes
import sys
from typing import Any

from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

FAILED = -(2**40)  # What a kernel that raised counts as; no sum of true results makes up for it.
_WORD = ir.IntType(64)
_ENTRY = ir.FunctionType(_WORD, [_WORD] * 4)

if sys.platform == "win32":
    _yield = ctypes.windll.kernel32.SwitchToThread
else:
    _yield = ctypes.CDLL(None).sched_yield
# By name, since a cached kernel cannot hold an address.
binding.add_symbol("evifuse_yield", ctypes.cast(_yield, ctypes.c_void_p).value)
yield_core = types.ExternalFunction("evifuse_yield", types.int32())


def _word_at(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    words = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(words.data, [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def peek(_: Any, words: Any, at: Any) -> Any:
    """`words[at]`, with all that was written before it was set."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load_atomic(_word_at(context, builder, signature, arguments), "acquire", 8)

    return types.int64(words, types.int64), generate


def _atomic(operation: str) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def change(_: Any, words: Any, at: Any, value: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            word = _word_at(context, builder, signature, arguments)
            return builder.atomic_rmw(operation, word, arguments[2], "acq_rel")

        return types.int64(words, types.int64, types.int64), generate

    return change


# Each changes `words[at]` by a value in one step, and returns what was there.
add, swap = _atomic("add"), _atomic("xchg")


@intrinsic  # type: ignore[untyped-decorator]
def pack(_: Any, values: Any) -> Any:
    """Put a tuple of arguments on the stack. Returns an entry for `enter`, and their address."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        packed = cgutils.alloca_once_value(builder, arguments[0])
        entry = _entry(context, builder.module, values, packed.type)
        words = [builder.ptrtoint(pointer, _WORD) for pointer in (entry, packed)]
        return context.make_tuple(builder, signature.return_type, words)

    return types.UniTuple(types.int64, 2)(values), generate


def _entry(context: Any, module: Any, values: Any, pointer: Any) -> Any:
    """A function of four words, whatever the types of the arguments that it passes on."""
    entry = ir.Function(module, _ENTRY, module.get_unique_name("entry"))
    entry.linkage = "internal"
    builder = ir.IRBuilder(entry.append_basic_block())
    packed, code, start, stop = entry.args
    kinds = [types.int64, types.int64, *values]
    kind = context.call_conv.get_function_type(types.int64, kinds)
    arguments = cgutils.unpack_tuple(builder, builder.load(builder.inttoptr(packed, pointer)))
    for at, value in enumerate(values):
        if isinstance(value, types.Array):  # Threads would fight over its count of references.
            array = context.make_array(value)(context, builder, arguments[at])
            array.meminfo = array.meminfo.type(None)
            arguments[at] = array._getvalue()
    status, result = context.call_conv.call_function(
        builder,
        builder.inttoptr(code, kind.as_pointer()),
        types.int64,
        kinds,
        [start, stop, *arguments],
    )
    builder.ret(builder.select(status.is_error, _WORD(FAILED), result))
    return entry


@intrinsic  # type: ignore[untyped-decorator]
def enter(_: Any, entry: Any, packed: Any, code: Any, start: Any, stop: Any) -> Any:
    """Call the kernel at the address `code` with `start`, `stop` and the packed arguments."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.call(builder.inttoptr(arguments[0], _ENTRY.as_pointer()), arguments[1:])

    return types.int64(*[types.int64] * 5), generate
