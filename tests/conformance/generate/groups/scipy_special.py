"""The commonly used functions of scipy.special."""

from oracle import case, f32, fixed, uniform

SPECIAL = dict(rtol=5e-4)

for names, *ranges in [
    ("erf erfc", (-3, 3)),
    ("erfinv", (-0.98, 0.98)),
    ("expit", (-8, 8)),
    ("logit entr", (0.02, 0.98)),
    ("ndtr log_ndtr", (-4, 4)),
    ("ndtri", (0.01, 0.99)),
    ("gammaln", (0.1, 30)),
    ("gamma", (0.2, 6)),
    ("digamma", (0.2, 20)),
    ("i0 i1 i0e i1e", (-5, 5)),
    ("betaln beta", (0.3, 6), (0.3, 6)),
    ("gammainc gammaincc", (0.5, 8), (0.2, 10)),
    ("xlogy xlog1py", (-2, 2), (0.1, 4)),
    ("rel_entr kl_div", (0.05, 1), (0.05, 1)),
]:
    arguments = ", ".join("xy"[: len(ranges)])
    calls = ", ".join(f"scipy.special.{name}({arguments})" for name in names.split())
    case(f"lambda {arguments}: [{calls}]", *(f32(8, lo=lo, hi=hi) for lo, hi in ranges), **SPECIAL)
case("lambda x: scipy.special.betainc(2.5, 1.5, x)", f32(8, lo=0.02, hi=0.98), **SPECIAL)
case(
    "lambda x: (scipy.special.polygamma(np.array(1, dtype=np.int32), x), scipy.special.zeta(2.5, x))",
    f32(6, lo=0.5, hi=6),
    modes="jit vmap",
    **SPECIAL,
)
case("lambda x: scipy.special.multigammaln(x, 3)", f32(5, lo=1.5, hi=8), **SPECIAL)
case("lambda n: scipy.special.factorial(n)", fixed([0, 1, 2, 5, 10], "int32"), atol=0, **SPECIAL)
case(
    "lambda x: (scipy.special.softmax(x, axis=1), scipy.special.log_softmax(x, axis=0), scipy.special.logsumexp(x))",
    f32(3, 4),
)
case(
    "lambda x, b: scipy.special.logsumexp(x, axis=1, b=b, return_sign=True)",
    f32(2, 3, lo=-0.3, hi=0.3),
    fixed([[1, -4, 0.5], [3, -0.5, 1]]),
)

# Tails, negative arguments and the ends of domains
case("lambda x: scipy.special.erfc(x)", fixed([2, 4, 6, 8.5]), atol=0, **SPECIAL)
case("lambda x: scipy.special.log_ndtr(x)", fixed([-30, -12, -6, -1]), rtol=2e-3, atol=0)
case("lambda p: scipy.special.ndtri(p)", fixed([0, 1e-20, 1e-6, 0.5, 1]), modes="jit vmap", **SPECIAL)
case(
    "lambda x: (scipy.special.gammaln(x), scipy.special.gamma(x), scipy.special.gammasgn(x), scipy.special.digamma(x))",
    fixed([-0.3, -1.7, -2.25, -3.6]),
    modes="jit vmap",
    **SPECIAL,
)
case(
    "lambda x, y: (scipy.special.xlogy(x, y), scipy.special.entr(x), scipy.special.rel_entr(x, y), scipy.special.logit(x))",
    fixed([0, 0, 1, 0.5]),
    fixed([0, 2, 0, 0.5]),
    modes="jit vmap",
)
case(
    "lambda x: (scipy.special.erfc(x), scipy.special.gammaln(x), scipy.special.ndtri(x), scipy.special.i0(x))",
    uniform(6, lo=0.05, hi=0.95, dtype="float64"),
    x64=True,
    rtol=1e-9,
)
