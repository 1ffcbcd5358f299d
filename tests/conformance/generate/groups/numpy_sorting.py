"""Sorting, partitioning and searching. Only the parts of a partition that NumPy promises are compared."""

from math import inf, nan

from oracle import case, f32, fixed, i32, mask, uniform


def ties(*shape):
    return i32(*shape, lo=-2, hi=3)


grid = fixed([-1.5, -0.5, -0.5, 0.25, 1])
queries = fixed([[-2, -1.5, -0.5], [0, 1, 3]])

case("lambda x: np.sort(x)", f32(3, 5))
case("lambda x: (np.sort(x, 0), np.sort(x, axis=None), x.sort(axis=1))", f32(3, 2, 2))
case("lambda x: np.sort(x, descending=True)", f32(7))
case("lambda x: np.sort(x)", f32(3001), modes="jit vmap")
case("lambda x: (np.sort(x), np.argsort(x))", fixed([1, nan, -inf, 0, inf, nan, -2]), modes="jit vmap")
case("lambda u, c: (np.sort(u), np.sort(c))", uniform(6, lo=0, hi=1 << 32, dtype="uint32"), mask(6))
case("lambda x, y: (np.sort(x), np.argsort(y))", f32(2, 0), f32(1), modes="jit vmap")
case("lambda x: (np.argsort(x), np.argsort(x, axis=0), x.argsort(axis=None))", f32(3, 4))
case("lambda i: (np.argsort(i, stable=True), np.argsort(i, descending=True))", ties(2, 12))
case("lambda i: np.argsort(i, axis=1)", ties(3, 517))
case("lambda x: np.take_along_axis(x, np.argsort(-x, axis=1)[:, :2], axis=1)", f32(3, 5))
case("lambda i, j: np.lexsort((i, j))", ties(10), ties(10))
case("lambda i: np.lexsort(i, axis=0)", ties(2, 5, 3))
case("lambda z: np.sort_complex(z)", fixed([2 + 1j, -1 + 3j, 2 - 1j, 0, -1 - 1j], "complex64"))
case(
    """
def f(x):
    p = np.partition(x, 3)
    return np.sort(p[:, :3]), p[:, 3], np.sort(p[:, 4:])
""",
    f32(2, 7),
)
case(
    """
def f(x):
    p = np.argpartition(x, 2, axis=0)
    return np.sort(p[:2], axis=0), p[2], np.sort(p[3:], axis=0)
""",
    f32(6, 2),
)
case("lambda a, v: (np.searchsorted(a, v), np.searchsorted(a, v, side='right'), a.searchsorted(0.5))", grid, queries)
case("lambda a, v: np.searchsorted(a, v, sorter=np.argsort(a))", f32(8), f32(5))
case("lambda v, a: (np.digitize(v, a), np.digitize(v, a, right=True), np.digitize(v, a[::-1]))", queries, grid)
