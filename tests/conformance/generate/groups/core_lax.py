"""The basic operations of jax.lax, and its refusal to promote dtypes."""

from oracle import case, f32, fixed, i32, mask, throws, uniform


def u32(*shape, hi=1 << 32):
    return uniform(*shape, lo=0, hi=hi, dtype="uint32")


def u8(*shape):
    return uniform(*shape, lo=0, hi=256, dtype="uint8")


# Arithmetic
case("lambda x, y: (lax.add(x, y), lax.sub(x, y), lax.mul(x, y), lax.neg(x))", f32(2, 3), f32(2, 3))
case("lambda x, y: lax.mul(lax.add(x, 1.5), y)", f32(2, 3), f32(1, 3))
case("lambda x, y: (lax.add(x, y), lax.sub(x, y), lax.mul(x, y))", u8(7), u8(7))
case("lambda x, y: (lax.add(x, y), lax.sub(x, y), lax.mul(x, y))", u32(6), u32(6))
case(
    "lambda x, y: lax.div(lax.exp(x), lax.sqrt(y))",
    uniform(5, dtype="float64"),
    uniform(5, lo=0.5, hi=3, dtype="float64"),
    x64=True,
)
case(
    "lambda x, y: (lax.div(x, y), lax.rem(x, y))",
    fixed([7, -7, 7, -7, 0, 2147483647], "int32"),
    fixed([2, 2, -2, -2, 5, 10], "int32"),
)
case("lambda x, y: lax.rem(x, y)", fixed([5.5, -5.5, 5.5, -5.5, 0.25]), fixed([2, 2, -2, -2, 3]))
case("lambda x, y: (lax.max(x, y), lax.min(x, y))", fixed([1, 2, 3, -4]), fixed([3, 2, 1, 0]))
case("lambda x: (lax.integer_pow(x, 3), lax.integer_pow(x, -2), lax.integer_pow(x, 0))", fixed([-2, -0.5, 0.75, 3]))
case("lambda x, y: lax.pow(x, y)", f32(6, lo=0.2, hi=3), f32(6))
case("lambda x: (lax.log(x), lax.rsqrt(x), lax.sin(x), lax.cos(x), lax.tanh(x))", f32(6, lo=0.2, hi=3))
case(
    "lambda x: (lax.abs(x), lax.sign(x), lax.floor(x), lax.ceil(x), lax.round(x))",
    fixed([-2.5, -1.2, -0.5, 0.5, 1.5, 2.5, 3.7]),
)
case("lambda x: lax.mul(x, lax.stop_gradient(lax.sin(x)))", f32(4))

# Comparison and selection
case(
    "lambda x, y: (lax.eq(x, y), lax.ne(x, y), lax.lt(x, y), lax.le(x, y), lax.gt(x, y), lax.ge(x, y))",
    i32(8, lo=-2, hi=2),
    i32(8, lo=-2, hi=2),
)
case("lambda p, x, y: lax.select(p, x, y)", mask(2, 4), f32(2, 4), f32(2, 4))
case("lambda p, x, y: lax.select(p, x, y)", mask(), i32(3), i32(3))
case(
    "lambda lo, x, hi: (lax.clamp(lo, x, hi), lax.clamp(-0.5, x, 1.25))",
    f32(8, lo=-1, hi=0),
    f32(8),
    f32(8, lo=0.1, hi=1),
)

# Bits and dtypes
case(
    "lambda x, y: (lax.bitwise_and(x, y), lax.bitwise_or(x, y), lax.bitwise_xor(x, y), lax.bitwise_not(x))",
    u32(5),
    u32(5),
)
case(
    "lambda x, n: (lax.shift_left(x, n), lax.shift_right_logical(x, n), lax.shift_right_arithmetic(x, n))",
    fixed([1, -1, -256, 123456789, -2147483648], "int32"),
    fixed([31, 1, 4, 0, 31], "int32"),
)
case("lambda x, n: (lax.shift_left(x, n), lax.shift_right_logical(x, n))", u32(8), u32(8, hi=32))
case(
    "lambda x: (lax.bitcast_convert_type(x, np.int32), lax.bitcast_convert_type(x, np.uint32))",
    fixed([1, -2.5, 0, -0.0, 3e38]),
)
case(
    "lambda x: lax.bitcast_convert_type(x, np.float32)",
    fixed([0x3F800000, 0xC0490FDB, 0x3F7FFFFF, 0], "uint32"),
    rtol=1e-7,
    atol=0,
)
case(
    "lambda x: (lax.convert_element_type(x, np.int32), lax.convert_element_type(x, np.bool))",
    fixed([-2.7, -0.3, 0, 0.9, 100.5]),
)
case(
    "lambda x: (lax.convert_element_type(x, np.uint8), lax.convert_element_type(x, np.uint32), lax.convert_element_type(x, np.float32))",
    fixed([-1, 0, 255, 256, 1000], "int32"),
)
case("lambda x: lax.convert_element_type(x, np.float64)", f32(4), x64=True)

# Contractions
for dimensions, lhs, rhs in [
    ((((1,), (0,)), ((), ())), (3, 4), (4, 2)),
    ((((2,), (1,)), ((0,), (0,))), (2, 3, 4), (2, 4, 5)),
    ((((0, 3), (2, 0)), ((1,), (1,))), (3, 2, 2, 4), (4, 2, 3, 3)),
    ((((), ()), ((), ())), (2, 3), (2,)),
    ((((0,), (1,)), ((), ())), (67, 33), (45, 67)),
]:
    case(f"lambda x, y: lax.dot_general(x, y, {dimensions})", f32(*lhs), f32(*rhs))
case("lambda x, y: lax.dot_general(x, y, (((1,), (1,)), ((), ())))", i32(2, 5), i32(3, 5))

# Shapes
case("lambda x: lax.broadcast_in_dim(x, (2, 4, 3, 2), (0, 1, 2))", f32(2, 1, 3))
case("lambda x: lax.reshape(lax.transpose(x, (2, 0, 1)), (6, 4))", f32(2, 3, 4))
case("lambda x, y: lax.concatenate([x, y, x], 1)", f32(2, 1), f32(2, 3))
case("lambda x: lax.rev(x, (0, 2))", f32(2, 3, 4))
case("lambda: (lax.iota(np.int32, 5), lax.iota(np.float32, 3), lax.broadcasted_iota(np.uint32, (2, 3), 1))")
case("lambda x: (lax.slice(x, (1, 0), (3, 2)), lax.slice(x, (0, 1), (4, 7), (3, 2)))", f32(4, 7))
case("lambda x, v: lax.pad(x, v, ((1, 2, 0), (0, 1, 2)))", f32(2, 3), f32())
case("lambda x: lax.pad(x, 0.5, ((-1, 1, 0), (-2, -1, 1)))", f32(3, 4))

# Start indices that are arrays: negative ones wrap once, and then all are clamped.
case("lambda x, i, j: lax.dynamic_slice(x, (i, j), (2, 3))", f32(5, 6), i32(lo=0, hi=4), i32(lo=0, hi=4))
case("lambda x, i, j: lax.dynamic_slice(x, (i, j), (2, 3))", f32(5, 6), fixed(9, "int32"), fixed(-5, "int32"))
case("lambda x, u, i: lax.dynamic_update_slice(x, u, (i, 1))", f32(5, 4), f32(2, 2), i32(lo=0, hi=4))
case("lambda x, u, i: lax.dynamic_update_slice(x, u, (i,))", f32(6), f32(3), fixed(5, "int32"))

# Refusals
throws("lambda x, y: lax.add(x, y)", f32(3), i32(3), mentions="float32.*int32|int32.*float32")
throws("lambda x, y: lax.mul(x, y)", i32(3), u32(3), mentions="uint32")
throws("lambda p, x, y: lax.select(p, x, y)", mask(3), f32(3), i32(3), mentions="float32.*int32|int32.*float32")
throws("lambda x, y: lax.concatenate([x, y], 0)", f32(3), u8(3), mentions="uint8")
throws("lambda x: lax.sin(x)", i32(3), mentions="int32")
throws("lambda x, y: lax.dot_general(x, y, (((1,), (0,)), ((), ())))", f32(2, 3), f32(4, 5), mentions="3.*4")
