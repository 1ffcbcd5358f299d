"""The options, dtypes and edge cases of the samplers, and the exact streams of those that reject."""

import math

from oracle import case, f32, fixed, i32, key, throws

# Keys
case("lambda: (random.PRNGKey(-1), random.PRNGKey(4294967301), random.PRNGKey(-1700000000000))")
case("lambda: (random.PRNGKey(-1), random.PRNGKey(4294967301))", x64=True)
case("lambda a, b: (random.PRNGKey(a), random.PRNGKey(b))", i32(lo=-99, hi=0), fixed(200, "uint8"))
case("lambda k: (random.split(k, 1), random.split(k, 0), random.split(k, ()), random.fold_in(k, 4000000000))", key())
case("lambda k, i: vmap(random.fold_in, in_axes=(None, 0))(k, i)", key(), i32(3))
case("lambda k: vmap(lambda s: random.normal(s, (2,)))(random.split(k, 3))", key())
throws("lambda k: random.normal(random.split(k), (2,))", key(), mentions="single")
throws("lambda k: random.normal(k, (2,), np.int32)", key(), mentions="float")
throws("lambda k, p: random.bernoulli(k, p, (2,))", key(), f32(3), mentions="broadcast")

# Uniform and normal values
case("lambda k: (random.bits(k, (3,), np.uint64) >> 20, random.randint(k, (4,), -5, 1000, np.int64))", key(), x64=True)
case(
    "lambda k: (random.uniform(k, (0, 2)), random.uniform(k, (3,), np.float32, -2, 5), random.uniform(k, maxval=3))",
    key(),
)
case(
    "lambda k: (random.normal(k, (3,), np.complex64), random.normal(k, (5,), np.float16), random.normal(k, (5,), np.bfloat16))",
    key(),
)
case(
    "lambda k: (random.randint(k, (9,), 0, 256, np.uint8), random.randint(k, (9,), -999, 999, np.int8), random.randint(k, (3,), 5, 2))",
    key(),
)
case(
    "lambda k: (random.randint(k, (5,), -3, 70000, np.uint32), random.randint(k, shape=(), minval=3, maxval=4))", key()
)
case("lambda k, lo, hi: random.randint(k, (6,), lo, hi)", key(), fixed(-(2**31), "int32"), fixed(2**32 - 1, "uint32"))
case("lambda k, lo, hi: random.randint(k, (2, 3), lo, hi)", key(), f32(3, lo=-9, hi=0), f32(2, 1, lo=1, hi=9))
case(
    'lambda k, p: (random.bernoulli(k, p, (4, 5), mode="high"), random.rademacher(k, (5,), np.float32))',
    key(),
    f32(5, lo=0, hi=1),
)
case(
    "lambda k: (random.truncated_normal(k, 0, np.inf, (5,)), random.truncated_normal(k, lower=-np.inf, upper=-1))",
    key(),
)
case(
    'lambda k: (random.gumbel(k, (2, 9), mode="high"), random.gumbel(k, (2, 9), mode="highest"), random.lognormal(k))',
    key(),
)
case(
    "lambda k, a, b: (random.double_sided_maxwell(k, a, b, (2,)), random.weibull_min(k, a, b, (2, 3)))",
    key(),
    f32(3),
    f32(lo=1, hi=2),
)
case("lambda k, a, b: random.triangular(k, a, 0, b, (4, 3))", key(), f32(3, lo=-2, hi=-1), f32(lo=1, hi=2))

# Choices
case(
    "lambda k, x: (random.permutation(k, 0), random.permutation(k, 1), random.permutation(k, x), random.permutation(k, x, -1, True))",
    key(),
    f32(4, 1, 3),
)
case(
    "lambda k, x: (random.choice(k, x), random.choice(k, x, (2, 2), axis=1), random.choice(k, x, (2, 1), False, axis=-1))",
    key(),
    f32(2, 5, 3),
)
case(
    'lambda k, x, p: (random.choice(k, x, p=p), random.choice(k, x, (2,), False, p, mode="high"), random.choice(k, 4, (0,)))',
    key(),
    f32(4, 2),
    fixed([3, 0, 1, 2]),
)
case(
    "lambda k, x: (random.categorical(k, x, shape=(2, 2, 3), replace=False), random.categorical(k, x, 0, replace=False))",
    key(),
    f32(3, 5),
)
case("lambda k, x: random.categorical(k, x, 1, (2, 3, 2))", key(), f32(1, 4, 2))
case("lambda k, x: random.categorical(k, x, shape=(9,))", key(), fixed([-math.inf, 0, -math.inf, 1]))
throws("lambda k, x: random.categorical(k, x, shape=(4,), replace=False)", key(), f32(3), mentions="replace")

# Vectors and matrices
case(
    "lambda k, m, a: random.multivariate_normal(k, m, a @ a.mT + np.eye(2), (3, 2))",
    key(),
    f32(2),
    f32(2, 2, 2),
    modes="jit vjp",
)
case(
    "lambda k: (random.orthogonal(k, 2, (2,), m=3), random.orthogonal(k, 3, dtype=np.complex64, m=2))",
    key(),
    rtol=1e-3,
    modes="",
)

# Rejection
SHAPES = fixed([0.05, 0.6, 1, 2.5, 40])
case("lambda k, a: (random.gamma(k, a, (70, 5)), random.loggamma(k, a))", key(), SHAPES, rtol=1e-3)
case(
    "lambda k, a: random.gamma(k, a, dtype=np.float64)",
    key(),
    fixed([0.3, 4], "float64"),
    x64=True,
    rtol=1e-8,
    modes="jvp",
)
case("lambda k, a: random.gamma(k, a)", key(), fixed([0, -5, math.nan, math.inf]), modes="")
case("lambda k, a: (random.beta(k, a, 2.5), random.dirichlet(k, a, (2,)))", key(), SHAPES, rtol=1e-3, modes="vjp")
case(
    "lambda k, a: (random.chisquare(k, a), random.t(k, a), random.f(k, a, 7))",
    key(),
    fixed([1.5, 9]),
    rtol=1e-3,
    modes="",
)
case("lambda k: (random.generalized_normal(k, 1.5, (5,)), random.ball(k, 3, 1.5, (2,)))", key(), rtol=1e-3, modes="")
case("lambda k, a: random.poisson(k, a, (9, 6))", key(), fixed([0, 0.5, 9.5, 3, -1, math.nan]), modes="jit vmap")
case("lambda k, a: random.poisson(k, a, (9, 3), np.int16)", key(), fixed([10, 45.5, 300]), modes="jit vmap")
case(
    "lambda k, n, p: random.binomial(k, n, p, (9, 5))",
    key(),
    fixed([0, 7, 30, 200, 1000]),
    fixed([0.3, 0.6, 0.5, 0.9, 0.2]),
    modes="jit vmap",
)
case(
    "lambda k, n, p: random.binomial(k, n, p)",
    key(),
    fixed([5, 5, 5, 5, -1, math.nan, math.inf]),
    fixed([0, 1, 1.5, math.nan, 0.5, 0.5, 0.5]),
    modes="",
)
case(
    "lambda k, n, p: random.multinomial(k, n, p, shape=(2, 2, 4))",
    key(),
    fixed([6, 100]),
    fixed([0.25, 0, 0.5, 0.25]),
    modes="jit",
)
case("lambda k, p: random.geometric(k, p, (4, 3), np.int16)", key(), fixed([0.01, 0.5, 1]), modes="jit")
