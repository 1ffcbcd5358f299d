"""Rejection samplers, whose streams are free to differ from JAX's: only their distributions are checked."""

import math

from oracle import case, f32, fixed, key
from scipy import stats

N = 100_000
# Each statistic is scaled to a standard error of at most 1 / sqrt(N). Allow six of those of a difference of two.
LOOSE = dict(modes="jit", atol=round(6 * math.sqrt(2 / N), 3))


def moments(draw, law):
    """Checks the dtype, mean, variance and the mass below the median of `draw`, a sample from the SciPy distribution `law`."""
    mean, variance, kurtosis = law.stats("mvk")
    case(
        f"""
    def f(k):
        x = {draw}
        y = x.astype(np.float32)
        z = (y - {mean:.6g}) / {math.sqrt(variance):.6g}
        return np.zeros_like(x[0]), np.mean(z), np.mean(z * z) / {math.sqrt(kurtosis + 2):.4g}, np.mean(y <= {law.median():.6g})
    """,
        key(),
        **LOOSE,
    )


for name, parameters, law in [
    ("gamma", "0.3", stats.gamma(0.3)),
    ("gamma", "4.5", stats.gamma(4.5)),
    ("loggamma", "0.05", stats.loggamma(0.05)),
    ("beta", "2.5, 5.5", stats.beta(2.5, 5.5)),
    ("beta", "0.4, 0.6", stats.beta(0.4, 0.6)),
    ("chisquare", "3.5", stats.chi2(3.5)),
    ("t", "9.5", stats.t(9.5)),
    ("f", "5.5, 30.5", stats.f(5.5, 30.5)),
    ("generalized_normal", "1.5", stats.gennorm(1.5)),
    ("poisson", "2.5", stats.poisson(2.5)),
    ("poisson", "80.5", stats.poisson(80.5)),
    ("binomial", "10.0, 0.3", stats.binom(10, 0.3)),
    ("binomial", "500.0, 0.8", stats.binom(500, 0.8)),
]:
    moments(f"random.{name}(k, {parameters}, ({N},))", law)
moments(f"random.dirichlet(k, np.array([0.5, 2.0, 3.5]), ({N},))[:, 1]", stats.beta(2, 4))
moments(f"random.multinomial(k, 20.0, np.array([0.2, 0.5, 0.3]), shape=({N}, 3))[:, 2]", stats.binom(20, 0.3))
moments(f"np.linalg.norm(random.ball(k, 3, shape=({N},)), axis=-1)", stats.beta(3, 1))

# Parameters broadcast, and a gamma sample is differentiable in its parameter.
case(f"lambda k, a: np.mean(random.gamma(k, a, ({N}, 3)), axis=0) / np.sqrt(a)", key(), fixed([0.5, 2, 9]), **LOOSE)
case(f"lambda k, a: grad(lambda b: np.mean(random.gamma(k, b, ({N},))))(a)", key(), fixed(2.5), **LOOSE)
case("lambda k, a: np.sum(random.dirichlet(k, a, (5, 2)), axis=-1)", key(), f32(2, 4, lo=0.2, hi=3), modes="jit vmap")
