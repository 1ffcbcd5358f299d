"""Everyday reductions and running totals, as functions and methods, over every kind of axis argument."""

from oracle import case, f32, fixed, i32, mask, uniform


def near_one(*shape):
    return f32(*shape, lo=0.5, hi=1.5)


for name, draw in dict(sum=f32, mean=f32, max=f32, min=f32, prod=near_one, var=f32, std=f32).items():
    case(f"lambda x: np.{name}(x)", draw(3, 4))
    case(f"lambda x: (np.{name}(x, 1), x.{name}(axis=0))", draw(3, 5))
    case(f"lambda x: np.{name}(x, axis=(0, -1), keepdims=True)", draw(2, 3, 4))

for name in ["argmax", "argmin"]:
    case(f"lambda x: (np.{name}(x), np.{name}(x, 0), x.{name}(axis=-1))", f32(4, 5))
    case(f"lambda i: np.{name}(i, axis=1, keepdims=True)", i32(3, 9, 2, lo=0, hi=3))

case("lambda c: (np.any(c), np.any(c, 0), c.any(axis=-1, keepdims=True))", mask(4, 2))
case("lambda c: (np.all(c), np.all(c, 0), c.all(axis=-1, keepdims=True))", mask(4, 2))
case("lambda x: (np.any(x, axis=1), np.all(x, axis=1))", fixed([[0, 0], [0, 0.5], [-1, 2]]))
case("lambda x: (np.var(x, axis=1, ddof=1), x.std(0, ddof=1))", f32(4, 5))
case("lambda x: np.sum(x, 1, keepdims=True)", f32(2, 3, 4))
case("lambda x: (np.cumsum(x), np.cumsum(x, 0), x.cumsum(axis=-1))", f32(3, 4))
case("lambda x: np.cumprod(x, axis=1)", near_one(2, 5))

# Result dtypes.
case(
    "lambda i: (np.sum(i, axis=0), np.prod(i, axis=1), np.max(i), np.min(i, axis=-1), np.cumsum(i, axis=1))", i32(3, 4)
)
case("lambda c: (np.sum(c), np.max(c, axis=0), np.min(c, axis=1), np.sum(c, dtype=np.float32))", mask(3, 4))
case("lambda u: (np.sum(u), np.mean(u, axis=0), np.max(u, axis=1))", uniform(5, 4, lo=100, hi=256, dtype="uint8"))
case("lambda u: (np.sum(u), np.max(u), np.min(u), np.argmax(u))", uniform(9, lo=0, hi=1 << 32, dtype="uint32"))
case(
    "lambda x: (np.sum(x, axis=0), np.mean(x), np.std(x, axis=1), np.max(x))", uniform(4, 5, dtype="float64"), x64=True
)

# Scalars, empty arrays and empty axis lists.
case("lambda x: (np.sum(x), np.mean(x), np.max(x), np.argmax(x))", f32())
case("lambda x: (np.sum(x), np.sum(x, axis=0), np.prod(x, axis=0), np.max(x, axis=1))", f32(0, 3), modes="jit vmap")
case("lambda c: (np.any(c), np.all(c))", mask(0))
case("lambda x: (np.sum(x, axis=()), np.mean(x, axis=None, keepdims=True))", f32(2, 3))

# Sizes that are not multiples of a vector or a workgroup.
case("lambda x: np.sum(x, axis=1)", f32(3, 4099, lo=0, hi=1))
case("lambda x: np.mean(x, axis=0)", f32(1027, 5, lo=0, hi=1))
case("lambda x: (np.max(x, axis=1), np.argmin(x, axis=1))", f32(7, 131, 9))
case("lambda x: (np.argmax(x), np.min(x))", f32(70001))
case("lambda x: np.cumsum(x)", f32(2053, lo=0, hi=1), modes="jit vmap")

# Reductions inside larger expressions.
case("lambda x: (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)", f32(3, 8))
case(
    """
def f(x):
    e = np.exp(x - np.max(x, axis=-1, keepdims=True))
    return e / np.sum(e, axis=-1, keepdims=True)
""",
    f32(2, 3, 5),
)
case("lambda x, y: np.mean(np.sum((x[:, None] - y) ** 2, axis=-1).min(axis=1))", f32(4, 3), f32(5, 3))
case("lambda x, i: np.mean(np.argmax(x, axis=1) == i)", f32(16, 3), i32(16, lo=0, hi=3))
