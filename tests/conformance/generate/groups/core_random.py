"""Keys and the basic samplers, which must reproduce JAX's Threefry streams."""

from oracle import case, f32, fixed, i32, key

# Keys
case("lambda: (random.PRNGKey(0), random.PRNGKey(42), random.PRNGKey(2147483647))")
case("lambda seed: random.PRNGKey(seed)", i32(lo=0, hi=1 << 30))
case("lambda k: random.split(k)", key())
case("lambda k: (random.split(k, 5), random.split(k, (2, 3)))", key())
case("lambda k: random.split(k, 1001)", key())
case("lambda k, i: (random.fold_in(k, i), random.fold_in(k, 7))", key(), i32(lo=0, hi=1 << 30))
case(
    """
def f(k):
    k, a = random.split(k)
    k, b = random.split(k)
    return k, random.uniform(a, (2,)), random.normal(b, (2,))
""",
    key(),
)
case("lambda: random.normal(random.key(0), (5,))")

# Bits
case("lambda k: (random.bits(k), random.bits(k, (7,)), random.bits(k, (2, 3)))", key())
case("lambda k: random.bits(k, (9,), dtype=np.uint8)", key())
case("lambda k: random.bits(k, (257, 129))", key())

# Uniform values in [0, 1) are exact; the tolerance only covers their decimal form.
case("lambda k: (random.uniform(k), random.uniform(k, (3, 5)))", key(), rtol=1e-7, atol=0)
case("lambda k: random.uniform(k, (100003,))", key(), rtol=1e-7, atol=0)
case("lambda k, lo, hi: random.uniform(k, (2, 3), minval=lo, maxval=hi)", key(), f32(3, lo=-3, hi=-1), f32(lo=1, hi=3))
case("lambda k: random.uniform(k, (5,), dtype=np.float64)", key(), x64=True, rtol=0)

case("lambda k: (random.normal(k), random.normal(k, (3, 1, 3)))", key())
case("lambda k: random.normal(k, (333, 301))", key())
case("lambda k: random.normal(k, (7,), dtype=np.float64)", key(), x64=True, rtol=1e-9)

case("lambda k: (random.bernoulli(k, shape=(17,)), random.bernoulli(k, 0.1, (51, 41)))", key())
case("lambda k, p: random.bernoulli(k, p)", key(), f32(4, 5, lo=0, hi=1))

case("lambda k: (random.randint(k, (11,), 0, 10), random.randint(k, (2, 3), -5, 5))", key())
case("lambda k: random.randint(k, (1001,), -2000000000, 2000000000)", key())
case("lambda k, hi: random.randint(k, (3, 4), 0, hi)", key(), fixed([1, 7, 1000, 100003], "int32"))

case("lambda k: random.permutation(k, 13)", key())
case("lambda k: random.permutation(k, 5000)", key())  # Long enough to need two rounds of sorting.
case("lambda k, x: random.permutation(k, x)", key(), f32(6, 2))
