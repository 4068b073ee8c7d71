"""Vectors of four float32 values, for searches that update one HMM at a time.

The arithmetic operators, `store`, `maximum`, `minimum`, `select_greater`, `reduce_max` and `compare_ge_mask` of
`phonolid.kernels.simd` also accept these vectors.
"""

from typing import Any

from llvmlite import ir
from numba.extending import intrinsic

from phonolid.kernels.simd import FloatVectorType, make_broadcast_intrinsic, make_load_intrinsic

FLOAT4 = FloatVectorType(4)

load_float4 = make_load_intrinsic(FLOAT4)
broadcast_float4 = make_broadcast_intrinsic(FLOAT4)


def _make_shuffle_intrinsic(*source_lanes: int) -> Any:
    """Return an intrinsic whose result has lane `source_lanes[i]` of its argument in lane i."""

    @intrinsic
    def shuffle_lanes(typing_context: Any, vector: Any) -> Any:
        def emit_code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            indices = ir.VectorType(ir.IntType(32), FLOAT4.lane_count)(source_lanes)
            return builder.shuffle_vector(arguments[0], arguments[0], indices)

        return FLOAT4(FLOAT4), emit_code

    return shuffle_lanes


rotate_right = _make_shuffle_intrinsic(3, 0, 1, 2)  # Lane i receives lane i - 1.
rotate_left = _make_shuffle_intrinsic(1, 2, 3, 0)  # Lane i receives lane i + 1.
