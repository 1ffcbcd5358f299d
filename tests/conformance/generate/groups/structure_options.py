"""The options and edge cases of the lax functions that move, reduce, index and sort elements."""

import math

from oracle import case, drawn, f32, fixed, i32, mask, throws, uniform


def c64(*shape):
    return uniform(*shape, dtype="complex64")


# Shapes and padding.
case("lambda x: (lax.broadcast_in_dim(x, (3, 4, 2), (2, 0)), lax.tile(x, (2, 1)))", f32(2, 3), modes="jit")
case(
    "lambda x, y: (lax.stack([x, y], axis=1), lax.unstack(x, axis=1), lax.full_like(x, 2, shape=(1,)))",
    f32(2, 2),
    f32(2, 2),
)
case("lambda x, v: (lax.pad(x, v, ((1, 1, 3), (0, 0, 0))), lax.slice(x, (0, 1), (0, 2), (2, 2)))", f32(0, 2), f32())
case("lambda x, v: lax.pad(x, v, ((-3, -2, 2), (4, -4, 1)))", f32(4, 2), f32())
case("lambda x: (lax.slice_in_dim(x, -3, None), lax.index_in_dim(x, -1, 1))", f32(4, 2))
case(
    "lambda x, i: (lax.dynamic_slice(x, i, (2, 1)), lax.dynamic_slice(x, i, (1, 1), allow_negative_indices=False))",
    f32(4, 5),
    i32(2, lo=-4, hi=0),
)
case("lambda x, i: lax.dynamic_slice(x, (i,), (2,))", f32(5), fixed(4294967295, "uint32"), modes="jit")

# Reductions and running totals.
case(
    "lambda x: (lax.reduce_prod(x, (1,)), hessian(lambda y: lax.reduce_prod(y, (0,)))(x[1]))",
    fixed([[2, 0, 3], [0, 5, 0]]),
)
case(
    "lambda z: (lax.reduce_prod(z, (0,)), lax.reduce_max(z, (1,)), lax.cumsum(z), lax.cumprod(z, 1, True))",
    c64(3, 5),
    modes="jit",
)
case(
    "lambda x: (lax.argmax(x, 1, np.uint8), lax.argmin(x, 1, np.int32))",
    fixed([[1, math.nan, math.nan], [2, 2, 0], [-math.inf] * 3]),
)
case(
    "lambda x, y: (lax.reduce_max(x, (0,)), lax.reduce_min(x, (0,)), lax.reduce_and(y, (0,)))",
    uniform(0, 2, dtype="int8"),
    mask(0),
)
case("lambda x: (lax.cummax(x), lax.cummin(x, reverse=True))", fixed([1, 1, 0, 1, 2, 2, 0]))
case("lambda x: lax.cumlogsumexp(x)", fixed([-math.inf, -math.inf, 1, 200, math.inf, 3]), modes="jit")
case("lambda x: (lax.cumsum(x, 1, True), lax.cummin(x, 1))", i32(2, 1301, 9, lo=-999, hi=999), modes="jit")
case(
    "lambda x, u: (lax.cumsum(x), lax.cumsum(u, reverse=True))",
    f32(300001, lo=0, hi=1),
    uniform(1500, lo=0, hi=256, dtype="uint8"),
    modes="jit",
)
case(
    "lambda x: (lax.reduce(x, 1.5, lax.add, (0,)), lax.reduce(x, 0.0, lambda a, b: a + b + a * b, (1,)))",
    f32(2, 5),
    modes="jit vmap",
)
case(
    "lambda x, i: lax.reduce((x, i), (-np.inf, 0), lambda a, b: (np.maximum(item(a, 0), item(b, 0)), np.where(item(a, 0) > item(b, 0), item(a, 1), item(b, 1))), (1,))",
    f32(2, 7),
    i32(2, 7),
    modes="jit vmap",
)

# Products.
case("lambda x, y: lax.dot_general(x, y, (((3, 0), (0, 2)), ((2,), (3,))))", f32(2, 3, 2, 4), f32(4, 3, 2, 2))
case(
    "lambda x, y: vmap(lambda b: (lax.dot(x, b), lax.dot(x, b[:, 0], precision='highest')))(y)", f32(2, 3), f32(4, 3, 2)
)
case(
    "lambda x, y: (lax.dot(x, y), lax.dot(x, y, preferred_element_type=np.int32))",
    *[uniform(3, 3, lo=-128, hi=128, dtype="int8")] * 2,
)
case("lambda x, y, z: (lax.dot(x, y), lax.dot(z, z))", f32(2, 0), f32(0, 3), c64(2, 2))

# Gathers and scatters: windows that overlap, fall outside, or have batching axes.
WINDOWS = "lax.GatherDimensionNumbers(offset_dims=(0, 2), collapsed_slice_dims=(1,), start_index_map=(2, 1))"
BATCHED = "lax.GatherDimensionNumbers((2,), (), (0,), (1,), (1,))"
INTO_WINDOWS = "lax.ScatterDimensionNumbers((1,), (), (0,))"
INTO_BATCH = "lax.ScatterDimensionNumbers((), (1,), (1,), (0,), (1,))"
case(
    f"lambda x, i: (lax.gather(x, i, {WINDOWS}, (2, 1, 2), mode='clip'), lax.gather(x, i, {WINDOWS}, (1, 1, 3), mode='fill', fill_value=7))",
    f32(3, 3, 4),
    i32(5, 2, lo=-1, hi=4),
)
case(f"lambda x, i: lax.gather(x, i, {BATCHED}, (2, 1))", f32(5, 3), i32(2, 3, 1, lo=0, hi=4))
case(
    f"lambda x, i: lax.gather(x, i, {BATCHED}, (2, 1), mode='fill')",
    uniform(3, 2, dtype="int16"),
    i32(4, 2, 1, lo=-1, hi=4),
)
case(
    f"lambda x, i, u: (lax.scatter_sub(x, i, u, {INTO_WINDOWS}), lax.scatter_add(x, i, u, {INTO_WINDOWS}, mode='clip'))",
    f32(6),
    i32(7, 1, lo=-1, hi=6),
    f32(7, 3),
)
case(
    f"lambda x, i, u: lax.scatter_min(x, i, u, {INTO_BATCH})",
    fixed([[1, 2], [3, 0]]),
    i32(4, 2, 1, lo=0, hi=3),
    fixed([[1, 0]] * 4),
)
case(
    f"lambda x, i, u: lax.scatter_mul(x, i, u, {INTO_WINDOWS}, unique_indices=True)",
    f32(7),
    drawn(lambda r: 2 * r.permutation(4)[:3, None], "int32"),
    f32(3, 2),
)
case(
    f"lambda x, i, u: grad(lambda v: np.sum(x * lax.scatter(x, i, v, {INTO_WINDOWS})))(u)",
    f32(5),
    i32(4, 1, lo=0, hi=4),
    f32(4, 2),
    modes="jit vmap",
)
case(
    f"lambda x, i, u: (lax.scatter_mul(x, i, u, {INTO_WINDOWS}), lax.scatter_add(x, i, u, {INTO_WINDOWS}), lax.scatter_max(x, i, u, {INTO_WINDOWS}))",
    c64(4),
    i32(3, 1, lo=0, hi=3),
    c64(3, 2),
    modes="jit",
)
case(
    f"lambda x, i: lax.scatter_apply(x, i, np.sin, {INTO_WINDOWS}, update_shape=(4, 2))",
    f32(5),
    i32(4, 1, lo=0, hi=5),
    modes="jit vmap",
)
case("lambda x, i, j: lax.index_take(x, (i, j), (0, 2))", f32(3, 2, 4), i32(5), i32(5))
throws(f"lambda x, i, u: lax.scatter(x, i, u, {INTO_WINDOWS})", f32(5), i32(4, 1), f32(3, 2), mentions="3.*4")
throws(f"lambda x, i: lax.gather(x, i, {WINDOWS}, (2, 1, 7))", f32(3, 3, 4), i32(5, 2), mentions="7")

# Sorting: every kind of key, long rows, and any axis.
case(
    "lambda x: (1 / lax.sort(x), lax.sort_key_val(x, np.arange(6)))",
    fixed([0.0, -0.0, math.nan, 0.0, -1, -math.nan]),
    modes="jit",
)
case(
    "lambda z, b, h: (lax.sort(lax.complex(np.round(z.real), z.imag)), lax.sort(b), lax.sort(h))",
    c64(9),
    mask(7),
    uniform(9, dtype="float16"),
    modes="jit",
)
case(
    "lambda x, i: (lax.sort(x, 0), lax.sort((i, x), 0, True, 2))",
    uniform(300, 2, dtype="float64"),
    uniform(300, 2, lo=-3, hi=3, dtype="int64"),
    x64=True,
    modes="jit",
)
case("lambda x: lax.sort(x, 1)", uniform(2, 101, 3, lo=0, hi=1 << 32, dtype="uint32"), modes="jit")
case("lambda x: lax.sort_key_val(x, np.arange(70001))", f32(70001), modes="", cpu_only=True)
case("lambda x: (lax.top_k(x, 2, axis=0), lax.top_k(x, 0), lax.approx_min_k(x, 2))", f32(4, 3))
