"""A numba type for sixteen float32 values that are computed on together.

Each lane goes through the same instructions, so a value never depends on its place in a batch.
LLVM maps the type onto whatever vector registers the processor has.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from features.kernels import LANES

Pointer = Any
Lanes = Any
Four = tuple[Lanes, Lanes, Lanes, Lanes]

_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_LANES = _LanesType("lanes")


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def inlined(function: Callable[..., Any]) -> Callable[..., Any]:
    """Mark a function that kernels call."""
    compiled: Callable[..., Any] = njit(forceinline=True, error_model="numpy")(function)
    return compiled


def _instruction(result: Any, emit: Callable[..., Any]) -> Callable[..., Any]:
    """A numba function of one to three arguments, whose code is `emit(builder, *arguments)`."""

    def typed(*arguments: Any) -> Any:
        return result(*arguments), lambda _, builder, __, values: emit(builder, *values)

    by_arity = {
        1: lambda _, a: typed(a),
        2: lambda _, a, b: typed(a, b),
        3: lambda _, a, b, c: typed(a, b, c),
    }
    function: Callable[..., Any] = intrinsic(by_arity[emit.__code__.co_argcount - 1])
    return function


def _address(builder: Any, pointer: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(pointer, [index]), _VECTOR.as_pointer())


def _store(builder: Any, pointer: Any, index: Any, value: Any) -> None:
    builder.store(value, _address(builder, pointer, index), align=4)


def _pack(builder: Any, values: list[Any]) -> Any:
    vector = _VECTOR(ir.Undefined)
    for lane, value in enumerate(values):
        vector = builder.insert_element(vector, value, ir.IntType(32)(lane))
    return vector


def _load(builder: Any, pointer: Any, index: Any) -> Any:
    element = pointer.type.pointee
    address = builder.bitcast(
        builder.gep(pointer, [index]), ir.VectorType(element, LANES).as_pointer()
    )
    loaded = builder.load(address, align=1)
    return builder.sitofp(loaded, _VECTOR) if isinstance(element, ir.IntType) else loaded


def _shuffle(order: list[int]) -> Callable[..., Any]:
    mask = ir.VectorType(ir.IntType(32), LANES)(order)
    return _instruction(_LANES, lambda builder, a, b: builder.shuffle_vector(a, b, mask))


def _mask(builder: Any, a: Any, b: Any) -> Any:
    bits = builder.bitcast(builder.fcmp_ordered("<=", a, b), ir.IntType(LANES))
    return builder.zext(bits, ir.IntType(64))


def _last_lanes(builder: Any, lanes: Any, count: Any) -> Any:
    every = ir.IntType(64)((1 << LANES) - 1)
    bits = builder.trunc(builder.not_(builder.lshr(every, count)), ir.IntType(LANES))
    kept = builder.bitcast(bits, ir.VectorType(ir.IntType(1), LANES))
    return builder.select(kept, lanes, _VECTOR(None))


def _total(builder: Any, lanes: Any) -> Any:
    for half in (8, 4, 2, 1):
        order = ir.VectorType(ir.IntType(32), LANES)([lane ^ half for lane in range(LANES)])
        lanes = builder.fadd(lanes, builder.shuffle_vector(lanes, lanes, order))
    return builder.extract_element(lanes, ir.IntType(32)(0))


def _llvm_function(name: str) -> Callable[..., Any]:
    def call(builder: Any, lanes: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR])
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{LANES}f32")
        return builder.call(function, [lanes])

    return _instruction(_LANES, call)


def _aligned(builder: Any, pointer: Any) -> Any:
    address, line = builder.ptrtoint(pointer, ir.IntType(64)), ir.IntType(64)(4 * LANES - 1)
    return builder.inttoptr(
        builder.and_(builder.add(address, line), builder.not_(line)), pointer.type
    )


def _operator(symbol: Any, name: str) -> None:
    apply = _instruction(
        _LANES, lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])
    )
    overload(symbol)(lambda a, b: (lambda a, b: apply(a, b)) if a == b == _LANES else None)


load = _instruction(_LANES, _load)
store = _instruction(types.void, _store)
splat = _instruction(_LANES, lambda builder, value: _pack(builder, [value] * LANES))
minimum = _instruction(
    _LANES, lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b)
)
lanes_at_most = _instruction(types.int64, _mask)  # bit i is set where a[i] <= b[i]
last_lanes = _instruction(_LANES, _last_lanes)  # the others become zero
lowest_bit = _instruction(types.int64, lambda builder, bits: builder.cttz(bits, ir.IntType(1)(0)))
count_bits = _instruction(types.int64, lambda builder, bits: builder.ctpop(bits))
_INTERLEAVED = [lane // 2 + lane % 2 * LANES for lane in range(2 * LANES)]
zip_low = _shuffle(_INTERLEAVED[:LANES])
zip_high = _shuffle(_INTERLEAVED[LANES:])
evens = _shuffle(list(range(0, 2 * LANES, 2)))
odds = _shuffle(list(range(1, 2 * LANES, 2)))
root = _llvm_function("sqrt")
absolute = _llvm_function("fabs")
total = _instruction(types.float32, _total)
advance = _instruction(types.CPointer(types.float32), lambda builder, at, by: builder.gep(at, [by]))
aligned = _instruction(types.CPointer(types.float32), _aligned)  # skips up to 15 values
_operator(operator.add, "fadd")
_operator(operator.sub, "fsub")
_operator(operator.mul, "fmul")
_negative = _instruction(_LANES, lambda builder, value: builder.fneg(value))
overload(operator.neg)(lambda a: (lambda a: _negative(a)) if a == _LANES else None)
