"""Elementwise, cumulative and reducing operations of jax.lax beyond the basic ones."""

import math

from oracle import case, f32, fixed, i32, uniform

for names, lo, hi in [
    ("acos asin atanh", -0.9, 0.9),
    ("atan asinh sinh cosh", -3, 3),
    ("tan exp2 expm1 logistic square", -1.3, 1.3),
    ("acosh log1p cbrt reciprocal", 1.2, 9),
    ("erf erfc", -3, 3),
    ("erf_inv", -0.98, 0.98),
    ("lgamma", 0.1, 12),
    ("digamma", 0.2, 12),
    ("bessel_i0e bessel_i1e", -10, 10),
]:
    calls = ", ".join(f"lax.{name}(x)" for name in names.split())
    case(f"lambda x: [{calls}]", f32(8, lo=lo, hi=hi))
case(
    "lambda x: (lax.erf(x), lax.erf_inv(x), lax.lgamma(x), lax.digamma(x))",
    uniform(6, lo=0.1, hi=0.9, dtype="float64"),
    x64=True,
    rtol=1e-9,
)
case("lambda x: lax.erf_inv(x)", fixed([-1, 0, 1, 1.5]), modes="jit")
case("lambda y, x: lax.atan2(y, x)", f32(10), f32(10))
case("lambda a, x: (lax.igamma(a, x), lax.igammac(a, x))", f32(6, lo=0.5, hi=6), f32(6, lo=0.2, hi=8), rtol=1e-3)
case("lambda x: lax.is_finite(x)", fixed([1, math.inf, -math.inf, math.nan, 3e38]))
case("lambda x, y: lax.nextafter(x, y) - x", fixed([1, 1, -2, 5]), fixed([2, 0, 0, 5]), modes="jit vmap", atol=0)
case("lambda x: lax.reduce_precision(x, 8, 7)", f32(6), modes="jit vmap", rtol=1e-7, atol=0)
case(
    "lambda x, y: (lax.real(lax.complex(x, y)), lax.imag(lax.conj(lax.complex(x, y))), lax.abs(lax.complex(x, y)))",
    f32(4),
    f32(4),
)

for dtype, values in [
    ("int32", [0, 1, -1, 255, 1 << 30, -(1 << 31)]),
    ("uint8", [0, 1, 37, 128, 255]),
    ("int16", [0, 1, -1, 300, -32768]),
]:
    case("lambda x: (lax.clz(x), lax.population_count(x))", fixed(values, dtype))
case("lambda x: lax.bitcast_convert_type(x, np.uint8)", fixed([1, -2.5]))
case("lambda x: lax.bitcast_convert_type(x, np.float16)", fixed([0x3C00, 0xC100, 0x7BFF], "uint16"), rtol=1e-7, atol=0)

for name in "cumsum cumprod cummax cummin cumlogsumexp".split():
    case(f"lambda x: (lax.{name}(x), lax.{name}(x, axis=1, reverse=True))", f32(3, 5))
case("lambda x: lax.cumprod(x)", fixed([2, 0, 3, -1, 0, 4]))
case("lambda x: (lax.cumsum(x, axis=1), lax.cummax(x, axis=1))", i32(3, 1500))

case(
    "lambda x: (lax.reduce_sum(x, (0, 2)), lax.reduce_prod(x, (1,)), lax.reduce_max(x, (2,)), lax.reduce_min(x, (0, 1)))",
    f32(2, 3, 4),
)
case("lambda x: (lax.reduce_and(x, (0,)), lax.reduce_or(x, (1,)), lax.reduce_xor(x, (0, 1)))", i32(3, 4, lo=0, hi=256))
case("lambda x: (lax.reduce(x, 0.0, lax.add, (0,)), lax.reduce(x, -np.inf, lax.max, (1,)))", f32(3, 4))
case("lambda x: (lax.argmax(x, 1, np.int32), lax.argmin(x, 0, np.int32))", f32(3, 4))
case("lambda x, y: (lax.batch_matmul(x, y), lax.dot(x[0], y[1]))", f32(2, 3, 4), f32(2, 4, 2))
