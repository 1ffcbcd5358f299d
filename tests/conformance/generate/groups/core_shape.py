"""Everyday array creation and changes of shape."""

from oracle import case, f32, i32, mask, uniform

# Creation.
for program in [
    "np.zeros((2, 3)), np.zeros(4, dtype=np.int32), np.zeros(()), np.zeros((0, 2))",
    "np.ones((2, 1, 2)), np.ones(3, np.uint8), np.ones((2,), dtype=np.bool_)",
    "np.full((2, 2), 1.5), np.full(3, 7, dtype=np.uint32), np.full((2,), True)",
    "np.arange(5), np.arange(2, 7), np.arange(10, 0, -3), np.arange(0)",
    "np.arange(0, 1, 0.25), np.arange(4, dtype=np.float32), np.arange(1.5, 5)",
    "np.linspace(0, 1, 5), np.linspace(-1, 1, num=4, endpoint=False), np.linspace(2, 3, 1)",
    "np.eye(3), np.eye(2, 4), np.eye(3, k=-1, dtype=np.int32)",
    "np.array([[1.0, 2.5], [3.0, 4.0]]), np.array(2.5), np.array([True, False]), np.array([])",
    "np.array([1, -2], dtype=np.int32), np.asarray([[255], [0]], np.uint8), np.array([4294967295], dtype=np.uint32)",
]:
    case(f"lambda: ({program})")
case(
    "lambda x, i: (np.zeros_like(x), np.ones_like(i), np.full_like(x, 2.5), np.zeros_like(i, dtype=np.float32))",
    f32(2, 3),
    i32(4),
)
case("lambda x: np.full((2, 3), x)", f32())
case("lambda x, y: np.array([[x, y], [x * y, 1.5]])", f32(), f32())
case("lambda x: (x.shape, x.ndim, x.size)", f32(2, 3, 4), modes="jit")

for program, shape in [
    ("np.reshape(x, (3, 4))", (2, 6)),
    ("x.reshape(2, -1), x.reshape((-1, 2, 3)), x.reshape(-1)", (3, 4)),
    ("x.reshape(()), x.reshape((1, 1, 1))", (1,)),
    ("x.reshape((3, 0, 2))", (0, 6)),
    ("np.ravel(x), x.T.flatten(), x.ravel()", (2, 3)),
    ("np.transpose(x), x.T", (2, 3, 4)),
    ("np.transpose(x, (1, 2, 0)), np.transpose(x, axes=(-1, 0, 1))", (2, 3, 4)),
    ("x.transpose(0, 2, 1, 3).reshape(2, 2, 6), x.transpose((3, 0, 1, 2))", (2, 3, 2, 2)),
    ("x.T", (67, 45)),
    ("np.swapaxes(x, 0, -1), x.swapaxes(1, 2)", (2, 3, 4)),
    ("np.moveaxis(x, 0, -1), np.moveaxis(x, (0, 1), (2, 0))", (2, 3, 4)),
    ("np.expand_dims(x, 1), np.expand_dims(x, -1), np.expand_dims(x, (0, 3))", (2, 3)),
    ("np.squeeze(x), np.squeeze(x, 0), x.squeeze(axis=-1)", (1, 3, 1)),
    ("np.broadcast_to(x, (2, 4, 3))", (4, 1)),
    ("np.broadcast_to(x, (3, 2)).reshape(6)", ()),
    ("np.broadcast_to(x, (4, 3)).T.reshape(2, 6)", (3,)),
    ("np.split(x, 3)", (6, 2)),
    ("np.split(x, [1, 4], axis=-1)", (2, 6)),
    ("np.split(x, 2, 1)", (2, 4, 2)),
    ("np.flip(x), np.flip(x, 1), np.flip(x, axis=(0, -1))", (2, 3, 2)),
    ("np.roll(x, 2), np.roll(x, -1, axis=1)", (3, 4)),
    ("np.tile(x, 2), np.tile(x, (2, 1, 2))", (2, 3)),
    ("np.repeat(x, 2), np.repeat(x, 3, axis=0), x.repeat(2, -1)", (2, 3)),
    ("np.pad(x, 1)", (2, 3)),
    ("np.pad(x, ((0, 2), (1, 0)), constant_values=-1.5)", (2, 3)),
    ("np.tril(x), np.triu(x, 1), np.tril(x, k=-1)", (2, 3, 4)),
    ("np.diag(x), np.diag(x[0]), np.diag(x, k=1)", (3, 3)),
]:
    case(f"lambda x: ({program})", f32(*shape))

# Joining.
case("lambda x, y: np.concatenate([x, y])", f32(2, 3), f32(1, 3))
case("lambda x, y: np.concatenate([x, y, x], axis=-1)", f32(2, 3), f32(2, 2))
case("lambda x, y: np.concatenate((x, y), 1)", f32(2, 0, 2), f32(2, 3, 2))
case("lambda x, i, c: (np.concatenate([x, i]), np.concatenate([i, c]))", f32(2), i32(3), mask(2))
case("lambda x, y: np.concatenate([x, y], axis=1)", f32(33, 19), f32(33, 46))
case("lambda x, y: np.stack([x, y])", f32(2, 3), f32(2, 3))
case("lambda x, y: (np.stack([x, y, x * y], axis=-1), np.stack((x, y), 1))", f32(2, 3), f32(2, 3))
case("lambda x, y: np.stack([x, y])", f32(), f32())
case(
    "lambda x, y: (np.hstack([x, y]), np.vstack([x, y]), np.hstack([x[0], y[1]]), np.vstack([x[0], y]))",
    f32(2, 3),
    f32(2, 3),
)
case("lambda x, y: (np.meshgrid(x, y), np.meshgrid(x, y, indexing='ij'))", f32(2), f32(3))

# Narrow and wide elements move whole.
case("lambda u: np.concatenate([u.T, np.flip(u.T, 0)], axis=1)", uniform(3, 5, lo=0, hi=256, dtype="uint8"))
case("lambda c: np.pad(np.stack([c, ~c], axis=1), 1)", mask(5))
case("lambda x: np.concatenate([x.T.reshape(-1), x[0]])", uniform(2, 3, dtype="float64"), x64=True)
