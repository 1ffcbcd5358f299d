"""Structured control flow, checkpointing, custom derivative rules and transposition."""

from oracle import case, f32, fixed, i32, key, mask, throws

ZERO = "np.array(0, dtype=np.int32)"
FORWARD = "jit vmap jvp"  # A loop whose length depends on data has no reverse mode.

# scan
case("lambda c, xs: lax.scan(lambda a, x: (np.sin(a) + x, a * x), c, xs)", f32(3), f32(5, 3))
case("lambda c, xs: lax.scan(lambda a, x: (a * 0.5 + x, a - x), c, xs, reverse=True)", f32(2), f32(5, 2))
case("lambda c: lax.scan(lambda a, x: (np.cos(a), a), c, None, length=6)", f32(2))
case("lambda c, xs: lax.scan(lambda a, x: (np.tanh(a * x), None), c, xs)", f32(2), f32(4, 2))
case("lambda xs: lax.scan(lambda a, x: (None, np.outer(x, x)), None, xs)", f32(4, 2))
case("lambda xs: lax.scan(lambda a, x: (a + x, a), 0, xs)", f32(5))
case("lambda xs: lax.scan(lambda a, x: (a + x, a), 0, xs)", i32(5))
case("lambda c, xs: lax.scan(lambda a, x: (a + x, a * x), c, xs)", f32(2), f32(0, 2))
case("lambda c, xs: lax.scan(lambda a, x: (a * x, (a, x)), c, xs, length=1)", f32(2), f32(1, 2))
case("lambda c, xs: lax.scan(lambda a, x: (np.tanh(a + x), a), c, xs, unroll=3)", f32(2), f32(7, 2))
case("lambda c, xs: lax.scan(lambda a, x: (np.tanh(a + x), a), c, xs, unroll=2, reverse=True)", f32(2), f32(5, 2))
case("lambda c, xs: lax.scan(lambda a, x: (a * x, a), c, xs, unroll=True)", f32(2), f32(3, 2))
case(
    "lambda w, u, xs: lax.scan(lambda h, x: (np.tanh(w @ h + u @ x), h @ u), np.zeros(3), xs)",
    f32(3, 3, lo=-1, hi=1),
    f32(3, 2),
    f32(6, 2),
)
case(
    "lambda c, xs, ks: lax.scan(lambda a, p: (a * p['scale'] + p['shift'], a), c, {'scale': ks, 'shift': xs})",
    f32(2),
    f32(4, 2),
    f32(4),
)
case("lambda c, xs: lax.scan(lambda a, x: (0.99 * a + 0.01 * np.sin(x + a), a[0]), c, xs)", f32(4), f32(2000, 4))
case(
    f"""
def f(xs, keep):
    def step(state, inputs):
        x, use = inputs
        total, nothing, seen = state["sums"]
        total = total + np.where(use, x, 0.0)
        return {{"count": state["count"] + use, "sums": (total, None, seen | use)}}, {{"mean": total / (state["count"] + 1), "flag": seen}}
    return lax.scan(step, {{"count": {ZERO}, "sums": (np.zeros(2), None, np.array(False))}}, (xs, keep))
""",
    f32(6, 2),
    mask(6),
)
case(
    """
def f(x):
    def rotate(carry, unused):
        a, b, c, d = carry
        return (d * 0.5 + 0.25, a, b, np.sin(c)), d
    return lax.scan(rotate, (x, np.ones(2), np.zeros(2), np.ones(2)), None, length=6)
""",
    f32(2),
)
case(
    """
def f(w, xs):
    def row(c, x):
        last, inner = lax.scan(lambda a, v: (np.tanh(a * w + v * c), a), c, x, reverse=True)
        return last + np.mean(inner), inner
    return lax.scan(row, np.sum(w) * np.ones(2), xs)
""",
    f32(2, lo=-1, hi=1),
    f32(3, 4, lo=-1, hi=1),
)
case(
    "lambda buffer, i, xs: lax.scan(lambda b, p: (b.at[item(p, 0)].add(item(p, 1) * b[0]), b[item(p, 0)]), buffer, (i, xs))",
    f32(4),
    i32(6, lo=0, hi=4),
    f32(6, lo=-1, hi=1),
)
case(
    "lambda ws, xs: vmap(lambda w: lax.scan(lambda a, x: (np.sin(a * w) + x, x * x), np.zeros(2), xs), in_axes=1, out_axes=-1)(ws)",
    f32(2, 3),
    f32(4, 2),
)
case(
    "lambda c, xs: vmap(lambda a, v: lax.scan(lambda b, x: (b * x, b), a, v), in_axes=(None, 1))(c, xs)",
    f32(2),
    f32(4, 3, 2),
)
case(
    "lambda w, xs: hessian(lambda v: np.sum(item(lax.scan(lambda a, x: (np.sin(a * v + x), a * a), v, xs), 1)))(w)",
    f32(2, lo=-1, hi=1),
    f32(4, 2),
)
case(
    "lambda x, xs: grad(grad(lambda v: item(lax.scan(lambda a, b: (np.tanh(a * v + b), None), v, xs, reverse=True), 0)))(x)",
    f32(lo=-1, hi=1),
    f32(4, lo=-1, hi=1),
)
case(
    "lambda w, xs: lax.scan(lambda p, x: (p - 0.1 * grad(lambda q: np.sum(np.sin(q * x)))(p), p), w, xs)",
    f32(3),
    f32(5, 3),
)
case(
    """
def f(k, x):
    def step(carry, unused):
        k, x = carry
        k, sub = random.split(k)
        return (k, x * 0.9 + random.normal(sub, (2,))), x
    return lax.scan(step, (k, x), None, length=5)
""",
    key(),
    f32(2),
)

# while_loop
case(
    "lambda x: lax.while_loop(lambda v: np.sum(v) < 50, lambda v: v * 1.5 + 0.25, x)",
    f32(3, lo=0.1, hi=4),
    modes=FORWARD,
)
case("lambda x: lax.while_loop(lambda v: v[0] > 5, lambda v: v - 1, x)", f32(3), modes=FORWARD)
case(
    f"""
def collatz(n):
    step = lambda s: (np.where(item(s, 0) % 2 == 0, item(s, 0) // 2, item(s, 0) * 3 + 1), item(s, 1) + 1)
    return vmap(lambda m: lax.while_loop(lambda s: item(s, 0) != 1, step, (m, {ZERO})))(n)
""",
    i32(6, lo=1, hi=40),
)
case(
    f"""
def f(w, x, n):
    step = lambda s: {{"i": s["i"] + 1, "x": np.tanh(w @ s["x"]), "log": s["log"].at[s["i"]].set(s["x"][0]), "none": None}}
    return lax.while_loop(lambda s: s["i"] < n, step, {{"i": {ZERO}, "x": x, "log": np.zeros(6), "none": None}})
""",
    f32(3, 3, lo=-1, hi=1),
    f32(3),
    i32(lo=1, hi=7),
    modes=FORWARD,
)
case(
    "lambda x, limits: vmap(lambda top: lax.while_loop(lambda v: v < top, lambda v: v * x, x))(limits)",
    f32(lo=1.3, hi=2),
    fixed([0.5, 3, 40, 9]),
    modes=FORWARD,
)
case(
    "lambda a: lax.while_loop(lambda x: np.abs(x * x - a) > 0.001, lambda x: 0.5 * (x + a / x), a)",
    f32(lo=2, hi=30),
    modes=FORWARD,
)
case(
    f"""
def f(x, n):
    def outer(s):
        i, v = s
        j, v = lax.while_loop(lambda t: item(t, 0) <= i, lambda t: (item(t, 0) + 1, np.sin(item(t, 1)) + x), ({ZERO}, v))
        return i + 1, v * 0.5
    return lax.while_loop(lambda s: item(s, 0) < n, outer, ({ZERO}, np.zeros(2)))
""",
    f32(2),
    i32(lo=2, hi=6),
    modes=FORWARD,
)
case(
    "lambda xs: lax.scan(lambda c, x: (lax.while_loop(lambda v: v > 1, lambda v: v * 0.5, c + x), c), np.zeros(()), xs)",
    f32(5, lo=0, hi=9),
    modes=FORWARD,
)
case(
    "lambda x: jacfwd(jacfwd(lambda a: lax.while_loop(lambda v: v[0] < 9, lambda v: v * a + np.sin(a[::-1]), a)))(x)",
    f32(2, lo=1.3, hi=2),
    modes=FORWARD,
)
case(
    "lambda x, y: grad(lambda a: np.sum(a * a * lax.while_loop(lambda v: v < 9, lambda v: v * 1.5, lax.stop_gradient(y + a[0] ** 2))))(x)",
    f32(3),
    f32(lo=0.5, hi=2),
)

# fori_loop
case("lambda x: lax.fori_loop(0, 5, lambda i, v: np.sin(v) + i * x, x)", f32(3))
case("lambda x: lax.fori_loop(2, 6, lambda i, v: v.at[i].set(v[i - 1] * 0.5 + v[i - 2] * v[i]), x)", f32(7))
case("lambda x: (lax.fori_loop(3, 3, lambda i, v: v + 1, x), lax.fori_loop(4, 1, lambda i, v: v + 1, x))", f32(2))
case("lambda x: lax.fori_loop(0, 4, lambda i, total: total + x[i] ** 2, 0)", f32(4))
case(
    "lambda x: lax.fori_loop(0, 5, lambda i, p: (item(p, 1), np.tanh(item(p, 0) + item(p, 1))), (x, -x * x), unroll=2)",
    f32(2),
)
case(
    "lambda lo, hi, x: lax.fori_loop(lo, hi, lambda i, v: v * 0.5 + x[i], x[0])",
    i32(lo=0, hi=3),
    i32(lo=3, hi=8),
    f32(8, 2),
    modes=FORWARD,
)
case(
    "lambda x: vmap(lambda n: lax.fori_loop(0, n, lambda i, v: v * x, np.ones(2)))(np.arange(5))", f32(2), modes=FORWARD
)
case("lambda x: jit(grad(grad(lambda a: lax.fori_loop(0, 3, lambda i, v: np.sin(v) * a, a))))(x)", f32())

# cond and switch
for flag in (True, False):
    case(
        "lambda p, x, y: lax.cond(p, lambda a, b: (a * b, np.sum(a)), lambda a, b: (np.sin(a), b[0]), x, y)",
        fixed(flag, "bool"),
        f32(3),
        f32(3),
    )
case(
    "lambda x, y: lax.cond(x[0] > 0, lambda: {'v': x * y, 'n': None}, lambda: {'v': np.ones(3), 'n': None})",
    f32(3),
    f32(3),
)
case(
    "lambda x: (lax.cond(True, np.sin, np.cos, x), lax.cond(False, lambda p: p['a'], lambda p: p['a'] * p['b'], {'a': x, 'b': x[0]}))",
    f32(2),
)
case(
    "lambda p, x, w: vmap(lambda q, v: lax.cond(q, lambda a: w @ a, lambda a: np.exp(a), v))(p, x)",
    fixed([1, 0, 0, 1], "bool"),
    f32(4, 2),
    f32(2, 2),
)
case("lambda p, x: vmap(lambda v: lax.cond(p, lambda a: a * a, lambda a: x[:, 0], v), in_axes=1)(x)", mask(), f32(2, 3))
case(
    "lambda x: (grad(lambda v: lax.cond(v > 0, np.sqrt, lambda a: a * a, v))(x), lax.cond(x > 0, np.log, np.exp, x))",
    f32(lo=-2, hi=-1),
    modes="jit jvp vjp",
)
case(
    "lambda x: vmap(grad(grad(lambda v: lax.cond(v > 0, lambda a: lax.cond(a > 1, lambda b: b ** 3, np.sin, a), np.exp, v))))(x)",
    fixed([-1.5, 0.5, 1.5]),
)
case(
    "lambda c, xs: lax.scan(lambda a, x: (lax.cond(x > 0, lambda: np.sin(a) * x, lambda: a + x), a), c, xs)",
    f32(2),
    f32(7),
)
case(
    "lambda x, xs: vmap(lambda p: lax.cond(p, lambda a: item(lax.scan(lambda c, v: (c * v, None), a, xs), 0), np.tanh, x))(np.array([True, False]))",
    f32(2),
    f32(3, 2),
)
case(
    "lambda i, x, y: lax.switch(i, [lambda a, b: a + b, lambda a, b: a * b, lambda a, b: np.sin(b)], x, y)",
    i32(lo=0, hi=3),
    f32(2),
    f32(2),
)
case(
    "lambda i, x: vmap(lambda j: lax.switch(j, [np.sin, np.square, lambda a: a * x[0]], x))(i)",
    fixed([-2, 0, 1, 2, 7], "int32"),
    f32(2),
)
case(
    "lambda lo, hi, x: (lax.switch(lo, [np.sin, np.cos], x), lax.switch(hi, [np.sin, np.cos], x), lax.switch(hi, [np.exp], x))",
    fixed(-1, "int32"),
    fixed(5, "int32"),
    f32(2),
)
case(
    "lambda ops, x: hessian(lambda v: np.sum(item(lax.scan(lambda a, op: (lax.switch(op, [np.sin, lambda b: b * v, np.flip], a), None), v, ops), 0)))(x)",
    fixed([1, 2, 0, 1], "int32"),
    f32(2),
)

# map and associative_scan
case("lambda w, xs: lax.map(lambda x: (np.tanh(w @ x), np.argmax(x)), xs)", f32(2, 3), f32(4, 3))
case(
    "lambda xs, ys: lax.map(lambda p: {'z': item(p, 0) * np.sum(item(p, 1))}, (xs, ys), batch_size=3)",
    f32(7, 2),
    f32(7, 3),
)
case("lambda x: lax.associative_scan(np.add, x)", f32(13))
case("lambda x: lax.associative_scan(np.maximum, x, reverse=True, axis=1)", f32(2, 6))
case("lambda x: lax.associative_scan(np.matmul, x)", f32(5, 2, 2, lo=-1, hi=1))
case(
    """
def recurrence(a, b):
    def combine(left, right):
        return {"a": left["a"] * right["a"], "b": right["a"] * left["b"] + right["b"]}
    return lax.associative_scan(combine, {"a": a, "b": b})
""",
    f32(8, 2, lo=-1, hi=1),
    f32(8, 2),
)

# checkpoint
case("lambda w, x: checkpoint(lambda a, v: {'y': np.sin(a @ np.tanh(v)), 'n': np.argmax(v)})(w, x)", f32(2, 3), f32(3))
case(
    "lambda w, x: hessian(checkpoint(lambda v: np.sum(np.sin(checkpoint(lambda a: np.tanh(w @ a))(v)) * v)))(x)",
    f32(2, 2, lo=-1, hi=1),
    f32(2),
)
case(
    "lambda ws, x: grad(lambda p: np.sum(item(lax.scan(checkpoint(lambda h, w: (np.tanh(w @ h) + h, None)), x, p), 0)))(ws)",
    f32(4, 3, 3, lo=-0.5, hi=0.5),
    f32(3),
)

# Custom rules. Most differ from the true derivative, so that ignoring them shows.
SOFT_SIGN = """
def sign_rule(primals, tangents):
    x, scale = primals
    dx, dscale = tangents
    return np.sign(x) * scale, dx * np.cos(x) * scale + dscale * np.tanh(x)
def f(x, s):
    sign = custom_jvp(lambda v, scale: np.sign(v) * scale, sign_rule)
    return {}
"""
for use in [
    "sign(x, s)",
    "jit(vmap(sign, in_axes=(0, None)))(x, s), sign(x, 1.5)",
    "lax.scan(lambda c, v: (sign(v, c) + v, c), s, x)",
    "grad(lambda v: np.sum(lax.cond(s > 0, sign, lambda a, b: sign(a * a, b), v, s)))(x)",
]:
    case(SOFT_SIGN.format(use), f32(4), f32())
case(
    """
def f(x):
    def rule(primals, tangents):
        return softplus(item(primals, 0)), item(tangents, 0) * (1 - 1 / (1 + np.exp(item(primals, 0))))
    softplus = custom_jvp(lambda v: np.log(1 + np.exp(v)), rule)
    return vmap(grad(softplus))(x), vmap(grad(grad(softplus)))(x), np.minimum(grad(softplus)(np.array(100.0)), 2)
""",
    f32(3),
)
case(
    """
def f(x):
    def rule(primals, tangents):
        y = g(item(primals, 0))
        return y, 2.5 * y * item(tangents, 0)
    g = custom_jvp(np.sin, rule)
    return grad(g)(x), grad(grad(g))(x), grad(grad(grad(g)))(x)
""",
    f32(),
)

CLIP = """
def f(x, w):
    clip = custom_vjp(lambda limit, v: v, lambda limit, v: (v, limit), lambda limit, g: (None, np.clip(g, -limit, limit)))
    return {}
"""
for use in [
    "np.sin(clip(np.array(0.25), x) * w) * 3",
    "jit(vmap(grad(lambda v, limit: clip(limit, v) ** 3)))(x, np.abs(w))",
    "lax.scan(lambda h, v: (np.sin(clip(np.array(0.3), h) * w + v), h), w, x)",
    "grad(lambda v: np.sum(checkpoint(jit(lambda a: np.exp(clip(np.array(0.5), a) * w)))(v)))(x)",
]:
    case(CLIP.format(use), f32(4), f32(4), modes="jit vmap vjp")
case(
    """
def f(x, y, i):
    def primal(p, j):
        return {"product": p["x"] * p["y"], "pick": p["x"][j]}
    def backward(saved, g):
        x, y, j = saved
        return {"x": (g["product"] * y).at[j].add(g["pick"] * 2.5), "y": np.sum(g["product"] * np.sin(x))}, None
    op = custom_vjp(primal, lambda p, j: (primal(p, j), (p["x"], p["y"], j)), backward)
    return op({"x": x, "y": y}, i), op({"x": x * x, "y": y}, i)["pick"]
""",
    f32(3),
    f32(),
    i32(lo=0, hi=3),
    modes="jit vmap vjp",
)
case(
    """
def f(x):
    g = custom_vjp(np.sin, lambda v: (np.sin(v), np.cos(v * 0.5)), lambda c, ct: (c * ct * 1.5,))
    return grad(g)(x), grad(grad(g))(x), jacrev(vmap(g))(np.stack([x, -x]))
""",
    f32(),
    modes="jit vmap vjp",
)
case(
    """
def f(w, b):
    layer = lambda p, z: np.tanh(p["w"] @ z + p["b"])
    def iterate(update, start):
        far = lambda s: np.max(np.abs(item(s, 0) - item(s, 1))) > 0.00001
        return item(lax.while_loop(far, lambda s: (item(s, 1), update(item(s, 1))), (start, update(start))), 1)
    solve = lambda p: iterate(lambda z: layer(p, z), np.zeros(3))
    def forward(p):
        z = solve(p)
        return z, (p, z)
    def backward(saved, g):
        p, z = saved
        out, pull = vjp(layer, p, z)
        u = iterate(lambda v: g + item(pull(v), 1), g)
        return (item(pull(u), 0),)
    return custom_vjp(solve, forward, backward)({"w": w, "b": b})
""",
    f32(3, 3, lo=-0.2, hi=0.2),
    f32(3, lo=-1, hi=1),
    modes="jit vmap vjp",
    rtol=1e-3,
)

# linear_transpose
case("lambda a, x, u: linear_transpose(lambda v: a @ v[::-1] - np.sum(v), x)(u)", f32(2, 3), f32(3), f32(2))
case(
    "lambda x, y, u: linear_transpose(lambda a, b: {'sum': np.cumsum(a) + b, 'ends': a[::3]}, x, y)({'sum': u, 'ends': u[:2]})",
    f32(4),
    f32(),
    f32(4),
)
case(
    "lambda x, u: linear_transpose(item(linearize(lambda v: item(lax.scan(lambda c, a: (np.sin(c) * a, c), v[0], v), 1), x), 1), x)(u)",
    f32(4),
    f32(4),
)

# Refusals
CARRY = "carry|shape|type|structure"
throws("lambda xs: lax.scan(lambda c, x: (np.concatenate([c, x]), x), np.zeros(2), xs)", f32(3, 2), mentions=CARRY)
throws(f"lambda xs: lax.scan(lambda c, x: (c + x, x), {ZERO}, xs)", f32(3), mentions=CARRY)
throws("lambda x: lax.while_loop(lambda v: item(v, 0) < 0, lambda v: (x, x, x), (x, x))", f32(), mentions=CARRY)
throws(
    "lambda xs, ys: lax.scan(lambda c, p: (c, item(p, 0)), np.zeros(2), (xs, ys))",
    f32(3),
    f32(4),
    mentions="length|size|leading|ax[ie]s",
)
throws("lambda x: lax.while_loop(lambda v: v < 3, lambda v: v + 1, x)", f32(2), mentions="scalar|bool")
throws("lambda x: lax.cond(x[0] > 0, lambda v: v, lambda v: v[:2], x)", f32(3), mentions="branch|shape|type")
throws("lambda i, x: lax.switch(i, [np.sum, np.argmax], x)", i32(lo=0, hi=2), f32(3), mentions="branch|type")
throws("lambda x: lax.cond(x > 0, np.sin, np.cos, x)", f32(3), mentions="scalar")
throws(
    "lambda x: grad(lambda a: lax.while_loop(lambda v: v < 9, lambda v: v * a, a))(x)",
    f32(lo=1.5, hi=2),
    mentions="while|reverse",
)
throws(
    "lambda x, n: jit(grad(lambda a, m: lax.fori_loop(0, m, lambda i, v: v * a, a)))(x, n)",
    f32(),
    i32(lo=2, hi=5),
    mentions="while|fori|reverse",
)
throws(
    "lambda x: jvp(custom_vjp(np.sin, lambda v: (np.sin(v), v), lambda v, g: (g * v,)), (x,), (x,))",
    f32(),
    mentions="custom|forward|jvp",
)
