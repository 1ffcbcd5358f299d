"""Sorting, slicing, gathering and reshaping with jax.lax."""

import math

from oracle import case, drawn, f32, fixed, i32, throws

case("lambda x: (lax.sort(x), lax.sort(x, dimension=0))", f32(3, 5))
case("lambda x: lax.sort(x)", fixed([2, math.nan, -math.inf, 0, math.inf, -1]), modes="jit vmap")
case("lambda a, b, x: lax.sort((a, b, x), num_keys=2)", i32(12, lo=0, hi=3), i32(12, lo=0, hi=3), f32(12))
case("lambda k, v: lax.sort_key_val(k, v)", f32(2, 6), f32(2, 6))
case("lambda k: lax.sort_key_val(k, lax.iota(np.int32, 1500))", i32(1500, lo=0, hi=20))  # The sort is stable.
case("lambda x: lax.top_k(x, 3)", f32(2, 7))
case("lambda x: lax.top_k(x, 4)", fixed([3, 9, 3, 9, 1, 3], "int32"))  # Of equal values, the lower index comes first.
case("lambda x: lax.top_k(x, 10)", f32(3, 1000))
throws("lambda x: lax.top_k(x, 5)", f32(3), mentions="5")

case("lambda x: (lax.slice_in_dim(x, 1, 6, stride=2, axis=1), lax.index_in_dim(x, 1, keepdims=False))", f32(3, 6))
case("lambda x, i: lax.dynamic_slice_in_dim(x, i, 2, axis=1)", f32(2, 6), i32(lo=0, hi=5))
case(
    "lambda x, i: (lax.dynamic_index_in_dim(x, i), lax.dynamic_index_in_dim(x, i, axis=1, keepdims=False))",
    f32(4, 4),
    i32(lo=0, hi=4),
)
case("lambda x, u, i: lax.dynamic_update_slice_in_dim(x, u, i, 1)", f32(2, 6), f32(2, 2), i32(lo=0, hi=5))
case("lambda x, u, i: lax.dynamic_update_index_in_dim(x, u, i, 0)", f32(4, 3), f32(3), i32(lo=0, hi=4))

ROWS = "lax.GatherDimensionNumbers(offset_dims=(1,), collapsed_slice_dims=(0,), start_index_map=(0,))"
WINDOWS = "lax.GatherDimensionNumbers(offset_dims=(1, 2), collapsed_slice_dims=(), start_index_map=(0, 1))"
INTO_ROWS = (
    "lax.ScatterDimensionNumbers(update_window_dims=(1,), inserted_window_dims=(0,), scatter_dims_to_operand_dims=(0,))"
)
case(f"lambda x, i: lax.gather(x, i, {ROWS}, (1, 3))", f32(5, 3), i32(4, 1, lo=0, hi=5))
case(f"lambda x, i: lax.gather(x, i, {WINDOWS}, (2, 2))", f32(4, 5), i32(3, 2, lo=0, hi=3))
case(
    f"lambda x, i, u: lax.scatter(x, i, u, {INTO_ROWS})",
    f32(5, 2),
    drawn(lambda r: r.permutation(5)[:3, None], "int32"),
    f32(3, 2),
)
for name in ["scatter_add", "scatter_max"]:
    case(f"lambda x, i, u: lax.{name}(x, i, u, {INTO_ROWS})", f32(3, 2), i32(5, 1, lo=0, hi=3), f32(5, 2))

case("lambda i, x, y, z: lax.select_n(i, x, y, z)", i32(7, lo=0, hi=3), f32(7), f32(7), f32(7))
case(
    "lambda x: (lax.broadcast(x, (2,)), lax.expand_dims(x, (0, 3)), lax.squeeze(x, (1,)), lax.broadcast_to_rank(x, 4))",
    f32(3, 1),
)
case("lambda x: (lax.collapse(x, 1, 3), lax.reshape(x, (4, 6), dimensions=(2, 0, 1)))", f32(2, 3, 4))
case("lambda x: lax.split(x, (1, 3, 2), axis=1)", f32(2, 6))
case("lambda x: (lax.full((2, 3), 1.5), lax.full((2,), 7, dtype=np.int16), lax.full_like(x, 2.5))", f32(3))
