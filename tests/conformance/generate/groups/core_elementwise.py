"""Everyday elementwise functions: arithmetic, comparisons, transcendentals, selection, casts and promotion."""

from oracle import case, f32, fixed, i32, mask, uniform


def positive(*shape):
    return f32(*shape, lo=0.3, hi=3)


def u8(*shape):
    return uniform(*shape, lo=0, hi=256, dtype="uint8")


def u32(*shape):
    return uniform(*shape, lo=0, hi=1 << 32, dtype="uint32")


def f64(*shape):
    return uniform(*shape, dtype="float64")


# One argument.
for name, x in dict(
    negative=f32(2, 3),
    abs=f32(7),
    sign=f32(5),
    square=f32(2, 3),
    reciprocal=positive(5),
    sqrt=positive(2, 3),
    exp=f32(3, 67),
    expm1=f32(5),
    log=positive(2, 3),
    log1p=positive(5),
    log2=positive(5),
    log10=positive(5),
    sin=f32(2, 3, lo=-7, hi=7),
    cos=f32(9, lo=-7, hi=7),
    tan=f32(5, lo=-1.2, hi=1.2),
    tanh=f32(2, 2, 3),
    floor=f32(6, lo=-5, hi=5),
    ceil=f32(6, lo=-5, hi=5),
    round=f32(6, lo=-5, hi=5),
).items():
    case(f"lambda x: np.{name}(x)", x)

# Two arguments, with broadcasting.
for name, x, y in [
    ("add", f32(2, 3), f32(3)),
    ("subtract", f32(4, 1), f32(1, 5)),
    ("multiply", f32(2, 1, 3), f32(4, 1)),
    ("divide", f32(2, 3), positive(2, 1)),
    ("power", positive(2, 3), f32(3)),
    ("maximum", f32(3, 4), f32(4)),
    ("minimum", f32(), f32(2, 3)),
    ("mod", f32(6, lo=-9, hi=9), positive(6)),
    ("floor_divide", f32(6, lo=-9, hi=9), positive(6)),
    ("arctan2", f32(2, 4), fixed([-1.5, -0.5, 0.75, 2])),
    ("add", f32(37, 129), f32(37, 1)),
    ("multiply", f32(0, 3), f32(3)),
]:
    case(f"lambda x, y: np.{name}(x, y)", x, y)

# Numbers on either side, and scalar arrays.
case("lambda x: (2 - x, 1 / x, x / 4, 2 ** x)", positive(4))
case("lambda x: (x ** 2, x ** 3, x ** -1, x ** 0.5)", positive(4))
case("lambda x, y: x * y - x / (y * y + 1)", f32(), f32())
case("lambda x: np.exp(-x * x / 2) * np.sin(3 * x) + np.maximum(x, 0)", f32(1031))
case("lambda: np.add(1.5, np.sqrt(2.25))")

# Comparisons and logic.
case("lambda x, y: (x < y, x <= y, x > y, x >= y, x == y, x != y)", i32(3, 4, lo=0, hi=3), i32(4, lo=0, hi=3))
case("lambda x: (x > 0, 0.5 >= x, x == 1.5, x != -1)", fixed([-1, 0, 0.5, 1.5]))
case(
    "lambda a, b: (np.logical_and(a, b), np.logical_or(a, b), np.logical_xor(a, b), np.logical_not(a))",
    mask(2, 4),
    mask(4),
)
case("lambda x: ((x > -1) & (x < 1)) | ~(x < 1.5)", f32(12))
case(
    "lambda x, y: (np.isclose(x, y), np.allclose(x, y), np.allclose(x, y, atol=0.5))",
    fixed([1, 2, 3]),
    fixed([1, 2.000001, 3.1]),
)

# Selection.
case("lambda c, x, y: np.where(c, x, y)", mask(3, 1), f32(3, 4), f32(4))
case("lambda x: np.where(x > 0, x, 0.1 * x)", f32(2, 5))
case("lambda c, i: (np.where(c, 1.0, 0.0), np.where(c, i, -1))", mask(6), i32(6))
case("lambda x: (np.clip(x, -1, 0.5), np.clip(x, min=0), x.clip(None, 0.25))", f32(2, 5))
case("lambda x, lo, hi: np.clip(x, lo, hi)", f32(3, 4), f32(4, lo=-1, hi=0), f32(3, 1, lo=0.1, hi=1))

# Integers.
case("lambda i, j: (i + j, i - j, i * j, -i, np.abs(i), np.sign(i), np.maximum(i, j))", i32(2, 3), i32(3))
case("lambda i, j: (i / j, i // j, i % j)", i32(8, lo=0, hi=50), i32(8, lo=1, hi=7))
case("lambda i: (i + 1, i * 2.5, i ** 2, i / 2, np.clip(i, -3, 3))", i32(6))
case("lambda i: (np.sqrt(i), np.exp(i), np.sin(i))", i32(5, lo=0, hi=6))
case("lambda a, b: (a + b, a - b, a * b, a > b, a // 7)", u8(7), u8(7))
case("lambda a, b: (a + b, a - b, a * b, a < b, a % 1000)", u32(5), u32(5))
case("lambda a, b: (a & b, a | b, a ^ b, ~a, a << 5, a >> 7)", u32(4), u32(4))

# Promotion and casts.
case("lambda c, u, i, x: (c + u, c * i, c * x, u + i, u * x, i - x)", mask(5), u8(5), i32(5), f32(5))
case("lambda u, w, i, x: (u + w, w + i, w * x)", u8(4), uniform(4, lo=0, hi=1000, dtype="uint32"), i32(4), f32(4))
case("lambda a, b: (a + b, a * b, a * 2.5)", mask(8), mask(8))
case(
    "lambda x: (x.astype(np.int32), x.astype(np.bool_), np.abs(x).astype(np.uint8))", fixed([-2.7, -0.5, 0, 0.9, 200.5])
)
case(
    "lambda i: (i.astype(np.float32), i.astype(np.uint8), np.astype(i, np.uint32), i.astype('bool'))",
    fixed([-300, -1, 0, 7, 511], "int32"),
)
case("lambda x, y: x * y + 0.1 - x / 3", f64(2, 3), f64(3), x64=True)
case("lambda x, y, i: (x + y, x * i, np.where(i > 0, x, y))", f64(5), f32(5), i32(5), x64=True, modes="jit vmap jvp")
case("lambda x, y: (x.astype(np.float64) / 3, y.astype(np.float32))", f32(4), f64(4), x64=True)
