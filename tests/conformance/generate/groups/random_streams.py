"""Samplers that are a direct transform of random bits, and so must reproduce JAX's values."""

from oracle import case, f32, key, throws

for name in "exponential gumbel laplace logistic maxwell rademacher".split():
    case(f"lambda k: random.{name}(k, (3, 5))", key())
case("lambda k: random.cauchy(k, (9,))", key(), rtol=2e-3)
case("lambda k: random.exponential(k, (10001,))", key())
case("lambda k: random.gumbel(k, (5,), dtype=np.float64)", key(), x64=True, rtol=1e-9)

for name in "lognormal pareto rayleigh wald".split():
    case(f"lambda k, a: random.{name}(k, a, (2, 3))", key(), f32(3, lo=0.8, hi=2), rtol=1e-3)
case("lambda k: random.weibull_min(k, 1.5, 2.5, (7,))", key())
case("lambda k: random.double_sided_maxwell(k, 0.5, 1.5, (7,))", key())
case("lambda k: random.triangular(k, -1.5, 0.5, 2.5, (9,))", key())
case("lambda k: random.geometric(k, 0.2, (15,))", key())
case("lambda k: random.truncated_normal(k, -2.0, 2.0, (3, 5))", key())
case("lambda k, lo, hi: random.truncated_normal(k, lo, hi)", key(), f32(5, lo=-2, hi=0), f32(5, lo=0.5, hi=2))
case("lambda k, m, a: random.multivariate_normal(k, m, a @ a.T + np.eye(3), (4,))", key(), f32(3), f32(3, 3))
case("lambda k: random.orthogonal(k, 4)", key(), rtol=1e-3)

case("lambda k, x: random.categorical(k, x)", key(), f32(6, 5))
case("lambda k, x: random.categorical(k, x, shape=(20,))", key(), f32(5))
case("lambda k, x: random.categorical(k, x, axis=0, shape=(3, 4))", key(), f32(5, 4))
case("lambda k: random.choice(k, 10, (12,))", key())
case("lambda k, x: random.choice(k, x, (4,), replace=False)", key(), f32(7))
case("lambda k, p: random.choice(k, 5, (12,), p=p / np.sum(p))", key(), f32(5, lo=0.1, hi=1))
case("lambda k, p: random.choice(k, 6, (4,), replace=False, p=p / np.sum(p))", key(), f32(6, lo=0.1, hi=1))
case(
    "lambda k, x: (random.permutation(k, x, axis=1), random.permutation(k, x, axis=1, independent=True))",
    key(),
    f32(3, 5),
)
throws("lambda k: random.choice(k, 3, (5,), replace=False)", key(), mentions="replace")

case("lambda k: (random.bits(k, (5,), dtype=np.uint16), random.randint(k, (5,), -100, 100, dtype=np.int16))", key())
case(
    "lambda k: (random.uniform(k, (7,), dtype=np.float16), random.uniform(k, (7,), dtype=np.bfloat16))",
    key(),
    rtol=1e-7,
    atol=0,
)
case("lambda k: (random.key_data(random.key(5)), random.key_data(random.clone(random.wrap_key_data(k))))", key())
