"""Distinct values and set operations: eager only, unless given a size."""

from math import nan

from oracle import case, fixed, i32


def few(*shape):
    return i32(*shape, lo=-2, hi=5)


rows = fixed([[1, 0], [0, 2], [1, 0], [0, 1], [0, 2]], "int32")

case("lambda i: np.unique(i)", few(3, 4), modes="")
case("lambda i: np.unique(i, return_index=True, return_inverse=True, return_counts=True)", few(10), modes="")
case("lambda x: np.unique(x)", fixed([1.5, nan, -2, 1.5, nan, 0]), modes="")
case("lambda i: np.unique(i, axis=0, return_counts=True)", rows, modes="")
case("lambda i: (np.unique(i, size=3), np.unique(i, size=9, fill_value=-7))", few(10))
case("lambda i: np.unique(i, size=8, fill_value=0, return_counts=True)", few(10))
for name in ["unique_values", "unique_counts", "unique_inverse", "unique_all"]:
    case(f"lambda i: np.{name}(i)", few(2, 5), modes="")
case("lambda i: np.unique_values(i, size=8, fill_value=9)", few(10))

for name in ["union1d", "intersect1d", "setdiff1d", "setxor1d"]:
    case(f"lambda i, j: np.{name}(i, j)", few(7), few(4), modes="")
    case(f"lambda i, j: np.{name}(i, j, size=7, fill_value=-9)", few(7), few(4), modes="jit")
case(
    "lambda i, j: np.intersect1d(i, j, return_indices=True)",
    fixed([4, 1, 3, 1, 7], "int32"),
    fixed([3, 9, 4, 3], "int32"),
    modes="",
)
case("lambda i, j: (np.isin(i, j), np.isin(i, j, invert=True))", few(2, 4), few(3))
