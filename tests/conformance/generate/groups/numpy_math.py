"""The wider elementwise mathematics of jax.numpy: inverse and hyperbolic functions, float anatomy, bits, and aliases."""

from math import inf, nan

from oracle import case, f32, fixed, i32, mask, uniform

VALUES = "jit vmap"


def positive(*shape):
    return f32(*shape, lo=0.3, hi=3)


def unit(*shape):
    return f32(*shape, lo=-0.9, hi=0.9)


def ints(values):
    return fixed(values, "int32")


special = fixed([nan, inf, -inf, 0, -1.5])

# One argument. Names on one row are checked together.
for names, x in [
    ("arcsin asin", unit(6)),
    ("arccos acos", unit(6)),
    ("arctan atan", f32(6, lo=-9, hi=9)),
    ("arcsinh asinh", f32(6, lo=-9, hi=9)),
    ("arccosh acosh", f32(6, lo=1.2, hi=9)),
    ("arctanh atanh", unit(6)),
    ("sinh", f32(2, 3)),
    ("cosh", f32(2, 3)),
    ("exp2", f32(6, lo=-5, hi=5)),
    ("cbrt", fixed([-27, -0.3, 0.5, 8, 100])),
    ("sinc", fixed([-2.5, -0.4, 0, 0.3, 1])),
    ("i0", f32(6, lo=-9, hi=9)),
    ("absolute fabs", f32(6)),
    ("positive", f32(3)),
    ("deg2rad radians", f32(4, lo=-360, hi=360)),
    ("rad2deg degrees", f32(4)),
    ("trunc rint around", fixed([-2.5, -1.7, -0.2, 0.5, 1.5, 2.9])),
    ("modf", f32(6, lo=-5, hi=5)),
]:
    case(f"lambda x: ({', '.join(f'np.{name}(x)' for name in names.split())})", x)

# Two arguments.
for names, x, y in [
    ("hypot", f32(2, 3), positive(3)),
    ("atan2", positive(2, 3), f32(3)),
    ("logaddexp", f32(2, 3), f32(3)),
    ("logaddexp2", f32(2, 3), f32(2, 1)),
    ("copysign", f32(2, 3), f32(3)),
    ("float_power pow", positive(4), f32(4)),
    ("true_divide", i32(4), positive(4)),
    ("fmod", f32(6, lo=-9, hi=9), positive(6)),
    ("divmod", f32(6, lo=-9, hi=9), positive(6)),
    ("divmod", i32(6), ints([2, -2, 3, -3, 5, 1])),
    ("fmax fmin", f32(2, 3), f32(3)),
    ("heaviside", fixed([-1.5, 0, 2]), f32(3)),
    ("gcd lcm", i32(8, lo=-60, hi=60), i32(8, lo=-60, hi=60)),
    ("power", i32(6), i32(6, lo=0, hi=8)),
    ("bitwise_and bitwise_or bitwise_xor", i32(2, 3), i32(3)),
    ("left_shift right_shift bitwise_left_shift bitwise_right_shift", i32(6, lo=-999, hi=999), i32(6, lo=0, hi=12)),
    ("less less_equal greater greater_equal equal not_equal", fixed([-1, 0, 1.5, 2]), ints([-1, 1, 1, 2])),
    ("logical_and logical_or logical_xor", fixed([0, 0.5, -2, 0]), ints([0, 0, 3, -1])),
]:
    case(f"lambda x, y: ({', '.join(f'np.{name}(x, y)' for name in names.split())})", x, y)

# Rounding to decimals, and the parts of a float.
case("lambda x: (np.round(x, 2), np.around(x, decimals=-1), x.round(1))", fixed([3.14159, -27.182, 0.4142, 161.803]))
case("lambda x: np.frexp(x)", fixed([-6, 0, 0.1, 1, 1e10]), modes=VALUES)
case("lambda x, i: np.ldexp(x, i)", f32(5), i32(5), atol=0)
case("lambda x, y: np.nextafter(x, y) - x", fixed([1, 1, -2, 1e10]), fixed([2, 0, -2, inf]), modes=VALUES, atol=0)
case("lambda x: np.spacing(x)", fixed([1, -3, 1000, 1e-3]), modes=VALUES, atol=0)
case("lambda x: np.signbit(x)", fixed([-1, -0.0, 0, 2, -inf]))
case("lambda x: x * np.array([np.pi, np.e, np.euler_gamma])", f32(3), rtol=1e-6)

# Special values.
case("lambda x: (np.isposinf(x), np.isneginf(x))", special)
case("lambda x: np.nan_to_num(x)", special, atol=0, modes=VALUES)
case("lambda x: np.nan_to_num(x, nan=0.5, posinf=9, neginf=-9)", special)
case("lambda x: (np.fmax(x, 1), np.fmin(1, x), np.fmax(x, np.nan))", special, modes=VALUES)
case(
    "lambda x, y: np.logaddexp(x, y)",
    fixed([1000, -1000, -inf, -inf, inf]),
    fixed([1000, -1001, 2, -inf, 1]),
    modes=VALUES,
    atol=0,
)
case("lambda x, y: np.hypot(x, y)", fixed([3e30, 3e-30, 0, inf]), fixed([4e30, 4e-30, 0, 1]), modes=VALUES, atol=0)
case(
    "lambda x: (np.sinh(x), np.arcsinh(x), np.arctanh(x), np.arcsin(x))",
    fixed([1e-10, -1e-5, 2e-3]),
    modes=VALUES,
    atol=0,
)
case("lambda x: (np.arcsin(x), np.arccosh(x), np.arctanh(x))", fixed([-2, -1, 1, 3]), modes=VALUES)
case("lambda x: (np.isclose(x, x), np.isclose(x, x, equal_nan=True), np.isclose(x, -1.4, rtol=0.1, atol=0))", special)
case(
    "lambda x, y: (np.array_equal(x, x), np.array_equal(x, y), np.array_equiv(x, y))",
    fixed([1, 2]),
    fixed([[1, 2], [1, 2]]),
)

# Bits.
case("lambda i: (np.invert(i), np.bitwise_not(i), np.bitwise_invert(i))", i32(4))
case("lambda u, i: (np.bitwise_count(u), np.bitwise_count(i))", uniform(5, lo=0, hi=1 << 32, dtype="uint32"), i32(5))
case("lambda c: (np.packbits(c), np.packbits(c, axis=1, bitorder='little'))", mask(2, 11))
case(
    "lambda u: (np.unpackbits(u), np.unpackbits(u, axis=0, count=11, bitorder='little'))",
    uniform(2, 2, lo=0, hi=256, dtype="uint8"),
)

# Choosing between values.
case("lambda x: np.select([x < -1, x < 0, x < 1], [-x, x * x, np.sin(x)], default=0.5)", f32(9))
case("lambda i, x, y: np.choose(i, [x, y, x * y], mode='clip')", i32(6, lo=-1, hi=5), f32(6), f32(6))
case("lambda i, x: np.choose(i, x)", i32(4, lo=0, hi=3), f32(3, 4), modes="")
case("lambda x: np.piecewise(x, [x < -1, x > 1], [lambda v: v * v, 2.5, lambda v: -v])", f32(9))
