"""The rest of scipy.special, and the special functions of lax at the ends of their domains."""

from math import inf, nan

from oracle import case, f32, fixed, throws, uniform

VALUES = "jit"
LOOSE = dict(rtol=5e-4)


def calls(names, arguments):
    return f"lambda {arguments}: [{', '.join(f'scipy.special.{name}({arguments})' for name in names.split())}]"


def grid(names):
    """Each function on every pair of elements of its one argument."""
    return f"lambda x: [{', '.join(f'scipy.special.{name}(x[:, None], x[None])' for name in names.split())}]"


def f64(*shape, lo, hi):
    return uniform(*shape, lo=lo, hi=hi, dtype="float64")


# Ordinary ranges, with derivatives, and again in float64.
for names, *ranges in [
    ("erfcx dawsn fresnel", (-3, 6)),
    ("exp1 expi sici loggamma", (0.05, 9)),
    ("spence", (0.05, 0.95)),  # From 1 to 2, JAX's gradient is NaN.
    ("boxcox boxcox1p poch", (0.2, 5), (-0.1, 2)),
    ("owens_t", (-3, 3), (-4, 4)),
    ("zeta", (1.2, 6), (0.2, 9)),
    ("comb", (5, 12), (0.5, 4)),
    ("hyp1f1", (0.2, 3), (0.5, 4), (-2, 8)),
    ("hyp2f1", (0.2, 2), (0.2, 2), (1, 4), (0.05, 0.88)),
]:
    program = calls(names, ", ".join("xyzw"[: len(ranges)]))
    # The gradients of hyp1f1 and hyp2f1 have more shaders than a software GPU compiles in good time.
    case(program, *(f32(8, lo=lo, hi=hi) for lo, hi in ranges), modes="vjp", slow="hyp" in names, **LOOSE)
    case(program, *(f64(8, lo=lo, hi=hi) for lo, hi in ranges), x64=True, rtol=1e-8, modes=VALUES)
case(
    "lambda x: (scipy.special.expn(0, x), scipy.special.expn(3, x), scipy.special.expi(-x))",
    f32(6, lo=0.1, hi=4),
    modes=VALUES,
    **LOOSE,
)
case(
    "lambda x: (scipy.special.expn(3, x), scipy.special.polygamma(np.arange(4)[:, None], x))",
    f32(4, lo=0.3, hi=4),
    modes="vjp",
    **LOOSE,
)
case(calls("wofz erfcx gamma loggamma", "z"), uniform(12, lo=-4, hi=4, dtype="complex64"), modes=VALUES, **LOOSE)
case(calls("wofz gamma loggamma", "z"), uniform(12, lo=-4, hi=4, dtype="complex128"), x64=True, rtol=1e-9, modes=VALUES)
case("lambda x: scipy.special.bessel_jn(x, v=4)", f64(2, 3, lo=0.5, hi=12), x64=True, rtol=1e-9)
case("lambda x: scipy.special.bessel_jn(x, v=2, n_iter=16)", f32(3, lo=3, hi=6), modes="vjp", **LOOSE)
case(
    "lambda n, m, t, p: scipy.special.sph_harm_y(n, m, t, p, n_max=5)",
    fixed([0, 1, 2, 3, 5, 5], "int32"),
    fixed([0, -1, 1, -2, 5, 0], "int32"),
    f32(6, lo=0.1, hi=3),
    f32(6, lo=0, hi=6),
    modes=VALUES,
    **LOOSE,
)
case("lambda: (scipy.special.bernoulli(0), scipy.special.bernoulli(13))", **LOOSE)
case(
    "lambda a, x: (lax.igamma_grad_a(a, x), lax.random_gamma_grad(a, x))",
    f32(9, lo=0.1, hi=9),
    f32(9, lo=0.05, hi=12),
    modes="vmap",
    **LOOSE,
)
case(
    "lambda a, x: (lax.igamma(a, x), lax.igammac(a, x))",
    f64(9, lo=0.1, hi=40),
    f64(9, lo=0.05, hi=50),
    x64=True,
    rtol=1e-9,
)
case(
    "lambda a, b, x: lax.betainc(a, b, x)",
    f32(3, 1, lo=0.2, hi=9),
    f32(1, 4, lo=0.2, hi=9),
    f32(3, 4, lo=0, hi=1),
    modes="vmap",
    **LOOSE,
)
case(
    "lambda x: (scipy.special.softmax(x), scipy.special.log_softmax(x), scipy.special.log_ndtr(x, series_order=5))",
    f32(2, 3),
    modes="vjp",
)

# The ends of domains.
ends = fixed([nan, -1, 0, 1, inf])
case(grid("gammainc gammaincc xlogy xlog1py"), ends, modes=VALUES)
case(grid("rel_entr kl_div comb"), fixed([-1, 0, 1, 3]), modes=VALUES)
case("lambda x: scipy.special.comb(x[:, None], x[None], repetition=True)", fixed([-1, 0, 1, 3]), modes=VALUES)
case(grid("beta betaln poch"), fixed([-2.25, -0.6, 0.5, 3]), modes=VALUES, **LOOSE)
case(grid("beta"), fixed([-3, -1, 0, 1, 2.5]), modes=VALUES, **LOOSE)
case(grid("boxcox boxcox1p"), fixed([-1, 0, 2]), modes=VALUES)
case(
    "lambda a, x: lax.betainc(a[:, None, None], a[None, :, None], x[None, None])",
    ends,
    fixed([-1, 0, 0.5, 1]),
    modes=VALUES,
)
case(
    "lambda s, q: (lax.zeta(s[:, None], q[None]), lax.polygamma(s[:, None] - 1, q[None]))",
    fixed([0.5, 1, 2, 2.5, 3]),
    fixed([-1, -0.25, 0, 1]),
    modes=VALUES,
    **LOOSE,
)
case(
    calls("gamma gammasgn loggamma factorial ndtr log_ndtr ndtri logit entr", "x"),
    fixed([nan, -inf, -2, -0.0, 0, 1, inf]),
    modes=VALUES,
)
case(calls("dawsn fresnel erfcx sici spence", "x"), fixed([nan, 0, 1.7, inf]), modes=VALUES)
case("lambda x: scipy.special.hyp2f1(0.5, 1.25, x[0], x[1:])", fixed([2.5, 0, 0.95, 1]), modes=VALUES, **LOOSE)

throws("lambda x: grad(lambda a: lax.betainc(a, 2.0, 0.5))(x)", f32(lo=1), mentions="betainc")
throws("lambda x: scipy.special.polygamma(x, x)", f32(2), mentions="integer")
throws("lambda x: scipy.special.factorial(x, exact=True)", f32(2), mentions="exact")
