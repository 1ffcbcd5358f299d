"""All of numpy.linalg. Factors that are unique only up to sign or order are checked through invariants."""

from oracle import case, drawn, f32, fixed, throws, uniform

import numpy

FORWARD = "jit vmap"
DECOMPOSITION = dict(rtol=1e-3)


def orthonormal(r, batch, rows, columns):
    return numpy.linalg.qr(r.normal(size=(*batch, rows, columns)))[0]


def matrix(*shape, dtype="float32"):
    """A well-conditioned matrix with well-separated singular values."""
    *batch, m, n = shape
    k = min(m, n)

    def values(r):
        return 1 + 0.7 * numpy.arange(k) + r.uniform(0, 0.2, k)

    return drawn(
        lambda r: numpy.round((orthonormal(r, batch, m, k) * values(r)) @ orthonormal(r, batch, n, k).mT, 3), dtype
    )


def positive(*shape, dtype="float32"):
    """A symmetric positive definite matrix with well-separated eigenvalues."""
    *batch, n, _ = shape

    def draw(r):
        q = orthonormal(r, batch, n, n)
        a = (q * (1 + numpy.arange(n) + r.uniform(0, 0.3, n))) @ q.mT
        return numpy.round((a + a.mT) / 2, 3)

    return drawn(draw, dtype)


# Products and norms
case(
    "lambda a, b: (np.linalg.matmul(a, b), np.linalg.matrix_transpose(a), np.linalg.tensordot(a, b, axes=1))",
    f32(2, 3, 4),
    f32(4, 2),
)
case("lambda a, b: (np.linalg.cross(a, b), np.linalg.vecdot(a, b), np.linalg.outer(a[0], b))", f32(2, 3), f32(3))
case("lambda a: (np.linalg.trace(a), np.linalg.diagonal(a, offset=1))", f32(2, 3, 4))
case("lambda a, b, c, d: np.linalg.multi_dot([a, b, c, d])", f32(2, 5), f32(5, 3), f32(3, 4), f32(4))
case(
    "lambda a: (np.linalg.matrix_power(a, 0), np.linalg.matrix_power(a, 5), np.linalg.matrix_power(a, -2))",
    matrix(3, 3),
)
for orders, shape in [("None 1 np.inf -np.inf 3 0", (6,)), ('None "fro" 1 -1 np.inf', (3, 4)), ('2 -2 "nuc"', (3, 4))]:
    calls = ", ".join(f"np.linalg.norm(x, ord={order})" for order in orders.split())
    case(f"lambda x: [{calls}]", f32(*shape) if len(shape) == 1 else matrix(*shape))
case(
    "lambda x: (np.linalg.norm(x, axis=-1, keepdims=True), np.linalg.norm(x, axis=(0, 2)), np.linalg.norm(x))",
    f32(2, 3, 4),
)
case(
    "lambda x: (np.linalg.vector_norm(x), np.linalg.vector_norm(x, axis=(0, 1), ord=1), np.linalg.matrix_norm(x, keepdims=True))",
    f32(2, 3, 4),
)
case("lambda x: np.linalg.norm(x)", uniform(5, dtype="complex64"))

# Determinants, inverses and solutions
for shape in [(2, 2), (3, 3), (2, 5, 5)]:
    case("lambda a: np.linalg.det(a)", matrix(*shape))
case("lambda a: np.linalg.slogdet(a)", matrix(3, 4, 4))
case("lambda a: np.linalg.slogdet(a)", fixed([[1, 2], [2, 4]]), modes=FORWARD)
for shape in [(1, 1), (4, 4), (2, 3, 3)]:
    case("lambda a: np.linalg.inv(a)", matrix(*shape))
for a, b in [((4, 4), (4,)), ((4, 4), (4, 2)), ((2, 3, 3), (2, 3, 2)), ((2, 3, 3), (3,))]:
    case("lambda a, b: np.linalg.solve(a, b)", matrix(*a), f32(*b))
case("lambda a, b: np.linalg.solve(a, b)", fixed([[0, 2, 1], [1e-8, 0, 3], [4, 1, 0]]), f32(3))  # Needs pivoting.
case(
    "lambda a, b: np.linalg.solve(a + 4 * np.eye(3), b)",
    uniform(3, 3, lo=-1, hi=1, dtype="complex64"),
    uniform(3, dtype="complex64"),
)
case(
    "lambda a, b: (np.linalg.tensorinv(a.reshape((2, 3, 6))), np.linalg.tensorsolve(a.reshape((6, 2, 3)), b))",
    matrix(6, 6),
    f32(6),
)
for shape in [(5, 3), (2, 2, 4)]:
    case("lambda a: np.linalg.pinv(a)", matrix(*shape), **DECOMPOSITION)
case(
    "lambda a: np.linalg.pinv(a, rtol=0.001)", fixed([[1, 2, 3], [2, 4, 6], [1, 0, 1]]), modes=FORWARD, **DECOMPOSITION
)
case("lambda a, b: np.linalg.lstsq(a, b)", matrix(6, 3), f32(6, 2), **DECOMPOSITION)
case("lambda a, b: item(np.linalg.lstsq(a, b), 0)", matrix(2, 4), f32(2), **DECOMPOSITION)
case("lambda a: (np.linalg.matrix_rank(a), np.linalg.matrix_rank(a[:, :2] @ a[:2], rtol=0.001))", positive(4, 4))
case("lambda a: (np.linalg.cond(a), np.linalg.cond(a, p=1))", matrix(4, 4), **DECOMPOSITION)
throws("lambda a: np.linalg.inv(a)", f32(2, 3), mentions="2.*3|square")
throws("lambda a, b: np.linalg.solve(a, b)", f32(3, 3), f32(4), mentions="3.*4|4.*3")

# Cholesky and QR
case("lambda a: np.linalg.cholesky(a)", positive(4, 4))
case("lambda a: np.linalg.cholesky(a, upper=True)", positive(2, 3, 3))
case("lambda a: np.any(np.isnan(np.linalg.cholesky(a)))", fixed([[1, 2], [2, 1]]))
for shape, modes in [((4, 4), "jit vmap jvp vjp"), ((2, 5, 3), "jit vmap jvp vjp"), ((3, 5), FORWARD)]:
    case(
        """
    def f(a):
        q, r = np.linalg.qr(a)
        return q @ r, np.abs(q), r * r
    """,
        matrix(*shape),
        modes=modes,
        **DECOMPOSITION,
    )
case(
    """
def f(a):
    q, r = np.linalg.qr(a, mode="complete")
    return q @ r, q.T @ q, np.abs(r), np.abs(np.linalg.qr(a, mode="r"))
""",
    matrix(5, 3),
    modes=FORWARD,
)

# Eigenvalues and singular values
for shape in [(4, 4), (2, 3, 3)]:
    case(
        """
    def f(a):
        w, v = np.linalg.eigh(a)
        return w, v * v, (v * np.log(w)[..., None, :]) @ np.swapaxes(v, -1, -2)
    """,
        positive(*shape),
        **DECOMPOSITION,
    )
case("lambda a: np.linalg.eigvalsh(a + a.T)", f32(5, 5), **DECOMPOSITION)
case("lambda a: np.linalg.eigvalsh(a + np.conj(a.T))", uniform(3, 3, dtype="complex64"))
for shape in [(4, 4), (5, 3), (2, 2, 4)]:
    case(
        """
    def f(a):
        u, s, vh = np.linalg.svd(a, full_matrices=False)
        return s, u * u, vh * vh, u @ vh
    """,
        matrix(*shape),
        **DECOMPOSITION,
    )
case(
    """
def f(a):
    u, s, vh = np.linalg.svd(a)
    return u.T @ u, (u[:, :3] * s) @ vh
""",
    matrix(5, 3),
    modes=FORWARD,
)
case("lambda a: (np.linalg.svd(a, compute_uv=False), np.linalg.svdvals(a))", matrix(2, 3, 4), **DECOMPOSITION)
case(
    "lambda a, e: np.sort(np.real(np.linalg.eigvals(a + e)))",
    positive(4, 4),
    f32(4, 4, lo=-0.1, hi=0.1),
    cpu_only=True,
    **DECOMPOSITION,
)
case(
    """
def f(a):
    w, v = np.linalg.eig(a)
    return np.sort(np.real(w)), np.sort(np.imag(w)), np.abs(a @ v - v * w), np.linalg.norm(v, axis=0)
""",
    fixed([[0, -2, 1], [3, 1, 0], [0.5, 0, 4]]),
    modes=FORWARD,
    cpu_only=True,
)

# Larger matrices, kept well conditioned by a multiple of the identity
case("lambda a: np.linalg.cholesky(a @ a.T + 30 * np.eye(64))", f32(64, 64), **DECOMPOSITION)
case("lambda a, b: np.linalg.solve((a + 20 * np.eye(50))[::-1], b)", f32(50, 50), f32(50, 3), **DECOMPOSITION)
case("lambda a: np.linalg.slogdet(a @ a.T + 30 * np.eye(48))", f32(48, 48), **DECOMPOSITION)
case("lambda a: np.abs(item(np.linalg.qr(a + 20 * np.eye(60, 40)), 1))", f32(60, 40), modes=FORWARD, **DECOMPOSITION)
case("lambda a: np.linalg.eigvalsh(0.1 * (a + a.T) + np.diag(np.arange(40)))", f32(40, 40), **DECOMPOSITION)
case("lambda a: np.linalg.svdvals(a)", f32(56, 41), modes=FORWARD, **DECOMPOSITION)

# Double precision
DOUBLE = dict(x64=True, rtol=1e-9)
case(
    "lambda a, b: (np.linalg.solve(a, b), np.linalg.inv(a), np.linalg.det(a))",
    matrix(5, 5, dtype="float64"),
    uniform(5, dtype="float64"),
    **DOUBLE,
)
case("lambda a: (np.linalg.cholesky(a), np.linalg.eigvalsh(a))", positive(5, 5, dtype="float64"), **DOUBLE)
case("lambda a: (np.linalg.svdvals(a), np.linalg.pinv(a))", matrix(5, 3, dtype="float64"), **DOUBLE)
case("lambda a: np.linalg.inv(a @ a.T + np.eye(40, dtype=np.float64))", uniform(40, 40, dtype="float64"), **DOUBLE)
