"""A numba type for a SIMD vector of LANE_COUNT float32 values, and the operations that kernels need on it.

numba's auto-vectoriser keeps accumulators in memory, whereas these vectors stay in registers. They are
target-independent LLVM vectors, which LLVM maps to the widest registers of the processor.

Kernels address a contiguous float32 array in units of whole vectors, whatever its shape: vector `index` is the flat
elements `index * LANE_COUNT` to `(index + 1) * LANE_COUNT - 1`. The operators + - * / act lane by lane.

A function decorated with `intrinsic` runs at compile time. It receives numba's typing context and the types of the
arguments, and returns a signature and a function that emits LLVM IR. Kernels call it without the typing context.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, overload, register_model

from phonolid.kernels.jit import kernel


def _get_cpu_features() -> list[str]:
    """Return the LLVM feature flags that numba compiles for, such as "+avx2"."""
    configured_features = numba.config.CPU_FEATURES  # None by default; "" if NUMBA_CPU_NAME is "generic"
    if configured_features is not None:
        return configured_features.split(",")
    try:
        return binding.get_host_cpu_features().flatten().split(",")
    except RuntimeError:  # LLVM cannot query the features on every platform. numba then enables none.
        return []


CPU_FEATURES = _get_cpu_features()
# Two AVX-512 or AVX2 registers, or four NEON registers. LLVM generates slow code unless this is a power of two.
LANE_COUNT = 32 if "+avx512f" in CPU_FEATURES else 16

_CACHE_LINE_BYTES = 64
_FLOAT32_BYTES = 4
_FLOAT32_EXPONENT_BIAS = 127
_FLOAT32_MANTISSA_BITS = 23
ALIGNMENT_PADDING = _CACHE_LINE_BYTES // _FLOAT32_BYTES  # extra float32 elements that alignment may skip


class FloatVectorType(types.Type):
    """The numba type of `lane_count` float32 values in vector registers."""

    def __init__(self, lane_count: int) -> None:
        self.lane_count = lane_count
        self.llvm_type = ir.VectorType(ir.FloatType(), lane_count)
        super().__init__(f"FloatVector{lane_count}")


@register_model(FloatVectorType)
class _FloatVectorModel(models.PrimitiveModel):
    def __init__(self, model_manager: Any, vector_type: FloatVectorType) -> None:
        super().__init__(model_manager, vector_type, vector_type.llvm_type)


FLOAT_VECTOR = FloatVectorType(LANE_COUNT)
LLVM_INT32_VECTOR = ir.VectorType(ir.IntType(32), LANE_COUNT)
_LLVM_FLOAT_VECTOR = FLOAT_VECTOR.llvm_type


@kernel
def align_to_cache_line(buffer: np.ndarray, size: int) -> np.ndarray:
    """Return a view of `size` elements of a float32 `buffer` that starts on a cache line.

    `buffer` must have at least `size + ALIGNMENT_PADDING` elements.
    """
    offset = -np.int64(buffer.ctypes.data) % _CACHE_LINE_BYTES // _FLOAT32_BYTES
    return buffer[offset : offset + size]


@kernel
def allocate_aligned_zeros(row_count: int) -> np.ndarray:
    """Return float32 zeros of shape (row_count, LANE_COUNT). Cache-line alignment halves the cost of loading them."""
    size = row_count * LANE_COUNT
    buffer = np.zeros(size + ALIGNMENT_PADDING, np.float32)
    return align_to_cache_line(buffer, size).reshape(row_count, LANE_COUNT)


def emit_intrinsic_call(builder: Any, name: str, return_type: Any, *operands: Any, **call_options: Any) -> Any:
    """Emit a call to the LLVM intrinsic `llvm.<name>`, and return its result."""
    function_type = ir.FunctionType(return_type, [operand.type for operand in operands])
    function = cgutils.get_or_insert_function(builder.module, function_type, f"llvm.{name}")
    return builder.call(function, operands, **call_options)


def emit_broadcast(builder: Any, scalar: Any, llvm_type: Any) -> Any:
    """Emit a vector of type `llvm_type` that has `scalar` in every lane."""
    vector = builder.insert_element(llvm_type(ir.Undefined), scalar, ir.IntType(32)(0))
    zero_indices = ir.VectorType(ir.IntType(32), llvm_type.count)(None)
    return builder.shuffle_vector(vector, vector, zero_indices)


def emit_element_pointer(llvm_type: Any, context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """Emit the address of element `arguments[1]` of the array `arguments[0]`, viewed as a flat array of `llvm_type`."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(builder.bitcast(array.data, llvm_type.as_pointer()), [arguments[1]])


def make_int32_constant(value: int) -> Any:
    """Return an LLVM constant that has `value` in all LANE_COUNT lanes."""
    return LLVM_INT32_VECTOR([value] * LANE_COUNT)


def make_load_intrinsic(vector_type: FloatVectorType) -> Any:
    """Return the intrinsic `load(array, index)`, which reads vector `index` of a contiguous float32 array."""

    @intrinsic
    def load_vector(typing_context: Any, array: Any, index: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            pointer = emit_element_pointer(vector_type.llvm_type, context, builder, signature, arguments)
            return builder.load(pointer, align=_FLOAT32_BYTES)

        return vector_type(array, types.intp), emit_code

    return load_vector


def make_broadcast_intrinsic(vector_type: FloatVectorType) -> Any:
    """Return the intrinsic `broadcast(scalar)`, which converts `scalar` to float32 and copies it to every lane."""

    @intrinsic
    def broadcast_scalar(typing_context: Any, scalar: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit_broadcast(builder, arguments[0], vector_type.llvm_type)

        return vector_type(types.float32), emit_code

    return broadcast_scalar


load = make_load_intrinsic(FLOAT_VECTOR)
broadcast = make_broadcast_intrinsic(FLOAT_VECTOR)


@intrinsic
def store(typing_context: Any, array: Any, index: Any, vector: Any) -> Any:
    """Write `vector`, of any lane count, as vector `index` of a contiguous float32 array."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = emit_element_pointer(vector.llvm_type, context, builder, signature, arguments)
        builder.store(arguments[2], pointer, align=_FLOAT32_BYTES)

    return types.void(array, types.intp, vector), emit_code


@intrinsic
def prefetch(typing_context: Any, array: Any, flat_index: Any) -> Any:
    """Start loading element `flat_index` of a contiguous array into the data cache."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        pointer = emit_element_pointer(context.get_data_type(array.dtype), context, builder, signature, arguments)
        pointer = builder.bitcast(pointer, cgutils.voidptr_t)
        read_access = cgutils.int32_t(0)
        highest_locality = cgutils.int32_t(3)
        data_cache = cgutils.int32_t(1)
        emit_intrinsic_call(builder, "prefetch.p0", ir.VoidType(), pointer, read_access, highest_locality, data_cache)

    return types.void(array, types.intp), emit_code


def _make_binary_intrinsic(emit_operation: Callable[[Any, Any, Any], Any]) -> Any:
    """Return an intrinsic on two vectors of the same type, whose IR is `emit_operation(builder, left, right)`."""

    @intrinsic
    def apply_operation(typing_context: Any, left: Any, right: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit_operation(builder, *arguments)

        return left(left, left), emit_code

    return apply_operation


def _overload_operator(python_operator: Any, instruction: str) -> None:
    """Implement `python_operator` for vectors with the LLVM `instruction`. Multiply-add fusion is allowed."""

    def emit_operation(builder: Any, left: Any, right: Any) -> Any:
        return getattr(builder, instruction)(left, right, flags=["contract"])

    apply_operation = _make_binary_intrinsic(emit_operation)

    def select_implementation(left, right):  # type: ignore[no-untyped-def]  # numba compares the two signatures
        if isinstance(left, FloatVectorType) and left == right:
            return lambda left, right: apply_operation(left, right)
        return None

    overload(python_operator)(select_implementation)


_overload_operator(operator.add, "fadd")
_overload_operator(operator.sub, "fsub")
_overload_operator(operator.mul, "fmul")
_overload_operator(operator.truediv, "fdiv")


def _make_extremum_intrinsic(llvm_name: str) -> Any:
    """Return the lane-wise maximum or minimum, which assumes that no lane is NaN.

    It avoids a compare and a select, because LLVM may turn those into a masked store, which is very slow on AMD.
    """

    def emit_operation(builder: Any, left: Any, right: Any) -> Any:
        name = f"{llvm_name}.v{left.type.count}f32"
        return emit_intrinsic_call(builder, name, left.type, left, right, fastmath=["nnan"])

    return _make_binary_intrinsic(emit_operation)


maximum = _make_extremum_intrinsic("maxnum")
minimum = _make_extremum_intrinsic("minnum")


@intrinsic
def sqrt(typing_context: Any, vector: Any) -> Any:
    """Return the square root of each lane."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit_intrinsic_call(builder, f"sqrt.v{LANE_COUNT}f32", _LLVM_FLOAT_VECTOR, *arguments)

    return FLOAT_VECTOR(FLOAT_VECTOR), emit_code


@intrinsic
def select_greater(typing_context: Any, left: Any, right: Any, if_greater: Any, otherwise: Any) -> Any:
    """Return `if_greater` in the lanes where `left > right`, and `otherwise` in the other lanes."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        is_greater = builder.fcmp_ordered(">", *arguments[:2])
        return builder.select(is_greater, *arguments[2:])

    return left(left, left, left, left), emit_code


@intrinsic
def reduce_max(typing_context: Any, vector: Any) -> Any:
    """Return the largest lane of `vector` as a float32."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        name = f"vector.reduce.fmax.v{vector.lane_count}f32"
        return emit_intrinsic_call(builder, name, ir.FloatType(), *arguments, fastmath=["nnan"])

    return types.float32(vector), emit_code


@intrinsic
def compare_ge_mask(typing_context: Any, left: Any, right: Any) -> Any:
    """Return an int64 whose bit i is set if `left >= right` in lane i."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = builder.bitcast(builder.fcmp_ordered(">=", *arguments), ir.IntType(left.lane_count))
        return builder.zext(mask, ir.IntType(64))

    return types.int64(left, left), emit_code


@intrinsic
def _compute_floor_and_power(typing_context: Any, vector: Any) -> Any:
    """Return floor(vector) and 2 ** floor(vector). The power is written directly into the exponent bits."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        floor = emit_intrinsic_call(builder, f"floor.v{LANE_COUNT}f32", _LLVM_FLOAT_VECTOR, *arguments)
        exponent = builder.fptosi(floor, LLVM_INT32_VECTOR)
        biased_exponent = builder.add(exponent, make_int32_constant(_FLOAT32_EXPONENT_BIAS))
        power_bits = builder.shl(biased_exponent, make_int32_constant(_FLOAT32_MANTISSA_BITS))
        power = builder.bitcast(power_bits, _LLVM_FLOAT_VECTOR)
        return context.make_tuple(builder, signature.return_type, [floor, power])

    return types.UniTuple(FLOAT_VECTOR, 2)(FLOAT_VECTOR), emit_code


@intrinsic
def _split_exponent_and_mantissa(typing_context: Any, vector: Any) -> Any:
    """Return the exponent and the mantissa, in [1, 2), of each positive lane."""

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], LLVM_INT32_VECTOR)
        biased_exponent = builder.lshr(bits, make_int32_constant(_FLOAT32_MANTISSA_BITS))
        exponent = builder.sub(biased_exponent, make_int32_constant(_FLOAT32_EXPONENT_BIAS))
        fraction_bits = builder.and_(bits, make_int32_constant(2**_FLOAT32_MANTISSA_BITS - 1))
        mantissa = builder.or_(fraction_bits, make_int32_constant(_FLOAT32_EXPONENT_BIAS << _FLOAT32_MANTISSA_BITS))
        results = [builder.sitofp(exponent, _LLVM_FLOAT_VECTOR), builder.bitcast(mantissa, _LLVM_FLOAT_VECTOR)]
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(FLOAT_VECTOR, 2)(FLOAT_VECTOR), emit_code


@kernel
def exp(x: Any) -> Any:
    """Return e ** x in each lane, for x < 80, with a relative error below 1e-4. The smallest result is 2 ** -100."""
    exponent = maximum(x * broadcast(1 / math.log(2)), broadcast(-100.0))
    floor, power = _compute_floor_and_power(exponent)
    fraction = exponent - floor
    # A cubic approximation of 2 ** fraction on [0, 1).
    return power * (
        broadcast(1.0)
        + fraction * (broadcast(0.695117) + fraction * (broadcast(0.227645) + fraction * broadcast(0.077067)))
    )


@kernel
def log(x: Any) -> Any:
    """Return the natural logarithm of each lane, for x > 0, with an absolute error below 2e-5."""
    exponent, mantissa = _split_exponent_and_mantissa(x)
    # log(mantissa) = 2 artanh(z), whose Taylor series is truncated after four terms.
    z = (mantissa - broadcast(1.0)) / (mantissa + broadcast(1.0))
    z_squared = z * z
    series = broadcast(2.0) + z_squared * (
        broadcast(2 / 3) + z_squared * (broadcast(2 / 5) + z_squared * broadcast(2 / 7))
    )
    return exponent * broadcast(math.log(2)) + z * series
