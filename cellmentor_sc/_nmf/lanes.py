"""A weighted sum of rows that stays in the processor's vector registers.

It is the inner loop of the sparse products and of the NNLS. numba would load and store the sum for each row, so these
few lines are written in LLVM's own terms, which suit any processor. After an edit here, delete the cached kernels:
numba only watches the file that a kernel stands in.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload

# The usual 48 factors in float32. LLVM splits the vectors for a processor whose own are narrower.
_N_VECTORS, _VECTOR_BYTES = 3, 64
LANE_BYTES = _N_VECTORS * _VECTOR_BYTES
_CACHE_LINE = 64


def padded_width(n_columns: int, dtype: np.dtype | type) -> int:
    """Round a number of columns up to whole sets of lanes."""
    n_lanes = LANE_BYTES // np.dtype(dtype).itemsize
    return -(-n_columns // n_lanes) * n_lanes


def aligned_zeros(n_rows: int, n_columns: int, dtype: np.dtype | type) -> np.ndarray:
    """Return zeros, widened to whole sets of lanes. A vector that straddled two cache lines would take two loads."""
    n_bytes = padded_width(n_columns, dtype) * np.dtype(dtype).itemsize
    room = np.zeros(n_rows * n_bytes + _CACHE_LINE, dtype=np.uint8)
    return room[-room.ctypes.data % _CACHE_LINE :][: n_rows * n_bytes].reshape(n_rows, n_bytes).view(dtype)


def padded(table: np.ndarray) -> np.ndarray:
    """Copy a table to the left of aligned zeros."""
    result = aligned_zeros(len(table), table.shape[1], table.dtype)
    result[:, : table.shape[1]] = table
    return result


def add_rows(total: np.ndarray, weights: np.ndarray, rows: np.ndarray, table: np.ndarray, first: int) -> None:
    """Add to one set of lanes, from `first` on. In a kernel, `_in_registers` does it.

    Nothing checks that the lanes are there. Each is summed in an order of `rows` alone, whatever the others hold.
    """
    lanes = slice(first, first + LANE_BYTES // table.itemsize)
    total[lanes] += weights @ table[rows[: len(weights)], lanes]


@overload(add_rows, inline="always", strict=False)
def _compiled(total: Any, weights: Any, rows: Any, table: Any, first: Any) -> Any:
    return lambda total, weights, rows, table, first: _in_registers(total, weights, rows, table, first)


@intrinsic
def _in_registers(_: Any, total: Any, weights: Any, rows: Any, table: Any, first: Any) -> Any:
    if total.layout != "C" or table.layout != "C" or total.dtype != table.dtype:
        return None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        kinds, start = signature.args, arguments[4]
        arrays = [context.make_array(kinds[at])(context, builder, arguments[at]) for at in range(4)]
        size = table.dtype.bitwidth // 8
        vector = ir.VectorType(context.get_value_type(table.dtype), _VECTOR_BYTES // size)
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), vector.count), None)

        def pointer(argument: int, *index: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, kinds[argument], arrays[argument], index)

        def item(argument: int, index: Any, kind: Any) -> Any:
            return context.cast(builder, builder.load(pointer(argument, index)), kinds[argument].dtype, kind)

        def vectors(argument: int, *row: Any) -> list[Any]:
            origin = builder.bitcast(pointer(argument, *row, start), vector.as_pointer())
            return [cgutils.gep(builder, origin, at) for at in range(_N_VECTORS)]

        def add(sums: list[Any], index: Any) -> None:
            weight = builder.insert_element(vector(None), item(1, index, table.dtype), ir.IntType(32)(0))
            weight = builder.shuffle_vector(weight, weight, zeros)
            for own, place in zip(sums, vectors(3, item(2, index, types.intp)), strict=True):
                term = builder.fmul(weight, builder.load(place, align=size), flags=["contract"])
                builder.store(builder.fadd(builder.load(own), term, flags=["contract"]), own)

        # Two sets of sums take the rows by turns, so that the multipliers need not wait for the last sum.
        even = [cgutils.alloca_once_value(builder, builder.load(place, align=size)) for place in vectors(0)]
        odd, n_rows = [cgutils.alloca_once_value(builder, vector(None)) for _ in even], arrays[1].nitems
        with cgutils.for_range_slice(builder, n_rows.type(1), n_rows, n_rows.type(2)) as (index, _):
            add(even, builder.sub(index, index.type(1)))
            add(odd, index)
        with builder.if_then(builder.trunc(n_rows, ir.IntType(1))):
            add(even, builder.sub(n_rows, n_rows.type(1)))
        for own, other, place in zip(even, odd, vectors(0), strict=True):
            builder.store(builder.fadd(builder.load(own), builder.load(other)), place, align=size)

    return types.void(total, weights, rows, table, types.intp), generate
