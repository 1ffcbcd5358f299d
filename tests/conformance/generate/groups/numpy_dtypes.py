"""The narrow integers, the 16-bit floats and complex64; promotion among them; and questions about dtypes."""

from math import inf, nan

from oracle import case, f32, fixed, i32, uniform

VALUES = "jit vmap"
RANGES = dict(int8=(-128, 128), int16=(-32768, 32768), uint16=(0, 65536))


def narrow(dtype, *shape):
    return uniform(*shape, lo=RANGES[dtype][0], hi=RANGES[dtype][1], dtype=dtype)


def c64(*shape):
    return uniform(*shape, dtype="complex64")


# Narrow integers wrap after every operation, and widen in sums.
for dtype in RANGES:
    case("lambda a, b: (a + b, a - b, a * b, (a * b) // 3, a + b > a, ~a, a >> 2)", narrow(dtype, 7), narrow(dtype, 7))
    case(
        "lambda a: (np.sum(a, axis=0), np.mean(a), np.max(a, axis=1), np.argmin(a), np.sort(a.T))", narrow(dtype, 3, 5)
    )
    case(
        f"lambda i, x: (i.astype(np.{dtype}), x.astype(np.{dtype}))",
        i32(5, lo=-99999, hi=99999),
        fixed([-1e6, -3.7, 100.9, 1e6]),
    )
case("lambda a, i, v: a.at[i].add(v)[::-1]", narrow("int8", 5), i32(7, lo=0, hi=5), narrow("int8", 7))
case("lambda a, b: np.matmul(a, b, preferred_element_type=np.int32)", narrow("int8", 3, 9), narrow("int8", 9, 2))

# 16-bit floats. An implementation may keep intermediates in float32, hence the absolute allowances.
for dtype, atol in dict(float16=1e-2, bfloat16=6e-2).items():

    def half(*shape, lo=-1, hi=1):
        return uniform(*shape, lo=lo, hi=hi, dtype=dtype)

    case("lambda x, y: x * y + 0.5 * x", half(2, 3), half(3), atol=atol)
    case("lambda x: (np.exp(x), np.log(x), np.sqrt(x), np.tanh(x))", half(5, lo=0.5, hi=1.5), atol=2 * atol)
    case("lambda x, y: x @ y", half(3, 5), half(5, 2), atol=atol)
    case("lambda x: (np.sum(x), np.mean(x), np.max(x))", half(5000, lo=0, hi=1), modes=VALUES)
    case("lambda x, i: np.concatenate([x[i], np.where(x > 0, x, 0)])", half(5), i32(3, lo=0, hi=5), atol=atol)
    case(
        f"lambda x: x.astype(np.{dtype})",
        fixed([1.00048828125, 1.00146484375, 1.00390625, 1.01171875, -0.1, 70000, -inf, nan]),
        rtol=1e-6,
        atol=0,
        modes=VALUES,
    )
    case(
        f"lambda x: (x.astype(np.float32), x.astype(np.int32), np.ones(3, dtype=np.{dtype}))",
        half(5, lo=-99, hi=99),
        modes=VALUES,
    )
    case("lambda x, y: np.dot(x, y, preferred_element_type=np.float32)", half(2, 9), half(9), modes=VALUES)

# Complex numbers.
case("lambda z, w: (z + w, z * w, z / (w + 3), -z * 2.5)", c64(2, 3), c64(3))
case("lambda z: (np.real(z), np.imag(z), z.real, z.imag, np.conj(z), np.conjugate(z), z.conj())", c64(3))
case("lambda z: (np.abs(z), np.angle(z), np.angle(z, deg=True), np.sign(z))", c64(5))
case("lambda z: (np.exp(z), np.log(z), np.sqrt(z))", c64(5))
case("lambda z: (np.sin(z), np.cos(z), np.tanh(z / 2))", c64(4))
case("lambda z, w: (z ** 2, z ** 0.5, z ** w)", c64(4), uniform(4, lo=-1, hi=1, dtype="complex64"))
case("lambda z: (np.sum(z, axis=0), np.mean(z), np.prod(z, axis=1), np.var(z), np.cumsum(z))", c64(2, 3))
case("lambda z, w: (z @ w.T, np.vdot(z, w), np.vecdot(z, w))", c64(2, 3), c64(2, 3))
case("lambda z, i: np.concatenate([z[i], z.at[i].add(1)])", c64(4), i32(3, lo=0, hi=4))
case(
    "lambda z: (np.isreal(z), np.iscomplex(z), z == np.conj(z), np.isfinite(z))", fixed([1, 2j, 1 - 1j, 0], "complex64")
)
case("lambda x, z: np.abs(np.exp(x * z) + x.astype(np.complex64) + 9)", f32(4, lo=-1, hi=1), c64(4))
case("lambda x: (np.real(x), np.imag(x), np.conj(x), np.angle(x))", f32(4), modes=VALUES)


# Promotion.
def small(dtype):
    return uniform(3, lo=0, hi=2 if dtype == "bool" else 9, dtype=dtype)


for dtypes in [
    "int8 uint8 uint16",
    "int16 uint16 bool",
    "int8 int16 uint32",
    "float16 bfloat16 int32",
    "float16 float32 uint8",
    "complex64 bfloat16 int8",
]:
    case("lambda a, b, c: (a + b, b + c, a + c)", *map(small, dtypes.split()), modes=VALUES)
case("lambda a, h: (a + 1, a * 2.5, a / 2, np.sqrt(a), h + 1, h * 2.5)", small("int8"), small("float16"), modes=VALUES)
case(
    "lambda a, h: (np.zeros(1, np.result_type(a, h)), np.zeros(1, np.promote_types(np.int8, np.uint8)))",
    small("int16"),
    small("bfloat16"),
)

# Reinterpreting bits.
case("lambda x: (x.view(np.int32), x.view(np.uint8), x.view(np.uint32).view(np.float32))", f32(2, 2), modes=VALUES)

# Questions about dtypes.
case("lambda: (np.can_cast(np.int8, np.int32), np.can_cast(np.float32, np.int32), np.can_cast(np.uint8, np.int8))")
case(
    "lambda x: (np.issubdtype(x.dtype, np.floating), np.issubdtype(x.dtype, np.integer), np.issubdtype(np.uint8, np.integer))",
    small("bfloat16"),
    modes="jit",
)
case(
    "lambda x: (np.isdtype(x.dtype, 'real floating'), np.isdtype(x.dtype, 'integral'), np.isdtype(np.int8, 'signed integer'))",
    f32(2),
    modes="jit",
)
case(
    "lambda x, z: (np.iscomplexobj(x), np.iscomplexobj(z), np.isrealobj(x), x.itemsize, z.nbytes)",
    f32(2),
    c64(2),
    modes="jit",
)
case("lambda x: (np.isscalar(2.5), np.isscalar(x), np.iterable(x), np.iterable(2.5))", f32(2), modes="jit")
case("lambda: (np.iinfo(np.int8).min, np.iinfo(np.uint16).max, np.iinfo(np.int32).bits)")
case(
    "lambda x: (x * np.finfo(x.dtype).eps, x * np.finfo(x.dtype).max, x * np.finfo(x.dtype).tiny)",
    fixed([1]),
    atol=0,
    modes="jit",
)
