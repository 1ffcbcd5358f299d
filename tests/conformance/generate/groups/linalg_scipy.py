"""The commonly used parts of scipy.linalg and lax.linalg."""

from oracle import case, drawn, f32, uniform

import numpy


def dominant(*shape, dtype="float32"):
    """A matrix whose diagonal dominates, so that it and both its triangles are well conditioned."""
    return drawn(lambda r: numpy.round(r.uniform(-1, 1, shape) + 4 * numpy.eye(shape[-1]), 3), dtype)


def shuffled(rows, columns):
    """A matrix with one clear pivot in each column, in rows that are out of order."""
    return drawn(
        lambda r: numpy.round(r.permutation(r.uniform(-1, 1, (rows, columns)) + 5 * numpy.eye(rows, columns)), 3)
    )


for options, a, b in [
    ("", (4, 4), (4,)),
    (", lower=True", (4, 4), (4, 2)),
    (', lower=True, trans="T"', (3, 3), (3, 2)),
    (", trans=1, unit_diagonal=True", (4, 4), (4,)),
    (", lower=True", (2, 3, 3), (2, 3, 2)),
]:
    case(f"lambda a, b: scipy.linalg.solve_triangular(a, b{options})", dominant(*a), f32(*b))
case("lambda a, b: scipy.linalg.solve_triangular(a + 20 * np.eye(64), b, lower=True)", f32(64, 64), f32(64, 9))
case("lambda a, b: lax.linalg.triangular_solve(a, b, lower=True, transpose_a=True)", dominant(3, 3), f32(2, 3))

case(
    "lambda a: (scipy.linalg.cholesky(a @ a.T), scipy.linalg.cholesky(a @ a.T, lower=True), lax.linalg.cholesky(a @ a.T))",
    dominant(3, 3),
)
case("lambda a, b: scipy.linalg.cho_solve(scipy.linalg.cho_factor(a @ a.T), b)", dominant(4, 4), f32(4))
case("lambda a, b: scipy.linalg.cho_solve((np.linalg.cholesky(a @ a.T), True), b)", dominant(4, 4), f32(4, 2))
case('lambda a, b: (scipy.linalg.solve(a, b), scipy.linalg.solve(a @ a.T, b, assume_a="pos"))', dominant(4, 4), f32(4))
case("lambda a: (scipy.linalg.inv(a), scipy.linalg.det(a))", shuffled(4, 4))

case("lambda a: scipy.linalg.lu(a)", shuffled(4, 4))
case("lambda a: scipy.linalg.lu(a, permute_l=True)", shuffled(5, 3))
case("lambda a: (scipy.linalg.lu_factor(a), lax.linalg.lu(a))", shuffled(4, 4))
case("lambda a, b: scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b)", shuffled(4, 4), f32(4, 2))

case("lambda a: scipy.linalg.expm(a)", f32(3, 3, lo=-1, hi=1))
case("lambda a: scipy.linalg.expm(3 * (a - a.T))", f32(4, 4), rtol=2e-3)
case("lambda a: scipy.linalg.expm(a)", uniform(2, 3, 3, dtype="float64"), x64=True, rtol=1e-9)

case(
    "lambda a: (scipy.linalg.eigh(a @ a.T, eigvals_only=True), scipy.linalg.svd(a, compute_uv=False))",
    dominant(3, 3),
    modes="jit vmap",
)
case(
    """
def f(a):
    q, r = scipy.linalg.qr(a, mode="economic")
    return q @ r, r * r
""",
    shuffled(5, 3),
    rtol=1e-3,
)
case("lambda a, b, c: scipy.linalg.block_diag(a, b, c)", f32(2, 2), f32(1, 3), f32(2))
case("lambda c, r: (scipy.linalg.toeplitz(c), scipy.linalg.toeplitz(c, r))", f32(3), f32(4))
