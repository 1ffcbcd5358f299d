"""The wider creation, joining, splitting, padding and rearranging functions of jax.numpy."""

from oracle import case, f32, fixed, i32


def ints(values):
    return fixed(values, "int32")


# Creation. The contents of `empty` are unspecified, so they are overwritten.
for program in [
    "np.identity(3), np.identity(2, dtype=np.int32)",
    "np.tri(3), np.tri(2, 4, k=1, dtype=np.bool_)",
    "np.logspace(0, 2, 5), np.logspace(1, 4, num=3, base=2, endpoint=False)",
    "np.geomspace(1, 1000, 4), np.geomspace(-0.5, -8, num=5)",
    "np.linspace(0, 2, 5, retstep=True)",
    "np.empty((2, 3)).at[:].set(1.5), np.empty(2, dtype=np.int32).at[:].set(4)",
    "np.fromfunction(lambda i, j: i * 10 + j, (2, 3))",
]:
    case(f"lambda: ({program})")
case("lambda x, y: np.linspace(x, y, 4, axis=-1)", f32(2), f32(2))
case("lambda x: (np.empty_like(x).at[:].set(x), np.ones_like(x, shape=(3,)))", f32(2, 2))
case("lambda x: (np.copy(x), x.copy(), np.array(x, ndmin=3))", f32(2))

for program, shape in [
    ("np.atleast_1d(x), np.atleast_2d(x), np.atleast_3d(x)", ()),
    ("np.atleast_3d(x), np.atleast_3d(x[0]), np.atleast_2d(x[0], x)", (2, 3)),
    ("np.permute_dims(x, (2, 0, 1)), np.matrix_transpose(x), x.mT", (2, 3, 4)),
    ("np.rollaxis(x, 2), np.rollaxis(x, 0, 3)", (2, 3, 4)),
    ("np.reshape(x, (3, 2), order='F'), np.ravel(x, order='F')", (2, 3)),
    ("np.resize(x, (3, 4)), np.resize(x, 3)", (5,)),
    ("np.fliplr(x), np.flipud(x)", (2, 3)),
    ("np.rot90(x), np.rot90(x, 2), np.rot90(x, k=-1, axes=(1, 2))", (2, 3, 2)),
    ("np.roll(x, (1, -5), axis=(0, 1))", (3, 4)),
    ("np.array_split(x, 3)", (7, 2)),
    ("np.hsplit(x, 2), np.vsplit(x, [1]), np.dsplit(x, 2)", (3, 4, 2)),
    ("np.unstack(x), np.unstack(x, axis=-1)", (2, 3)),
    ("np.diagonal(x), np.diagonal(x, 1, axis1=1, axis2=2), x.diagonal(-1)", (3, 3, 4)),
    ("np.diagflat(x), np.diagflat(x[0], k=-1)", (2, 2)),
    ("np.delete(x, 1), np.delete(x, -1, axis=1)", (2, 3)),
    ("np.insert(x, 2, 9.5), np.insert(x, 1, x[0], axis=0)", (2, 3)),
    ("np.apply_along_axis(lambda v: np.cumsum(v)[1:], 1, x)", (2, 4, 3)),
    ("np.apply_over_axes(np.sum, x, (0, 2))", (2, 3, 4)),
    ("np.vectorize(lambda v: v / np.sum(v * v), signature='(n)->(n)')(x)", (2, 2, 3)),
]:
    case(f"lambda x: ({program})", f32(*shape))

for program, a, b in [
    ("np.append(x, y), np.append(x, y, axis=0)", (2, 3), (1, 3)),
    ("np.concat([x, y], axis=1), np.concatenate([x, y], axis=None)", (2, 1), (2, 3)),
    ("np.column_stack([x, y])", (3,), (3, 2)),
    ("np.dstack([x, y]), np.dstack([x[0], y[0]])", (2, 3), (2, 3)),
    ("np.block([[x, y], [y.T, np.eye(1)]])", (2, 2), (2, 1)),
    ("np.broadcast_arrays(x, y)", (2, 1), (3,)),
    ("np.meshgrid(x, y, x, sparse=True)", (2,), (3,)),
]:
    case(f"lambda x, y: ({program})", f32(*a), f32(*b))

for mode in ["edge", "reflect", "symmetric", "wrap", "mean", "maximum"]:
    case(f"lambda x: np.pad(x, ((1, 2), (4, 0)), mode='{mode}')", f32(3, 3))
case("lambda x: np.pad(x, (2, 3), 'linear_ramp', end_values=1.5)", f32(3))

case("lambda x, i: np.roll(x, i)", f32(5), i32())
case("lambda x, i: np.repeat(x, i, axis=0)", f32(3, 2), ints([2, 0, 3]), modes="")
case("lambda x, i: np.repeat(x, i, total_repeat_length=6)", f32(3), ints([2, 1, 3]))
case("lambda x, i: np.delete(x, i)", f32(6), ints([4, 0, 4]), modes="")
case("lambda x, i, v: np.insert(x, i, v)", f32(4), ints([0, 2, 4]), f32(3))
case("lambda x: (np.trim_zeros(x), np.trim_zeros(x, 'b'))", fixed([0, 0, 1.5, 0, 2, 0]), modes="")
case(
    "lambda x: (np.shape(x), np.ndim(x), np.size(x), np.size(x, 1), np.broadcast_shapes((2, 1), (3,), ()))",
    f32(2, 3),
    modes="jit",
)
