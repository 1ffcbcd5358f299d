"""Index builders, masks, and selections whose size depends on the data (eager only, unless given a size)."""

from oracle import case, f32, fixed, i32, mask


def ints(values):
    return fixed(values, "int32")


def sparse(*shape):
    return i32(*shape, lo=-1, hi=2)


for program in [
    "np.indices((2, 3)), np.indices((2, 3), sparse=True)",
    "np.diag_indices(3), np.diag_indices(2, ndim=3)",
    "np.tril_indices(3), np.tril_indices(3, k=-1, m=4)",
    "np.triu_indices(3), np.triu_indices(3, 1)",
]:
    case(f"lambda: ({program})")
case("lambda: np.mask_indices(3, np.triu, 1)", modes="")
case("lambda x: (np.diag_indices_from(x), np.tril_indices_from(x), np.triu_indices_from(x, k=1))", f32(3, 3))
case("lambda i, j: np.ix_(i, j)", i32(2), i32(3))
case("lambda i: np.unravel_index(i, (2, 3, 4))", i32(5, lo=0, hi=24))
case("lambda i, j: np.ravel_multi_index((i, j), (3, 4))", i32(5, lo=0, hi=3), i32(5, lo=0, hi=4), modes="")
case("lambda i, j: np.ravel_multi_index((i, j), (3, 4), mode='wrap', order='F')", i32(5), i32(5))

# Updates that return a copy.
case("lambda x, i, v: np.put(x, i, v, inplace=False)", f32(2, 3), ints([4, 0, -1]), f32(3))
case("lambda x, i, v: np.put_along_axis(x, i, v, 1, inplace=False)", f32(3, 4), i32(3, 1, lo=0, hi=4), f32(3, 1))
case("lambda x, c, v: np.place(x, c, v, inplace=False)", f32(2, 4), mask(2, 4), f32(2))
case("lambda x, v: (np.fill_diagonal(x, 0, inplace=False), np.fill_diagonal(x, v, inplace=False))", f32(3, 4), f32(3))

# The size depends on the data.
case("lambda x: x[x > 0]", f32(3, 4), modes="")
case(
    "lambda x, a, b: (x[a], x[:, b], x[a, 1:])",
    f32(4, 3),
    fixed([1, 0, 1, 1], "bool"),
    fixed([0, 1, 1], "bool"),
    modes="",
)
case("lambda x: x[x > 9]", f32(4), modes="")
case("lambda x: (x.at[x < 0].set(0), x.at[x > 1].add(2.5))", f32(3, 3), modes="")
case("lambda i: (np.nonzero(i), i[0].nonzero())", sparse(3, 4), modes="")
case("lambda c: np.where(c)", mask(2, 3, 2), modes="")
case("lambda i: (np.argwhere(i), np.flatnonzero(i))", sparse(3, 3), modes="")
case("lambda c, x: (np.compress(c, x, axis=1), x.compress(c))", fixed([1, 0, 1], "bool"), f32(2, 3), modes="")
case("lambda x: np.extract(x > 0, x)", f32(3, 3), modes="")

# The same with a static size.
case("lambda i: (np.nonzero(i, size=3), np.nonzero(i, size=12, fill_value=-1))", sparse(3, 4))
case("lambda c: np.where(c, size=6)", mask(7))
case("lambda i: np.argwhere(i, size=7, fill_value=-1)", sparse(2, 4))
case("lambda i: np.flatnonzero(i, size=5)", sparse(2, 3))
case("lambda c, x: np.compress(c, x, axis=0, size=4, fill_value=-1.5)", mask(5), f32(5, 2))
case("lambda x: np.extract(x > 0, x, size=6)", f32(2, 4))
