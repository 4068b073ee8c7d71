"""Tiles of an integer matrix product. A SIMD instruction multiplies 2 int16 or 4 int8 values per float32 lane.

A word is 32 bits, and holds two int16 or four int8 values. The right operand has one word per column in each lane,
and one word of the left operand is broadcast to all lanes. The integer sums are exact, so the results are the same
on every processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from phonolid.kernels.simd import (
    CPU_FEATURES,
    FLOAT_VECTOR,
    LANE_COUNT,
    LLVM_INT32_VECTOR,
    emit_broadcast,
    emit_element_pointer,
    emit_intrinsic_call,
    make_int32_constant,
)

HAS_INT8_MULTIPLY = "+avx2" in CPU_FEATURES
TILE_ROW_COUNT = LANE_COUNT // 4  # The accumulators of a tile then occupy half of the vector registers.

_HAS_AVX512 = "+avx512f" in CPU_FEATURES
_HAS_VNNI = ("+avx512vnni" if _HAS_AVX512 else "+avxvnni") in CPU_FEATURES
_REGISTERS_PER_VECTOR = 2
_REGISTER_BITS = 32 * LANE_COUNT // _REGISTERS_PER_VECTOR
_INT32_REGISTER = ir.VectorType(ir.IntType(32), _REGISTER_BITS // 32)
_INT16_REGISTER = ir.VectorType(ir.IntType(16), _REGISTER_BITS // 16)
_INT8_REGISTER = ir.VectorType(ir.IntType(8), _REGISTER_BITS // 8)


def _emit_int16_dot_products(builder: Any, left: Any, right: Any) -> Any:
    """Emit the sum of the two int16 products in each word."""
    left = builder.bitcast(left, _INT16_REGISTER)
    right = builder.bitcast(right, _INT16_REGISTER)
    if HAS_INT8_MULTIPLY:
        name = "x86.avx512.pmaddw.d.512" if _HAS_AVX512 else "x86.avx2.pmadd.wd"
        return emit_intrinsic_call(builder, name, _INT32_REGISTER, left, right)

    def emit_products(index_in_word: int) -> Any:
        indices = _INT32_REGISTER(list(range(index_in_word, _INT16_REGISTER.count, 2)))
        left_values = builder.sext(builder.shuffle_vector(left, left, indices), _INT32_REGISTER)
        right_values = builder.sext(builder.shuffle_vector(right, right, indices), _INT32_REGISTER)
        return builder.mul(left_values, right_values)

    return builder.add(emit_products(0), emit_products(1))


def _emit_int16_multiply_add(builder: Any, sums: Any, left: Any, right: Any) -> Any:
    """Emit `sums` plus the sum of the two int16 products in each word."""
    return builder.add(sums, _emit_int16_dot_products(builder, left, right))


def _emit_int8_multiply_add(builder: Any, sums: Any, unsigned: Any, signed: Any) -> Any:
    """Emit `sums` plus the sum of the four uint8 × int8 products in each word. This requires HAS_INT8_MULTIPLY."""
    if _HAS_VNNI:
        name = f"x86.avx512.vpdpbusd.{_REGISTER_BITS}"
        return emit_intrinsic_call(builder, name, _INT32_REGISTER, sums, unsigned, signed)
    name = "x86.avx512.pmaddubs.w.512" if _HAS_AVX512 else "x86.avx2.pmadd.ub.sw"
    unsigned = builder.bitcast(unsigned, _INT8_REGISTER)
    signed = builder.bitcast(signed, _INT8_REGISTER)
    pair_sums = emit_intrinsic_call(builder, name, _INT16_REGISTER, unsigned, signed)
    ones = _INT16_REGISTER([1] * _INT16_REGISTER.count)
    return _emit_int16_multiply_add(builder, sums, pair_sums, ones)


@intrinsic
def multiply_tile(typing_context: Any, rows: Any, first_row: Any, columns: Any) -> Any:
    """Multiply TILE_ROW_COUNT rows of one integer matrix by LANE_COUNT columns of another.

    Args:
        typing_context: Supplied by numba.
        rows: The contiguous left operand, shape (row_count, word_count × values_per_word). Its dtype is int16 or,
            if HAS_INT8_MULTIPLY, uint8.
        first_row: The index in `rows` of the tile's first row.
        columns: The contiguous right operand, shape (word_count, LANE_COUNT, values_per_word). Its dtype is int16
            for int16 `rows`, and int8 for uint8 `rows`.

    Returns:
        A tuple of TILE_ROW_COUNT float vectors, one for each row of the product.
    """
    emit_multiply_add = _emit_int16_multiply_add if rows.dtype == types.int16 else _emit_int8_multiply_add

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = context.make_array(rows)(context, builder, arguments[0])
        right = context.make_array(columns)(context, builder, arguments[2])
        index_type = arguments[1].type
        word_count = builder.extract_value(right.shape, 0)
        left_words = builder.bitcast(left.data, ir.IntType(32).as_pointer())
        row_pointers = [
            builder.gep(left_words, [builder.mul(builder.add(arguments[1], index_type(row)), word_count)])
            for row in range(TILE_ROW_COUNT)
        ]
        right_registers = builder.bitcast(right.data, _INT32_REGISTER.as_pointer())
        accumulators = [
            [cgutils.alloca_once_value(builder, _INT32_REGISTER(None)) for _ in range(_REGISTERS_PER_VECTOR)]
            for _ in range(TILE_ROW_COUNT)
        ]

        with cgutils.for_range(builder, word_count) as loop:
            pointer = builder.gep(right_registers, [builder.mul(loop.index, index_type(_REGISTERS_PER_VECTOR))])
            column_registers = [
                builder.load(builder.gep(pointer, [index_type(register)]), align=4)
                for register in range(_REGISTERS_PER_VECTOR)
            ]
            for row_pointer, row_accumulators in zip(row_pointers, accumulators, strict=True):
                word = builder.load(builder.gep(row_pointer, [loop.index]))
                row_register = emit_broadcast(builder, word, _INT32_REGISTER)
                for accumulator, column_register in zip(row_accumulators, column_registers, strict=True):
                    sums = emit_multiply_add(builder, builder.load(accumulator), row_register, column_register)
                    builder.store(sums, accumulator)

        all_lanes = LLVM_INT32_VECTOR(list(range(LANE_COUNT)))
        results = []
        for lower, upper in accumulators:
            row_sums = builder.shuffle_vector(builder.load(lower), builder.load(upper), all_lanes)
            results.append(builder.sitofp(row_sums, FLOAT_VECTOR.llvm_type))
        return context.make_tuple(builder, signature.return_type, results)

    return types.UniTuple(FLOAT_VECTOR, TILE_ROW_COUNT)(rows, types.intp, columns), emit_code


@intrinsic
def store_int16_pairs(typing_context: Any, columns: Any, word_index: Any, first: Any, second: Any) -> Any:
    """Round two float vectors to int16, and interleave them into a right operand of `multiply_tile`.

    Args:
        typing_context: Supplied by numba.
        columns: A contiguous int16 array, shape (word_count, LANE_COUNT, 2).
        word_index: The index along its first axis.
        first: The values for `columns[word_index, :, 0]`.
        second: The values for `columns[word_index, :, 1]`.
    """

    def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        def emit_rounding(vector: Any) -> Any:
            rounded = emit_intrinsic_call(builder, f"rint.v{LANE_COUNT}f32", vector.type, vector)
            return builder.fptosi(rounded, LLVM_INT32_VECTOR)

        first_values = emit_rounding(arguments[2])
        second_values = emit_rounding(arguments[3])
        low_bits = builder.and_(first_values, make_int32_constant(0xFFFF))
        high_bits = builder.shl(second_values, make_int32_constant(16))
        words = builder.or_(low_bits, high_bits)
        builder.store(words, emit_element_pointer(LLVM_INT32_VECTOR, context, builder, signature, arguments), align=4)

    return types.void(columns, types.intp, FLOAT_VECTOR, FLOAT_VECTOR), emit_code
