"""Options, complex values and degenerate matrices in numpy.linalg, lax.linalg and scipy.linalg."""

from oracle import case, drawn, f32, fixed, i32, throws, uniform

import numpy

FORWARD = "jit vmap"
ONCE = "jit"
LOOSE = {"rtol": 1e-3}


def c64(*shape):
    return uniform(*shape, dtype="complex64")


def dominant(*shape):
    """A matrix whose diagonal dominates and grows, so that it is well conditioned and its spectrum is spread out."""
    diagonal = numpy.eye(*shape[-2:]) * (4 + 2 * numpy.arange(shape[-1]))
    return drawn(lambda r: numpy.round(r.uniform(-1, 1, shape) + diagonal, 3))


def linalg_case(source, *inputs, **options):
    """A case that stays on the CPU if it needs a general eigendecomposition."""
    needs_cpu = any(name in source for name in ("eig(", "eigvals(", "schur(", "sqrtm("))
    case(source, *inputs, cpu_only=needs_cpu, **options)


def complex_case(body, *shape, modes="jvp vjp", **options):
    """A case on the complex matrix `a`, made of two real ones so that its derivatives are checked too."""
    source = f"""
def f(re, im):
    a = lax.complex(re, im)
    {body.strip()}
    return [tree.map(np.real, out), tree.map(np.imag, out)]
"""
    linalg_case(source, dominant(*shape), f32(*shape, lo=-1, hi=1), modes=modes, **LOOSE, **options)


# Complex values and their derivatives
complex_case("out = [np.linalg.inv(a), np.linalg.det(a), np.linalg.slogdet(a), item(lax.linalg.lu(a), 0)]", 4, 4)
complex_case(
    """
    p = a @ np.conj(a.T)
    out = [np.linalg.cholesky(p), scipy.linalg.cholesky(p)]
    """,
    3,
    3,
)
# JAX transposes this solve as if a Hermitian matrix were symmetric, so its vjp contradicts its own jvp.
complex_case('out = scipy.linalg.solve(a @ np.conj(a.T), a, assume_a="pos")', 3, 3, modes="jvp")
complex_case(
    """
    out = [
        scipy.linalg.solve_triangular(a, a.T, trans="C"),
        lax.linalg.triangular_solve(a, a.T, lower=True, conjugate_a=True, unit_diagonal=True),
        scipy.linalg.lu_solve(scipy.linalg.lu_factor(a[::-1]), a[0], trans=2),
    ]
    """,
    3,
    3,
)
complex_case("out = [np.linalg.qr(a), np.linalg.qr(a.T)]", 4, 3)
complex_case(
    """
    w, v = np.linalg.eigh(a)
    out = [w, (v * np.sin(w)) @ np.conj(v.T)]
    """,
    3,
    3,
)
complex_case(
    """
    u, s, vh = np.linalg.svd(a, full_matrices=False)
    out = [s, u @ vh, np.linalg.pinv(a)]
    """,
    3,
    4,
)
complex_case("out = scipy.linalg.expm(a / 4)", 2, 2, modes="jvp")
linalg_case("lambda a, b: np.linalg.solve(a + 9 * np.eye(12), b)", c64(12, 12), c64(12, 2), modes=ONCE, **LOOSE)

# Second derivatives
linalg_case(
    "lambda a: [hessian(np.linalg.det)(a), hessian(lambda x: item(np.linalg.slogdet(x), 1))(a)]",
    dominant(4, 4),
    modes="",
    **LOOSE,
)
linalg_case(
    """
    def f(a):
        def loss(x):
            p = x @ x.T
            spectra = np.sum(np.sqrt(np.linalg.eigvalsh(p))) + np.sum(np.linalg.svdvals(x) ** 3)
            return spectra + np.sum(np.linalg.solve(x, x[0]) ** 2) + np.sum(np.linalg.cholesky(p))
        return grad(lambda x: np.sum(grad(loss)(x) ** 2))(a)
    """,
    dominant(3, 3),
    modes=ONCE,
    **LOOSE,
)

# Broadcasting, and mapping over one operand only
linalg_case(
    "lambda a, b: (np.linalg.solve(a, b), np.linalg.solve(a[0], b), np.linalg.solve(a[:, None], b[0]))",
    dominant(2, 3, 3),
    f32(4, 1, 3, 2),
    modes="vmap vjp",
)
linalg_case(
    """
    def f(a, b):
        solve = lambda x: (scipy.linalg.solve_triangular(a, x), np.linalg.solve(a, x))
        return vmap(solve)(b), vmap(lambda x: np.linalg.solve(x, b[0]))(np.stack([a, a.T]))
    """,
    dominant(3, 3),
    f32(5, 3),
    modes="vjp",
)

# Singular, non-finite, badly scaled and empty matrices
case(
    "lambda a: (np.linalg.cholesky(a), np.linalg.svd(a[:1]), np.linalg.eigh(a[:1]), np.linalg.slogdet(a))",
    fixed([[[1, numpy.nan], [2, 1]], [[1, 2], [2, 1]], [[4, 2], [2, 1]]]),
    modes=ONCE,
)
case(
    "lambda a: (np.linalg.inv(a), np.linalg.cond(a, p=1), lax.linalg.lu(a), lax.linalg.lu(0 * a), np.linalg.qr(0 * a))",
    fixed([[1, 2], [2, 4]]),
    modes=ONCE,
)
linalg_case(
    "lambda a: grad(np.linalg.det)(a)",
    fixed([[1, 2, 0, 1], [0, 1, 3, 1], [2, 0, 1, 1], [1, 3, 3, 2]]),
    modes=ONCE,
    **LOOSE,
)
linalg_case("lambda a: np.linalg.det(np.diag(a))", fixed([1e30, 1e30, 1e-30, -1e-30]), modes=ONCE)
case(
    """
    def f(a, scale):
        x = a * scale[:, None, None]
        values = [np.linalg.svdvals(x), np.linalg.eigvalsh(x), np.linalg.qr(x, mode="r")[:, 0]]
        return np.stack(values) / scale[:, None]
    """,
    dominant(3, 3),
    fixed([1e-25, 1e25]),
    modes=ONCE,
)
case(
    """
    def f(a):
        square = a[:, :0]
        factors = [np.linalg.svd(a), np.linalg.qr(a.T, mode="complete"), lax.linalg.lu(a.T), np.linalg.eigh(square)]
        solutions = [np.linalg.inv(square), np.linalg.solve(np.eye(2), a.T), np.linalg.pinv(a)]
        scalars = [np.linalg.det(square), np.linalg.slogdet(square), np.linalg.norm(a, ord=2)]
        return factors, solutions, scalars, np.linalg.cholesky(np.zeros((0, 2, 2)))
    """,
    f32(0, 2),
    modes=ONCE,
)

# Options of numpy.linalg
linalg_case(
    """
    def f(a):
        lower = np.linalg.eigvalsh(a, symmetrize_input=False)
        upper = item(np.linalg.eigh(a, "U", False), 0)
        return lower, upper, np.linalg.cholesky(a, symmetrize_input=False), np.linalg.slogdet(a[::-1], method="qr")
    """,
    dominant(3, 3),
    modes=ONCE,
)
linalg_case(
    """
    def f(a):
        x = a + a.T - 12 * np.eye(3)
        u, s, vh = np.linalg.svd(x, hermitian=True)
        return s, u @ vh, np.linalg.pinv(x, hermitian=True), np.linalg.matrix_rank(x, hermitian=True, tol=3.0)
    """,
    dominant(3, 3),
    modes="jvp",
    **LOOSE,
)
case(
    """
    def f(a):
        h, taus = np.linalg.qr(a, mode="raw")
        products = [lax.linalg.ormqr(h.T, taus, a, transpose=True), lax.linalg.ormqr(h.T, taus, a.T, left=False)]
        return h, taus, lax.linalg.householder_product(h.T, taus), products
    """,
    f32(4, 3),
    modes=ONCE,
    **LOOSE,
)
linalg_case('lambda a: np.linalg.qr(a, mode="complete")', dominant(4, 2), modes="jvp vjp", **LOOSE)
case("lambda a: scipy.linalg.qr(a, pivoting=True)", dominant(3, 4), modes="vmap jvp", **LOOSE)
linalg_case("lambda a: lax.linalg.lu(a)", f32(2, 3, 5), modes="jvp vjp", **LOOSE)
linalg_case(
    "lambda a, b: (np.linalg.lstsq(a, b, rcond=0.01), np.linalg.pinv(a, rcond=0.01), np.linalg.matrix_rank(b))",
    fixed([[1, 2, 3], [2, 4, 6], [1, 0, 1], [0, 1, 1]]),
    f32(4),
    modes=ONCE,
    **LOOSE,
)
linalg_case("lambda a, b: np.linalg.lstsq(a, b, numpy_resid=True)", dominant(2, 3), f32(2), modes="", **LOOSE)
linalg_case(
    """
    def f(x):
        matrices = [np.linalg.norm(x, ord=-np.inf, axis=(2, 0), keepdims=True), np.linalg.matrix_norm(x, ord=-1)]
        return matrices, np.linalg.vector_norm(x, ord=-1.5, axis=(0, 2)), np.linalg.norm(x, keepdims=True)
    """,
    f32(2, 3, 4),
    modes="vjp",
)
linalg_case(
    "lambda a: (np.linalg.matrix_power(a, 6), np.linalg.det(a), np.linalg.norm(a), np.linalg.trace(a, offset=1))",
    i32(2, 3, 3, lo=-3, hi=4),
    modes=ONCE,
)
linalg_case(
    "lambda a, b: np.linalg.tensorsolve(a.reshape((2, 3, 6)), b, axes=(0, 1))", dominant(6, 6), f32(6), modes=ONCE
)
throws("lambda a: np.linalg.cholesky(a)", f32(3), mentions="square")
throws("lambda a: np.linalg.norm(a, ord=3)", f32(2, 2), mentions="order")
throws("lambda a: jvp(np.linalg.svd, (a,), (a,))", f32(3, 2), mentions="fullMatrices")

# The rest of lax.linalg
case(
    "lambda dl, d, du, b: lax.linalg.tridiagonal_solve(dl, d + 1, du, b)",
    fixed([0, 3, -1, 4, 2]),
    f32(5, lo=0, hi=1),
    fixed([1, -2, 1, -3, 0]),
    f32(5, 2),
    **LOOSE,
)
case(
    """
    def f(a, w):
        updated = lax.linalg.cholesky_update(np.triu(a), w)
        product = lax.linalg.symmetric_product(a, a, alpha=2.0, beta=0.5, symmetrize_output=True)
        return updated, product, lax.linalg.triangular_solve(a, w), lax.linalg.triangular_solve(a, w, left_side=True)
    """,
    dominant(4, 4),
    f32(4),
    modes=ONCE,
)
case("lambda p: lax.linalg.lu_pivots_to_permutation(p, 5)", i32(2, 3, lo=0, hi=5), modes=ONCE)
case(
    """
    def f(a):
        forms = [lax.linalg.tridiagonal(a), lax.linalg.tridiagonal(a, lower=False)]
        return forms, lax.linalg.hessenberg(a), scipy.linalg.hessenberg(a, calc_q=True)
    """,
    c64(4, 4),
    modes=ONCE,
    **LOOSE,
)

# General eigenproblems
linalg_case(
    "lambda a: (np.linalg.eigvals(a), np.abs(item(np.linalg.eig(a), 1)), np.abs(item(lax.linalg.eig(a), 1)))",
    f32(2, 6, 6),
    modes=ONCE,
    **LOOSE,
)
linalg_case(
    "lambda a: np.linalg.eigvals(a)",
    fixed([[[0, 0, 1], [1, 0, 0], [0, 1, 0]], [[2, 1, 0], [0, 2, 1], [0, 0, 2]]]),
    modes=ONCE,
)
linalg_case(
    """
    def f(a):
        w, left, right = lax.linalg.eig(a, enable_eigvec_derivs=True)
        order = np.argsort(np.real(w) + 0.01 * np.imag(w))
        return np.imag(w[order]), np.real(left * left)[:, order], np.imag(right * right)[:, order]
    """,
    fixed([[0, -2, 1], [3, 1, 0], [0.5, 0, 4]]),
    modes="jvp vjp",
    **LOOSE,
)
complex_case("out = np.sort(np.linalg.eigvals(a))", 4, 4)
linalg_case(
    """
    def f(a):
        t, z = scipy.linalg.schur(a)
        ct, cz = scipy.linalg.rsf2csf(t, z)
        return np.diag(t), z @ t @ z.T, np.diag(ct), cz @ np.triu(ct) @ np.conj(cz.T)
    """,
    f32(5, 5),
    modes=ONCE,
    **LOOSE,
)
linalg_case(
    "lambda a, b, c: (scipy.linalg.sqrtm(a), scipy.linalg.solve_sylvester(a, b, c))",
    dominant(4, 4),
    dominant(3, 3),
    f32(4, 3),
    modes=FORWARD,
    **LOOSE,
)

# The rest of scipy.linalg
linalg_case(
    """
    def f(a, e):
        triangular = scipy.linalg.expm(np.triu(a), upper_triangular=True)
        return triangular, scipy.linalg.expm_frechet(a, e), scipy.linalg.expm(100 * a, max_squarings=2)
    """,
    f32(3, 3),
    f32(3, 3),
    modes=ONCE,
    **LOOSE,
)
linalg_case(
    """
    def f(a, c):
        polars = [scipy.linalg.polar(a), scipy.linalg.polar(a, side="left", method="svd")]
        return polars, scipy.linalg.qr_multiply(a, c), scipy.linalg.qr(a, mode="r")
    """,
    dominant(4, 3),
    f32(4),
    modes=ONCE,
    **LOOSE,
)
linalg_case(
    'lambda d, e: scipy.linalg.eigh_tridiagonal(d, e, eigvals_only=True, select="i", select_range=(1, 3))',
    f32(5),
    f32(4),
    modes=ONCE,
    **LOOSE,
)
linalg_case(
    """
    def f(c, r):
        hankels = [scipy.linalg.hankel(c, r), scipy.linalg.hankel(c)]
        sliding = [scipy.linalg.toeplitz(c, r), hankels, scipy.linalg.circulant(c)]
        convolutions = [
            scipy.linalg.convolution_matrix(c, 2),
            scipy.linalg.convolution_matrix(c, 6, "same"),
            scipy.linalg.convolution_matrix(c, 2, "same"),
            scipy.linalg.convolution_matrix(c, 3, mode="valid"),
        ]
        return sliding, convolutions, scipy.linalg.companion(c), scipy.linalg.leslie(c, r), scipy.linalg.fiedler(c)
    """,
    f32(2, 4, lo=1, hi=3),
    f32(3),
    modes="jit vjp",
)
linalg_case(
    """
    def f():
        inverses = [scipy.linalg.invpascal(4), scipy.linalg.invpascal(4, kind="upper")]
        pascals = [scipy.linalg.pascal(4), scipy.linalg.pascal(5, "lower"), inverses]
        helmerts = [scipy.linalg.helmert(4), scipy.linalg.helmert(3, True)]
        orthogonal = [scipy.linalg.hadamard(4), helmerts, scipy.linalg.dft(5, "sqrtn")]
        return pascals, orthogonal, scipy.linalg.hilbert(3), scipy.linalg.invhilbert(4), scipy.linalg.block_diag()
    """,
    modes=ONCE,
)
