"""The rest of scipy.stats: every function of each distribution, inside and outside its support, and sample statistics."""

import math

from oracle import case, f32, fixed, i32, key

TAILS = "cdf logcdf sf logsf"
LINE = fixed([-3, -0.5, 0.25, 0.6, 1.1, 2.25, 4])
CHANCES = fixed([-0.5, 0, 0.1, 0.7, 1, math.nan])
COUNTS = fixed([-1, 0, 1, 2, 5, 6, 7], "int32")


def law(name, functions, arguments, *inputs, modes=""):
    """Applies each of `functions` to `arguments`, of which `x` and `a` are drawn from `inputs`."""
    calls = ", ".join(f"scipy.stats.{name}.{function}({arguments})" for function in functions.split())
    case(
        f"lambda {', '.join('xa'[: len(inputs)])}: [{calls}]",
        *inputs,
        modes=modes,
        rtol=5e-4,
    )


for name in ["cauchy", "gumbel_l", "gumbel_r"]:
    law(name, f"logpdf pdf {TAILS}", "x, a, 2", LINE, f32(), modes="vjp")
law("logistic", "sf", "x, 0.5, a", LINE, f32(lo=1, hi=2), modes="jvp")
law("expon", f"logpdf {TAILS}", "x, 0.5, 2", LINE)
law("pareto", f"logpdf {TAILS}", "x, 1.5, 0.25, 2", LINE)
law("gamma", f"logpdf {TAILS}", "x, a=2.5, loc=0.25, scale=2", LINE)
law("chi2", f"logpdf {TAILS}", "x, 3, 0.25, 2", LINE)
law("beta", f"logpdf {TAILS}", "x, 2.5, 1.5, 0.25, 2", LINE)
law("beta", "logpdf", "0.5, x, 1.5", LINE)
law("uniform", "logpdf cdf", "x, 0.1, 0.2", fixed([0.05, 0.1, 0.2, 0.3, 0.35]))
law("truncnorm", f"logpdf {TAILS}", "x, -1, 1.5, 0.25, 2", LINE)
law("truncnorm", "logpdf cdf sf", "x, a, np.inf", fixed([4.5, 6.5, 7]), fixed([[4], [6]]))
law("truncnorm", "logpdf logcdf", "x, a, 2.5", f32(4, lo=0.5, hi=2), f32(lo=-1, hi=0), modes="vjp")
law("gennorm", "logpdf pdf cdf", "x, a", LINE, f32(lo=1, hi=3), modes="vjp")
law("wrapcauchy", "logpdf pdf", "x, a", LINE, fixed([[0.3], [1.5]]))
law("vonmises", "logpdf", "x, a", LINE, fixed([[200], [-1]]))
law("norm", "logpdf logcdf logsf", "x, 0, a", fixed([-30, 0, 30]), fixed([[1], [-2]]))
law("t", "logpdf", "x, a, 1, -2", LINE, fixed([[0.5], [30]]))
for name, parameters in [
    ("norm", ""),
    ("expon", ""),
    ("uniform", ""),
    ("gumbel_l", ""),
    ("gumbel_r", ""),
    ("pareto", "3, "),
]:
    law(name, "ppf", f"x, {parameters}1, 2", CHANCES)

law("bernoulli", "logpmf cdf", "x, a", COUNTS, fixed([[0], [0.3], [1]]))
law("bernoulli", "ppf", "x, a", CHANCES, fixed([[0.5], [2]]))
law("binom", "logpmf pmf", "x, 5, a, 1", COUNTS, fixed([[0], [0.3], [1]]))
law("betabinom", "logpmf", "x, 5, a, 1.5, loc=1", COUNTS, fixed([[0.5], [-1]]))
law("geom", "logpmf", "x, a, 1", COUNTS, fixed([[0.3], [1]]))
law("nbinom", "logpmf", "x, 2.5, a, 1", COUNTS, fixed([[0.3], [1]]))
law("poisson", "logpmf cdf", "x, a, 1", fixed([0, 1, 2.5, 4]), fixed([[0], [3]]))
law("poisson", "entropy", "x", fixed([0, 0.01, 3, 25, 60, 5000]))

case(
    "lambda x, m: (scipy.stats.multivariate_normal.logpdf(x, m, 2.5), scipy.stats.multivariate_normal.logpdf(x, 1, 2.5))",
    f32(2, 3),
    f32(3),
)
case(
    "lambda x, m, a: scipy.stats.multivariate_normal.logpdf(x, m, a @ a.mT + np.eye(2))",
    f32(4, 1, 2),
    f32(2),
    f32(3, 2, 2),
    modes="vjp",
)
law("dirichlet", "logpdf pdf", "x, a", fixed([[0.25, 0.5, -0.25], [0.5, 0.75, 0.5]]), f32(3, lo=0.5, hi=3))
law("multinomial", "logpmf pmf", "x, np.array([4, 5]), a", fixed([1, 0, 3], "int32"), fixed([0.25, 0, 0.75]))

# Samples
TIES = i32(4, 6, lo=0, hi=4)
case(
    "lambda x: (scipy.stats.mode(x), scipy.stats.mode(x, 1, keepdims=True).count, scipy.stats.mode(x, None, keepdims=True))",
    TIES,
    modes="jit",
)
case("lambda x: (scipy.stats.mode(x), scipy.stats.rankdata(x))", fixed([1, math.nan, 2, math.nan]), modes="")
ranks = ", ".join(f'scipy.stats.rankdata(x, "{method}", axis=1)' for method in ["min", "max", "dense", "ordinal"])
case(f"lambda x: [scipy.stats.rankdata(x), {ranks}]", TIES, modes="")
case(
    'lambda x: (scipy.stats.sem(x), scipy.stats.sem(x, None, 0, "omit"), scipy.stats.sem(x, 1, nan_policy="omit", keepdims=True))',
    fixed([[1, 2, 4], [3, math.nan, 8]]),
    modes="jit",
)

case(
    """
def f(data, weights, x):
    kde = scipy.stats.gaussian_kde(data, "silverman", weights)
    return kde.evaluate(x), kde.logpdf(x[:, 0]), kde.integrate_gaussian(x[:, 1], np.eye(2)), kde.inv_cov, kde.neff
""",
    f32(2, 9),
    f32(9, lo=0.5, hi=2),
    f32(2, 3),
    rtol=1e-3,
    modes="jit vjp",
)
case(
    """
def f(data, k):
    kde = scipy.stats.gaussian_kde(data)
    other = scipy.stats.gaussian_kde(data[:4], bw_method=0.5)
    return jit(lambda e: e.pdf(0.5))(kde), kde.integrate_box_1d(-1, 0.5), kde.integrate_kde(other), kde.resample(k, (4,))
""",
    f32(7),
    key(),
    rtol=1e-3,
    modes="",
)
