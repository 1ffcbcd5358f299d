"""Compositions of transforms, loops, branches and custom rules that the other groups leave out."""

from oracle import case, f32, fixed, i32, mask, throws, uniform

FORWARD = "jit vmap jvp"
REVERSE = "jit vmap vjp"
ZERO = "np.array(0, dtype=np.int32)"


def c64(*shape):
    return uniform(*shape, lo=-1, hi=1, dtype="complex64")


def small(*shape):
    return f32(*shape, lo=-1, hi=1)


# Options of the derivatives and of vmap
case("lambda z: (grad(np.sin, holomorphic=True)(z), grad(lambda v: np.real(v * v * z))(z))", c64())
case(
    "lambda z: (jacfwd(lambda v: v * v[0], holomorphic=True)(z), jacrev(lambda v: v * v[0], holomorphic=True)(z))",
    c64(2),
)
case("lambda x, z: (jacfwd(lambda v: v * z)(x), jacrev(lambda v: np.abs(v * x))(z))", f32(2), c64(2), modes="jit")
case("lambda x, y: grad(lambda a, b: np.sum(a * np.sin(b)), argnums=-1)(x, y)", f32(2), f32(2))
case("lambda x, y: hessian(lambda a, b: (np.sum(a * a * b), b), argnums=(0, 1), has_aux=True)(x, y)", f32(2), f32())
case("lambda x: (jacfwd(np.sin)(x), jacrev(np.sum)(x))", f32(0, 2), modes="jit")
case("lambda x: vmap(lambda: x * 2, axis_size=3, out_axes=1)()", f32(2))
case("lambda x: vmap(jit(lambda a, n: a * n), in_axes=(0, None))(x, 3)", i32(2, 2))
case("lambda x: jit(lambda a, n: jit(lambda b, m: (b * m, b + m * 0.5))(a, n))(x, 2)", i32(2))
case("lambda x: jit(lambda a, rate: a * rate)(x, 0.1)", uniform(2, dtype="float16"), modes="jit")
case(
    "lambda x, u: jit(lambda pull, v: pull(v))(item(jit(lambda a: vjp(lambda b: np.sin(b) * b, a))(x), 1), u)",
    f32(2),
    f32(2),
)

# scan
case(
    "lambda w, xs: lax.scan(lambda s, x: ((item(s, 0), np.tanh(x @ item(s, 0).T + item(s, 1))), item(s, 0)[0]),"
    " (w, np.zeros(2)), xs)",
    small(2, 2),
    small(3, 2),
)
case("lambda w, xs: lax.scan(lambda h, x: (h * np.exp(w) + x, (np.sin(w), x, 1.5)), w, xs)", small(2), small(3, 2))
case("lambda xs: lax.scan(lambda s, x: ((item(s, 0) + x, item(s, 0) + item(s, 1)), None), (0, 0), xs)", i32(4))
case("lambda xs: lax.scan(lambda c, x: (0, c + x), xs[0], xs)", i32(3))
case(
    "lambda c, xs: lax.scan(lambda a, x: (np.sin(a) * x, a), c, xs, unroll=3, reverse=True)",
    small(2),
    small(8, 2),
)
case(
    "lambda w, xs: lax.scan(lambda h, x: (lax.cond(x[0] > 0, lambda: np.tanh(w.T @ h + x), lambda: h), h), xs[0], xs)",
    small(2, 2),
    small(4, 2),
)
case(
    """
def f(w, xs):
    inner = lambda h, row: lax.scan(lambda a, x: (np.sin(a * w + x), a), h, row)
    return grad(grad(lambda v: np.sum(item(lax.scan(checkpoint(inner), v, xs), 1))))(w)
""",
    small(),
    small(2, 3),
    modes="vjp",
)
case("lambda z, xs: lax.scan(lambda c, x: (c * z + x, np.abs(c)), z, xs)", c64(), small(3))
case(
    "lambda x, u: linear_transpose(lambda v: lax.scan(lambda c, a: (c * 0.5 + a, c), v[0], v), x)((u[0], u))",
    f32(3),
    f32(3),
)
case("lambda xs: (lax.map(np.sin, xs, batch_size=2), lax.map(np.sum, xs, batch_size=9))", f32(4, 2))
case("lambda x: lax.associative_scan(np.multiply, x, axis=-1)", f32(2, 1))

# while_loop and fori_loop
case(
    f"""
def f(w, x):
    step = lambda s: (item(s, 0) + 1, item(s, 1), np.sin(item(s, 2)) * item(s, 1))
    return lax.while_loop(lambda s: item(s, 0) < 3, step, ({ZERO}, w, x))
""",
    f32(2),
    f32(2),
    modes=FORWARD,
)
case(
    "lambda x, tops: vmap(lambda a: vmap(lambda t: lax.while_loop(lambda v: v < t, lambda v: v * a, a))(tops))(x)",
    f32(2, lo=1.3, hi=2),
    fixed([1, 9, 4]),
    modes=FORWARD,
)
case(
    "lambda x, t: item(linearize(lambda a: lax.while_loop(lambda v: v[0] < 9, lambda v: v * a, a), x), 1)(t)",
    f32(2, lo=1.3, hi=2),
    f32(2),
    modes=FORWARD,
)
case(
    "lambda x: lax.while_loop(lambda s: item(s, 0) < 3,"
    " lambda s: (item(s, 0) + 1, item(s, 1) + x[item(s, 0)]), (0, 0))",
    f32(3),
    modes=FORWARD,
)
case("lambda x: jit(lambda a, n: lax.fori_loop(1, n, lambda i, v: v * a + i, a))(x, 4)", small(2), modes=FORWARD)

# cond and switch
case(
    "lambda p, i, x: (lax.cond(p, lambda: 1, lambda: i), lax.cond(i, lambda a, b: a * b, np.add, x, x))",
    mask(),
    i32(),
    f32(2),
)
case("lambda p, i: lax.cond(p, lambda a, n: a * n, lambda a, n: a + n, i, 2)", mask(), i32(2))
case("lambda i, x: lax.switch(i, [np.sin, np.cos, np.exp], x)", uniform(lo=0, hi=5, dtype="uint8"), f32(2))
case("lambda x: vmap(grad(lambda v: lax.cond(v > 0, np.sqrt, np.sin, v)))(x)", fixed([-1, 4]))
case(
    "lambda p, x, u: linear_transpose(lambda v: lax.cond(p, lambda a: a * x, np.flip, v), x)(u)", mask(), f32(2), f32(2)
)

# Closures and residuals of custom rules
case(
    """
def f(x, s):
    def scaled(v, scale):
        rule = lambda p, t: (np.sin(item(p, 0)) * scale, item(t, 0) * scale * 2)
        return custom_jvp(lambda a: np.sin(a) * scale, rule)(v)
    total = lambda v: np.sum(vmap(scaled)(v, s))
    return grad(total)(x), jit(grad(total))(x)
""",
    f32(2),
    f32(2),
    modes="",
)
case(
    """
def f(x, limit):
    clip = custom_vjp(lambda v: v, lambda v: (v, None), lambda unused, g: (np.clip(g, -limit, limit),))
    return grad(lambda c: item(lax.scan(lambda h, v: (clip(h) * v, None), c, x), 0))(x[0])
""",
    f32(3),
    f32(lo=0.1, hi=0.5),
    modes="jit",
)
case(
    """
def f(x):
    g = custom_vjp(np.sin, lambda v: vjp(np.tanh, v), lambda pull, ct: pull(ct * 2))
    return grad(lambda v: np.sum(jit(vmap(g))(v)))(x)
""",
    f32(2),
    modes=REVERSE,
)
case(
    "lambda w, x: jacrev(grad(checkpoint(lambda v: np.sum(np.sin(w.T @ v) ** 2), prevent_cse=False)))(x)",
    small(2, 2),
    small(2),
)

throws("lambda z: grad(np.sin)(z)", c64(), mentions="holomorphic")
throws("lambda x: grad(np.sin, holomorphic=True)(x)", f32(), mentions="complex")
throws("lambda x: linear_transpose(np.sin, x)(x)", f32(), mentions="linear")
throws("lambda x: linear_transpose(lambda v: v * v, x)(x)", f32(), mentions="linear")
throws("lambda x: vmap(np.sin, in_axes=None)(x)", f32(2), mentions="axisSize")
