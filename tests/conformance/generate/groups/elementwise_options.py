"""Elementwise functions at their edges: special values, every dtype, broadcasting, ties, and complex arguments."""

from math import inf, nan

from oracle import case, f32, fixed, i32, mask, throws, uniform

VALUES = "jit"
special = fixed([nan, inf, -inf, 0, -0.0, 1, -1, -1.5, 0.5])


def calls(prefix, names, arguments):
    return f"lambda {arguments}: [{', '.join(f'{prefix}.{name}({arguments})' for name in names.split())}]"


def grid(prefix, names):
    """Each function on every pair of elements of its one argument."""
    return f"lambda x: [{', '.join(f'{prefix}.{name}(x[:, None], x[None])' for name in names.split())}]"


def c64(*shape, size=2):
    return uniform(*shape, lo=-size, hi=size, dtype="complex64")


# Special values.
for names in [
    "exp exp2 expm1 log log1p logistic rsqrt cbrt sign round",
    "sin cos tan asin acos atan sinh cosh tanh asinh acosh atanh",
    "erf erfc erf_inv lgamma digamma bessel_i0e bessel_i1e",
]:
    case(calls("lax", names, "x"), special, modes=VALUES)
case(
    "lambda x: [1 / f(x) for f in (np.sin, np.tan, np.tanh, np.expm1, np.log1p, np.arcsin, np.sinh, np.cbrt)]",
    fixed([0, -0.0]),
    modes=VALUES,
    js="(x) => [np.sin, np.tan, np.tanh, np.expm1, np.log1p, np.arcsin, np.sinh, np.cbrt].map((f) => np.divide(1, f(x)))",
)
case(grid("lax", "pow atan2 rem max"), special, modes=VALUES)
case(grid("np", "hypot logaddexp logaddexp2 copysign heaviside fmax fmin"), special, modes=VALUES)
case(
    "lambda x: lax.bitcast_convert_type(lax.nextafter(x[:, None], x[None]), np.int32)",
    fixed([inf, -inf, 0, -0.0, 1, -1]),
    modes=VALUES,
)
case(calls("np", "frexp modf spacing signbit angle sinc rint trunc isreal iscomplex", "x"), special, modes=VALUES)
case(
    "lambda x: (np.sin(x), np.cos(x), np.tan(x))",
    fixed([6399, 6401, -1e6, 1e10, 1e20, -3.4e38]),
    rtol=1e-6,
    atol=0,
    modes=VALUES,
)
case(
    "lambda x, y: lax.rem(x, y)",
    fixed([1e10, -3e38, 16777215, 1, 5, 0.3]),
    fixed([3, 0.7, 2.5, 1e-20, 1e30, 0.1]),
    rtol=1e-7,
    atol=0,
    modes=VALUES,
)
case(
    "lambda x: (lax.round(x), lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN))",
    fixed([-2.5, 0.49999997, 0.5, 8388609]),
    rtol=1e-8,
    atol=0,
    modes=VALUES,
    js="(x) => [lax.round(x), lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)]",
)
case(
    "lambda x: (lax.reduce_precision(x, 5, 10), lax.reduce_precision(x, 4, 0), lax.reduce_precision(x, 9, 30))",
    fixed([nan, -inf, 65519, 65520, 1e-5, -6.2e-5, 1.00048828125, 1.5, 3]),
    rtol=1e-8,
    atol=0,
    modes=VALUES,
)

# Integers of every width.
for dtype, low, high in [
    ("int8", -128, 127),
    ("uint16", 0, 65535),
    ("int32", -(2**31), 2**31 - 1),
    ("uint32", 0, 2**32 - 1),
]:
    values = fixed([low, high, 0, 1, 7, 8, 16, 32, -1 if low else 33], dtype)
    case(grid("lax", "div rem shift_left shift_right_logical shift_right_arithmetic mulhi"), values, modes=VALUES)
    case(calls("lax", "sign neg clz population_count bitwise_not square", "x"), values, modes=VALUES)
case(grid("lax", "div rem shift_right_arithmetic"), fixed([-(2**40), -1, 0, 5, 64], "int64"), x64=True, modes=VALUES)
case(grid("np", "gcd lcm"), fixed([0, -12, 18, 1836311903, 1134903170], "int32"))
case(grid("np", "gcd lcm divmod"), fixed([1, 12, 200, 255], "uint8"), modes=VALUES)
case(
    calls("np", "positive fabs rint trunc modf frexp signbit angle nan_to_num isposinf bitwise_count deg2rad", "x"),
    mask(4),
    modes=VALUES,
)
case(
    calls("np", "fabs rint trunc frexp signbit bitwise_count exp2", "x"), fixed([-128, -3, 0, 5], "int8"), modes=VALUES
)

# Reinterpreting across widths.
case(
    "lambda x: (lax.bitcast_convert_type(x, np.int32), lax.bitcast_convert_type(x.reshape(3, 2, 2), np.uint16))",
    uniform(3, 4, lo=-128, hi=128, dtype="int8"),
)
case("lambda x: (lax.bitcast_convert_type(x, np.int16), lax.bitcast_convert_type(x, np.int8))", f32(2, 3))
for dtype in ("float16", "bfloat16"):
    half = uniform(3, 2, dtype=dtype)
    case(
        "lambda x: (lax.bitcast_convert_type(x, np.uint32), np.nextafter(x, 9) - x, np.spacing(x), np.frexp(x), np.signbit(x))",
        half,
        atol=0,
        modes=VALUES,
    )
    case("lambda x: np.nan_to_num(x)", fixed([nan, inf, -inf], dtype), modes=VALUES)
case(
    "lambda x: lax.bitcast_convert_type(lax.bitcast_convert_type(x, np.uint16), np.float64)",
    uniform(3, dtype="float64"),
    x64=True,
    modes=VALUES,
)

# Derivatives through broadcasting, at ties and at zero.
case(calls("lax", "add sub mul div max min atan2 pow rem", "x, y"), f32(3, 1, lo=0.5), f32(1, 4, lo=0.5))
case(calls("lax", "add sub mul max", "x, y"), f32(), f32(2, 1, 3))
case("lambda x, y: (lax.add(x, lax.stop_gradient(y)), lax.sub(lax.stop_gradient(y), x))", f32(1, 3), f32(2, 3))
case(grid("np", "maximum minimum hypot fmax copysign logaddexp"), fixed([-1, 0, 2]))
case(
    "lambda x: lax.clamp(x[:, None, None] + np.zeros((3, 3, 3)), x[None, :, None] + np.zeros((3, 3, 3)), x[None, None] + np.zeros((3, 3, 3)))",
    fixed([-1, 0, 2]),
)
case("lambda x, y: lax.pow(x, y)", fixed([0, 0, 0, 2]), fixed([1, 2, 3.5, 0]))
case("lambda x, n: lax.pow(x, n)", fixed([0, 0, -2, -1.5, -1]), fixed([0, 1, 3, -2, 5], "int32"))
case("lambda i, x, y: lax.select_n(i, x, y, x * y)", i32(2, 3, lo=0, hi=3), f32(2, 3), f32(2, 3))
case(
    "lambda x: (np.abs(x), np.i0(x), lax.bessel_i1e(x), np.frexp(x), np.ldexp(x + 1, 3), np.modf(x))",
    fixed([-3.5, 0, 9]),
)
case(
    "lambda x: (grad(grad(np.sinc))(x), grad(grad(lax.lgamma))(x + 2), grad(grad(lax.erf))(x))", fixed(0), modes=VALUES
)
case("lambda x: lax.stop_gradient({'a': x, 'b': x * x})['b'] * x", f32(3))
case(
    "lambda x, i: np.ldexp(x, i)",
    fixed([1e-30, 1e30, 1, 1, 0]),
    fixed([200, -200, 128, -999, 999], "int32"),
    atol=0,
    modes=VALUES,
)

# Complex arguments, with derivatives through their parts.
for names in [
    "sqrt rsqrt exp exp2 expm1 log log1p logistic",
    "sin cos tan sinh cosh tanh",
    "asin acos atan asinh atanh",
]:
    values = ", ".join(f"lax.{name}(z)" for name in names.split())
    case(
        f"def f(x, y):\n    z = lax.complex(x, y)\n    w = np.stack([{values}])\n    return np.real(w), np.imag(w)",
        f32(8),
        f32(8),
        modes="jit vjp",
    )
case(
    calls("np", "sqrt log arcsin arccos arctan arcsinh arccosh arctanh", "z"),
    fixed([0.5, -0.5, 2, -2, 0.5j, 2j, -3 - 1j, 1e20 + 1e20j], "complex64"),
    modes=VALUES,
)
case(
    calls("np", "expm1 log1p tanh arcsin arctanh sqrt", "z"),
    fixed([1e-6 + 2e-6j, -3e-4 - 1e-4j], "complex64"),
    atol=0,
    modes=VALUES,
)
case(calls("np", "divide power logaddexp logaddexp2 maximum fmin arctan2", "z, w"), c64(4), c64(4), modes="vmap")
case(
    "lambda z, w: (z / w, np.abs(z), np.sqrt(z))",
    fixed([3e30 + 4e30j, 3e-30j, 1], "complex64"),
    fixed([1e30 - 2e30j, 1e-30 + 1e-30j, 1j], "complex64"),
    atol=0,
    modes=VALUES,
)
case(
    "lambda z: (z ** z, z ** 2.5, np.sign(z), np.rint(z), np.sinc(z), np.nan_to_num(z))",
    fixed([0, 1, 1.5 - 0.5j], "complex64"),
    modes=VALUES,
)
case(
    "lambda x, y: grad(lambda z: np.abs(np.conj(z) * z ** -2 + np.imag(z)))(lax.complex(x, y))",
    f32(lo=1),
    f32(),
    modes="jit vmap",
)
case(
    calls("lax", "sqrt exp log tanh asin acosh atanh", "z"),
    uniform(4, dtype="complex128"),
    x64=True,
    rtol=1e-12,
    modes=VALUES,
)

throws("lambda x, y: lax.add(x, y)", f32(2, 3), f32(3), mentions="rank")
throws("lambda x, y: lax.add(x, y)", f32(2, 3), f32(2, 2), mentions="2,3.*2,2")
throws("lambda i: lax.integer_pow(i, -1)", i32(2), mentions="negative")
throws("lambda x: lax.bitcast_convert_type(x, np.float32)", uniform(3, lo=0, hi=9, dtype="uint8"), mentions="size 4")
throws("lambda c, x: lax.select_n(c, x, x, x)", mask(2), f32(2), mentions="3 cases")
throws("lambda x: np.gcd(x, x)", f32(2), mentions="float32")
throws("lambda x: np.ldexp(x, x)", f32(2), mentions="float32")
throws("lambda z: np.hypot(z, z)", c64(2), mentions="complex64")
throws("lambda x: grad(lambda v: lax.nextafter(v, 9.0))(x)", f32(), mentions="nextafter")
