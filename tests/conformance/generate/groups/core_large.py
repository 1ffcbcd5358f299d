"""Sizes that reach SIMD tails, threads, tile edges and GPU dispatch limits."""

from oracle import case, f32, i32

# One lost element hides in the rounding of a long float sum. So some cases only move data, or add
# small whole numbers, which is exact in any order; they are compared to the last bit.
EXACT = dict(rtol=2e-7, atol=0)


def whole(*shape):
    return i32(*shape, lo=-3, hi=4)


def positive(*shape):
    return f32(*shape, lo=0, hi=1)


# Matrix products
case("lambda x, y: x @ y", positive(1, 1000), positive(1000, 1), atol=1e-3)
case("lambda x, y: x @ y", f32(129, 257), f32(257, 65))
case("lambda x, y: x @ y", f32(513, 300), f32(300, 511), modes="jit vjp")
case("lambda x, y: x @ y", f32(1001, 1), f32(1, 1003), modes="jit vjp")
case("lambda x, y: x @ y", f32(3, 20011), f32(20011, 5), rtol=5e-4)
case("lambda x, y: x.T @ y", f32(257, 127), f32(257, 66))
case("lambda x, y: x @ y.T", f32(63, 259), f32(131, 259))
case("lambda x, y: (x.T @ y.T).T", f32(130, 97), f32(193, 130), modes="jit vjp")
case("lambda x, y: x[1::2, ::-1] @ y[3:, 1:-1]", f32(141, 67), f32(70, 37))
case("lambda x, y: x @ y", f32(7, 33, 65), f32(7, 65, 31))
case("lambda x, y: x @ np.swapaxes(y, -1, -2)", f32(3, 1, 67, 17), f32(5, 35, 17))
case("lambda a, x, y: (a @ x, y @ a)", f32(1025, 1031), f32(1031), f32(1025), modes="jit vjp")
case("lambda x, w, b: np.tanh(np.sin(x) @ w * 0.05 + b) + x[:, :1]", f32(255, 130), f32(130, 258), f32(258))
case(
    "lambda x, y: x.astype(np.float32) @ y.astype(np.float32)",
    whole(1024, 1024),
    whole(1024, 1024),
    modes="jit",
    **EXACT,
)
case("lambda x, y: x @ y", i32(131, 70, lo=-4000, hi=4000), i32(70, 133, lo=-4000, hi=4000))

# Reductions
case("lambda x: (np.sum(x), np.mean(x), np.max(x), np.min(x))", positive(2_000_003), modes="jit", rtol=5e-4)
case("lambda x: (np.sum(x), np.sum(x.astype(np.float32)), np.sum(x > 0))", whole(2_097_153), modes="jit", **EXACT)
for shape in [(3, 600_001), (600_001, 3), (1025, 2047)]:
    case(
        "lambda x: (np.sum(x.astype(np.float32), axis=0), np.sum(x.astype(np.float32), axis=1))",
        whole(*shape),
        modes="jit",
        **EXACT,
    )
case(
    "lambda x: (np.sum(x, axis=0), np.mean(x, axis=1), np.max(x, axis=0), np.min(x, axis=1))",
    positive(20_001, 17),
    modes="jit vmap vjp",
)
case("lambda x: (np.sum(x, axis=0), np.sum(x, axis=1), np.sum(x, axis=2), np.sum(x, axis=(0, 2)))", f32(37, 131, 67))
case("lambda x: (np.argmax(x), np.argmax(x, axis=0), np.argmin(x, axis=1))", i32(1031, 1025, lo=0, hi=200), modes="jit")
case(
    "lambda x: (np.any(x > 3), np.any(x.at[-1].set(4) > 3), np.all(x < 4), np.all(x.at[777777].set(4) < 4))",
    whole(1_000_003),
    modes="jit",
)
case(
    "lambda x: (np.cumsum(x), np.cumsum(x.reshape((3, -1)), axis=1), np.cumsum(x.reshape((-1, 3)), axis=0))",
    whole(300_009),
    modes="jit",
)

# Reductions that feed broadcasts. The softmax is scaled by its width, so that its values stay near 1.
for rows, width in [(1003, 1), (10_001, 7), (67, 1000), (3, 50_000)]:
    case(
        f"""
    def softmax(x):
        e = np.exp(x - np.max(x, axis=-1, keepdims=True))
        return e / np.sum(e, axis=-1, keepdims=True) * {width}
    """,
        f32(rows, width, lo=98, hi=102),
        rtol=1e-3,
    )
    case(
        """
    def layer_norm(x, gain, bias):
        centered = x - np.mean(x, axis=-1, keepdims=True)
        return centered / np.sqrt(np.mean(centered * centered, axis=-1, keepdims=True) + 0.01) * gain + bias
    """,
        f32(rows, width, lo=-1, hi=3),
        f32(width),
        f32(width),
        rtol=1e-3,
    )

# Moving data
case("lambda x: x.T", f32(1023, 1537), modes="jit vjp", **EXACT)
case("lambda x: np.transpose(x, axes=(2, 0, 3, 1)).reshape((-1, 33))", f32(17, 33, 65, 9), **EXACT)
case(
    "lambda x, y: np.pad(np.concatenate([x[::-1], y.T], axis=1), ((1, 2), (3, 0)))[:, 1::2]",
    f32(515, 257),
    f32(130, 515),
    **EXACT,
)
case("lambda table, i: table[i]", f32(5003, 33), i32(40_001, lo=-5003, hi=5003), modes="jit vjp")
case("lambda x, i: np.take_along_axis(x, i, axis=1)", f32(257, 1001), i32(257, 515, lo=0, hi=1001))
case("lambda x, i, v: x.at[i].add(v)", f32(17), i32(200_003, lo=0, hi=17), positive(200_003), rtol=5e-4)
case(
    "lambda i, v: np.zeros((101, 19)).at[i].add(v.astype(np.float32))",
    i32(50_001, lo=0, hi=101),
    whole(50_001, 19),
    **EXACT,
)
case(
    "lambda i: (np.zeros(3, dtype=np.int32).at[i].add(1), np.zeros(3).at[i].add(0.5))",
    i32(1_000_003, lo=0, hi=3),
    modes="jit",
    **EXACT,
)

# More buffers, and more workgroups, than one GPU dispatch can have
names = [f"x{i}" for i in range(40)]
case(
    f"lambda {', '.join(names)}: {' + '.join(f'{x} * {(i + 0.5) / 16}' for i, x in enumerate(names))}",
    *[f32(1027)] * 40,
)
case(f"lambda x: [{', '.join(f'np.sin(x) * {i + 0.5}' for i in range(20))}]", f32(1027))
case("lambda x, y: x @ y", f32(70_000, 2, 3), f32(70_000, 3, 2), modes="jit vjp")
case(
    "lambda w, x: vmap(grad(lambda a, v: np.sum(np.tanh(a @ v))), in_axes=(None, 0))(w, x)",
    f32(2, 3, lo=-1, hi=1),
    f32(70_000, 3),
    modes="jit jvp",
)
case("lambda x, y: x[:, None] * y + np.arange(4099)", i32(4101, lo=0, hi=100), i32(4099, lo=0, hi=100), modes="jit")
case("lambda x, y: np.where(x > y, np.exp(x), x * y)[1:] - x[:-1]", f32(1_000_003), f32(), modes="jit jvp")
