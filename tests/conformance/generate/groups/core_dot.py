"""Everyday contractions: matmul, dot, einsum, tensordot, inner and outer products."""

from oracle import case, f32, i32, mask, uniform

for program, a, b in [
    ("x @ y", (3, 4), (4, 2)),
    ("x @ y", (4,), (4,)),
    ("x @ y", (3, 4), (4,)),
    ("x @ y", (4,), (2, 4, 3)),
    ("np.matmul(x, y)", (2, 3, 4), (4, 5)),
    ("np.matmul(x, y)", (2, 1, 3, 4), (3, 4, 2)),
    ("x @ y", (3, 0), (0, 2)),
    ("x @ y", (65, 33), (33, 70)),
    ("x @ y", (1, 257), (257, 129)),
    ("x.T @ y.T", (128, 64), (96, 128)),
    ("x @ np.swapaxes(y, -1, -2)", (3, 17, 9), (3, 21, 9)),
    ("x[::2, 1:] @ y[::-1]", (5, 4), (3, 2)),
    ("np.dot(x, y)", (3, 4), (4, 2)),
    ("np.dot(x, y)", (2, 3, 4), (2, 4, 3)),
    ("np.dot(x, y)", (), (2, 3)),
    ("x.dot(y)", (2, 3, 4), (4,)),
    ("np.vdot(x, y), np.inner(x, y)", (2, 3), (2, 3)),
    ("np.outer(x, y)", (3,), (4,)),
    ("np.tensordot(x, y)", (2, 3, 4), (3, 4, 2)),
    ("np.tensordot(x, y, 1), np.tensordot(x, y, axes=0)", (2, 3), (3, 2)),
    ("np.tensordot(x, y, axes=((0, 2), (2, 0)))", (2, 3, 4), (4, 5, 2)),
    ("np.einsum('ij,jk->ik', x, y), np.einsum('kj,ji', x, y)", (2, 3), (3, 4)),
    ("np.einsum('bqhd,bkhd->bhqk', x, y)", (2, 3, 2, 4), (2, 5, 2, 4)),
    ("np.einsum('...ij,...j->...i', x, y)", (2, 3, 4), (2, 4)),
    ("np.einsum('ij,ij->', x, y), np.einsum('ij, kl -> ik', x, y)", (2, 3), (2, 3)),
]:
    case(f"lambda x, y: ({program})", f32(*a), f32(*b))

case("lambda x: (np.einsum('ii->i', x), np.einsum('ii', x), np.einsum('ij->ji', x), np.einsum('ij->j', x))", f32(3, 3))
case("lambda x, w, y: np.einsum('bi,oij,bj->bo', x, w, y)", f32(2, 3), f32(4, 3, 5), f32(2, 5))
case("lambda x: (np.trace(x), np.trace(x, offset=1))", f32(3, 4))
case("lambda x, w, b, v: np.tanh(x @ w + b) @ v", f32(5, 4), f32(4, 6), f32(6), f32(6, 2))

# Other dtypes.
case("lambda i, j: i @ j", i32(3, 4, lo=-20000, hi=20000), i32(4, 2, lo=-20000, hi=20000))
case("lambda i, c, x: (i @ x, c @ x)", i32(2, 3), mask(2, 3), f32(3, 2))
case("lambda u, v: u @ v", uniform(2, 3, lo=0, hi=256, dtype="uint8"), uniform(3, 2, lo=0, hi=256, dtype="uint8"))
case("lambda x, y: x @ y", uniform(23, 31, dtype="float64"), uniform(31, 19, dtype="float64"), x64=True)
