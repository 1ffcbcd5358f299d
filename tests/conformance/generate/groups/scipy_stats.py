"""Densities, distribution functions and quantiles of the commonly used distributions in scipy.stats."""

from oracle import case, f32, fixed, i32

LOC, SCALE, SHAPE = f32(lo=-0.5, hi=0.5), f32(lo=0.8, hi=2), f32(lo=1.5, hi=5)
REAL, POSITIVE, UNIT = f32(6, lo=-3, hi=3), f32(6, lo=0.6, hi=6), f32(6, lo=0.05, hi=0.95)
COUNT, CHANCE = i32(6, lo=1, hi=9), f32(lo=0.2, hi=0.8)
FORWARD = "jit vmap"


def law(name, functions, arguments, *inputs, **options):
    """Applies each of `functions` to `arguments`, whose free variables are drawn from `inputs` in order."""
    variables = [word for word in (a.split("=")[-1] for a in arguments.split(", ")) if word.isidentifier()]
    calls = ", ".join(f"scipy.stats.{name}.{function}({arguments})" for function in functions.split())
    case(f"lambda {', '.join(variables)}: [{calls}]", *inputs, **dict(rtol=5e-4) | options)


law("norm", "logpdf pdf cdf", "x", REAL)
law("norm", "logpdf pdf", "x, m, s", REAL, f32(2, 1), SCALE)
law("norm", "cdf logcdf sf logsf", "x, loc=m, scale=s", REAL, LOC, SCALE)
law("norm", "ppf isf", "q, loc=m, scale=s", UNIT, LOC, SCALE)
for name in ["cauchy", "laplace", "logistic"]:
    law(name, "logpdf pdf cdf", "x, loc=m, scale=s", REAL, LOC, SCALE)
law("gumbel_r", "logpdf pdf cdf", "x, loc=m, scale=s", REAL, LOC, SCALE, modes=FORWARD)
for name in ["cauchy", "logistic"]:
    law(name, "ppf isf", "q", UNIT)
law("uniform", "logpdf pdf cdf", "x, loc=-1.5, scale=2.5", fixed([-2, -1, 0.3, 0.9, 1.2]), modes=FORWARD)
law("expon", "logpdf pdf cdf sf", "x, scale=s", POSITIVE, SCALE)
law("gamma", "logpdf pdf", "x, a, scale=s", POSITIVE, SHAPE, SCALE)
law("gamma", "cdf sf", "x, 2.5", POSITIVE)
law("chi2", "logpdf pdf cdf", "x, 3.5", POSITIVE)
law("beta", "logpdf pdf", "x, a, b", UNIT, SHAPE, SHAPE)
law("beta", "cdf sf", "x, 2.5, 0.7", UNIT)
law("t", "logpdf pdf", "x, df, loc=m, scale=s", REAL, SHAPE, LOC, SCALE)
law("pareto", "logpdf pdf", "x, b", f32(6, lo=1.1, hi=5), SHAPE)
law("truncnorm", "logpdf pdf cdf", "x, -1.5, 2.5", f32(6, lo=-1.4, hi=2.4), modes=FORWARD)
law("vonmises", "logpdf pdf", "x, kappa", REAL, SHAPE)

law("bernoulli", "logpmf pmf", "k, p", i32(6, lo=0, hi=2), f32(6, lo=0.1, hi=0.9))
law("poisson", "logpmf pmf cdf", "k, mu", COUNT, SHAPE)
law("binom", "logpmf pmf", "k, 10, p", COUNT, CHANCE)
law("geom", "logpmf pmf", "k, p", COUNT, CHANCE)
law("nbinom", "logpmf pmf", "k, n, p", COUNT, SHAPE, CHANCE)
law("betabinom", "logpmf pmf", "k, 10, a, b", COUNT, SHAPE, SHAPE)

# Outside the support
law("expon", "logpdf pdf cdf", "x", fixed([-1, 0.5]), modes=FORWARD)
law("gamma", "logpdf pdf", "x, 2.5", fixed([-1, 0.5]), modes=FORWARD)
law("beta", "logpdf pdf", "x, 2.5, 1.5", fixed([-0.5, 0.5, 1.5]), modes=FORWARD)
law("poisson", "logpmf pmf", "k, 2.5", fixed([-1, 0, 3], "int32"), modes=FORWARD)

# Several dimensions
case("lambda x, m, a: scipy.stats.multivariate_normal.logpdf(x, m, a @ a.T + np.eye(3))", f32(4, 3), f32(3), f32(3, 3))
case("lambda x, m, a: scipy.stats.multivariate_normal.pdf(x, m, a @ a.T + np.eye(2))", f32(2), f32(2), f32(2, 2))
case("lambda x, a: scipy.stats.dirichlet.logpdf(x, a)", fixed([0.125, 0.5, 0.375]), f32(3, lo=0.5, hi=4), rtol=5e-4)
case(
    "lambda k, p: scipy.stats.multinomial.logpmf(k, np.sum(k), p)",
    fixed([1, 4, 2], "int32"),
    fixed([0.125, 0.5, 0.375]),
    rtol=5e-4,
)
