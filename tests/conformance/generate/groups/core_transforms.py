"""grad, jvp, vjp, vmap, jit and the Jacobians: their options, pytrees, compositions and refusals."""

from oracle import case, f32, fixed, i32, throws

# grad and value_and_grad
case("lambda x: grad(lambda v: np.sum(np.tanh(v) * v))(x)", f32(2, 3))
case("lambda x, y: grad(lambda a, b: np.sum(np.sin(a * b)), argnums=1)(x, y)", f32(2, 3), f32(3))
case(
    "lambda x, y, z: grad(lambda a, b, c: np.sum(a * np.exp(b) / c), argnums=(2, 0))(x, y, z)",
    f32(2, 1),
    f32(3),
    f32(lo=1, hi=2),
)
case("lambda x, y: grad(lambda a, b: np.sum(a * a), argnums=(0, 1))(x, y)", f32(3), f32(2, 2))
case("lambda x, y: grad(lambda a, b: np.sum(a * b * b), argnums=(1,))(x, y)", f32(3), f32(3))
case(
    "lambda x: grad(lambda v: (np.sum(v ** 3), {'top': np.argmax(v), 'sines': [np.sin(v), None]}), has_aux=True)(x)",
    f32(4),
)
case("lambda x, i: grad(lambda v, j: np.sum(v[j] ** 2))(x, i)", f32(4), fixed([3, 0, 3, 3, -2], "int32"))
case("lambda x: grad(lambda a: np.sum(np.sin(a * x)))(3.0)", f32(3))
case(
    """
def f(w, b, x):
    def loss(p):
        first, nothing, scale = p["layers"]
        return np.sum(np.tanh(first["w"] @ x + first["b"]) * scale)
    return grad(loss)({"layers": [{"w": w, "b": b}, None, np.sum(b)], "unused": x, "frozen": None, "empty": []})
""",
    f32(2, 3, lo=-1, hi=1),
    f32(2, lo=-1, hi=1),
    f32(3),
)
case("lambda x: grad(lambda p: np.sum(item(p, 0) * np.sin(item(p, 1))))((x, x))", f32(3))
case("lambda x: value_and_grad(lambda v: np.log(np.sum(np.exp(v))))(x)", f32(5))
case(
    "lambda x, y: value_and_grad(lambda a, b: (np.mean((a - b) ** 2), (a > b, a * b)), argnums=(0, 1), has_aux=True)(x, y)",
    f32(2, 3),
    f32(3),
)
case(
    "lambda x: grad(lambda v: np.sum(np.where(v > 0, np.sqrt(np.where(v > 0, v, 1.5)), 0.5)))(x)",
    fixed([-1, 0, 0.25, 4]),
)
case(
    "lambda x: grad(lambda v: np.sum((v * 3.5).astype(np.int32).astype(np.float32) * v))(x)",
    fixed([-1.3, 0.1, 0.7, 1.9]),
)

# jvp, vjp and linearize
case("lambda x, y, s, t: jvp(lambda a, b: a * np.sin(b), (x, y), (s, t))", f32(2, 3), f32(3), f32(2, 3), f32(3))
case(
    "lambda x, t: jvp(lambda p: {'u': p['a'] * p['b'], 'v': (np.ones(2), None)}, ({'a': x, 'b': t},), ({'b': x, 'a': t},))",
    f32(3),
    f32(3),
)
case("lambda x, t: jvp(lambda a: (np.exp(a), np.argmin(a)), (x,), (t,), has_aux=True)", f32(3), f32(3))
case(
    """
def f(a, x, u, v):
    y, pull = vjp(lambda m, z: np.tanh(m @ z), a, x)
    return y, pull(u), pull(v)
""",
    f32(2, 3),
    f32(3),
    f32(2),
    f32(2),
)
case(
    """
def f(x, u):
    y, pull = vjp(lambda p: {"same": (p["x"], p["x"]), "sum": np.sum(p["x"] ** 2), "fixed": np.ones(3)}, {"x": x, "idle": u})
    return pull({"same": (u, u * x), "sum": u[0], "fixed": u})
""",
    f32(3),
    f32(3),
)
case(
    """
def f(x, u):
    y, pull, aux = vjp(lambda v: (np.sin(v), np.sum(v > 0)), x, has_aux=True)
    return y, aux, vmap(pull)(u)
""",
    f32(3),
    f32(4, 3),
)
case(
    """
def f(x, y, s, t):
    out, push = linearize(lambda a, b: np.sin(a) * np.sum(a * b), x, y)
    return out, push(s, t), jit(push)(t, s), vmap(push)(np.eye(3), np.ones((3, 3)))
""",
    f32(3),
    f32(3),
    f32(3),
    f32(3),
)

# vmap
case("lambda a, x: vmap(np.dot, in_axes=(None, 0))(a, x)", f32(2, 3), f32(4, 3))
case("lambda x, y: vmap(lambda a, b: a * np.sum(b), in_axes=(1, 2), out_axes=1)(x, y)", f32(2, 4, 3), f32(3, 2, 4))
case("lambda x, y: vmap(lambda a, b: a @ b, in_axes=(-1, -2), out_axes=-1)(x, y)", f32(2, 3, 4), f32(3, 4, 5))
case("lambda x, y: vmap(lambda a, b: a + b, 1, 2)(x, y)", f32(3, 4), f32(2, 4, 3))
case(
    "lambda w, b, x: vmap(lambda p, v: p['w'] @ v + p['b'], in_axes=({'w': None, 'b': 1}, 0))({'w': w, 'b': b}, x)",
    f32(2, 3),
    f32(2, 4),
    f32(4, 3),
)
case(
    "lambda x, y: vmap(lambda p, q: item(p, 0) * item(p, 1)['k'] + q['z'], in_axes=(0, None))((x, {'k': y}, None), {'z': y[0]})",
    f32(3, 2),
    f32(3),
)
case(
    "lambda x, y: vmap(lambda a, b: (a * b, {'t': np.outer(a, b), 'n': b * b}), in_axes=(0, None), out_axes=(1, {'t': -1, 'n': None}))(x, y)",
    f32(4, 2),
    f32(2),
)
case("lambda x, y: vmap(lambda a: (y, np.arange(2), a), out_axes=(1, 0, 0))(x)", f32(3), f32(2))
case(
    "lambda x, y: vmap(vmap(lambda a, b: np.sum((a - b) ** 2), in_axes=(None, 0)), in_axes=(0, None))(x, y)",
    f32(4, 3),
    f32(5, 3),
)
case(
    "lambda x, y: vmap(vmap(vmap(lambda a, b: a * b, in_axes=(0, None)), in_axes=(1, 0), out_axes=1), in_axes=(2, 1), out_axes=-1)(x, y)",
    f32(2, 3, 4),
    f32(3, 4),
)
case("lambda x: vmap(lambda a: vmap(lambda b: np.concatenate([a, b * a[0], x[0]]))(x))(x)", f32(3, 2))
case(
    "lambda x, i: (vmap(lambda a, j: a[j], in_axes=(1, 0))(x, i), vmap(lambda j: x.at[j].add(x[0]))(i))",
    f32(4, 3),
    i32(3, lo=0, hi=4),
)
case("lambda x: vmap(lambda a: (np.sum(a), a.reshape((3, 1)) * a))(x)", f32(0, 3))

# Jacobians and Hessians
for jacobian in ("jacfwd", "jacrev"):
    case(f"lambda x: {jacobian}(lambda v: np.sin(v.T @ v)[:2])(x)", f32(2, 3, lo=-1, hi=1))
    case(
        f"lambda x, y: {jacobian}(lambda p, b: {{'u': p['a'] * np.sum(b), 'v': np.sum(np.sin(b))}}, argnums=(0, 1))({{'a': x}}, y)",
        f32(2),
        f32(3),
    )
    case(f"lambda x: {jacobian}(lambda v: (v * v[::-1], np.sum(v)), has_aux=True)(x)", f32(3))
case("lambda x: hessian(lambda v: np.sum(100 * (v[1:] - v[:-1] ** 2) ** 2 + (1 - v[:-1]) ** 2))(x)", f32(4))
case(
    "lambda w, b, x: hessian(lambda v, p: np.sum(np.tanh(p['w'] @ v + p['b'])), argnums=1)(x, {'w': w, 'b': b})",
    f32(2, 3, lo=-1, hi=1),
    f32(2),
    f32(3),
)
case("lambda x: jacrev(jacfwd(jacrev(lambda v: np.sin(v[0] * v[1]) * np.exp(v[1] * 0.5))))(x)", f32(2))

# Higher derivatives, and the confusion of one perturbation with another
case(
    """
def f(x):
    d1 = grad(lambda v: np.tanh(v) * np.exp(v * 0.5) / (1.5 + v * v))
    d2 = grad(d1)
    d3 = grad(d2)
    return d1(x), d2(x), d3(x), grad(d3)(x)
""",
    f32(),
    rtol=1e-3,
)
case(
    """
def f(x):
    def forward(g):
        return lambda v: item(jvp(g, (v,), (np.ones_like(v),)), 1)
    g = lambda v: np.sin(v) * np.log(v)
    return forward(forward(forward(forward(g))))(x), grad(forward(jit(grad(forward(g)))))(x)
""",
    f32(lo=1, hi=2),
    rtol=1e-3,
)
case("lambda x: grad(grad(grad(grad(lambda v: v ** 3))))(x)", fixed(0))
case("lambda x, y: grad(lambda a: a * grad(lambda b: a + b)(y))(x)", f32(), f32())
case("lambda x: grad(lambda a: a * grad(lambda b: a * b * b)(a))(x)", f32())
case("lambda x, t: jvp(lambda a: a * item(jvp(lambda b: a * np.sin(b), (a,), (a,)), 1), (x,), (t,))", f32(3), f32(3))
case(
    "lambda x: grad(lambda a: np.sum(item(grad(lambda b: (np.sum(a * b), a * np.sin(b)), has_aux=True)(a), 1)))(x)",
    f32(3),
)
case(
    """
def f(x, v):
    g = lambda a: np.sum(np.tanh(a) ** 2 * a[::-1])
    forward_over_reverse = item(jvp(grad(g), (x,), (v,)), 1)
    reverse_over_forward = grad(lambda a: item(jvp(g, (a,), (v,)), 1))(x)
    return forward_over_reverse, reverse_over_forward, grad(lambda a: np.sum(grad(g)(a) * v))(x)
""",
    f32(4),
    f32(4),
)
case(
    """
def f(w, b, xs, ys):
    loss = lambda p, x, y: (np.tanh(np.dot(p["w"], x) + p["b"]) - y) ** 2
    each = jit(vmap(grad(loss), in_axes=(None, 0, 0)))({"w": w, "b": b}, xs, ys)
    return each, grad(lambda p: np.sum(vmap(loss, in_axes=(None, 0, 0))(p, xs, ys)))({"w": w, "b": b})
""",
    f32(3, lo=-1, hi=1),
    f32(),
    f32(5, 3),
    f32(5),
)

# jit
case(
    """
def f(x):
    def power(v, n):
        y = v
        for i in range(n):
            y = y * v
        return y.sum() * np.ones(n)
    g = jit(power, static_argnums=1)
    return g(x, 1), g(x, 3), g(x, 1)
""",
    f32(3),
)
case(
    """
def f(x):
    g = jit(lambda op, v, shape: op(v).reshape(shape), static_argnums=(0, 2))
    return g(np.sin, x, (2, 3)), g(np.cos, x, (2, 3)), g(np.cos, x, (3, 2))
""",
    f32(6),
)
case(
    """
def f(x, i):
    g = jit(lambda p: tree.map(lambda v: v + v, p))
    return g(x), g(x[:2]), g(i), g({"a": x}), g({"b": x}), g([x, None]), g([None, x])
""",
    f32(3),
    i32(3),
)
case(
    """
def f(x):
    g = jit(lambda v, rate: v - rate * np.sin(v))
    return g(x, 0.1), g(x, 0.25), g(x, 2), g(x, x[0])
""",
    f32(3),
)
case("lambda x, y: jit(lambda a: jit(lambda b: jit(lambda: np.sin(a) * b + x)())(a * y))(x + y)", f32(3), f32(2, 3))
case("lambda x: jit(lambda a, b: (a, a, b * b, np.arange(3), None, x))(x, x)", f32(2))
case(
    """
def f(x, y):
    def outer(a):
        inner = jit(lambda b: np.sum(np.sin(a * b)))
        return inner(y) * inner(a) + np.sum(grad(inner)(y))
    return grad(outer)(x), grad(outer)(y), vmap(outer)(np.stack([x, y]))
""",
    f32(3),
    f32(3),
)
case("lambda x: jit(grad(lambda a: np.sum(jit(vmap(jit(grad(jit(lambda b: np.sin(b * a[0]))))))(a))))(x)", f32(4))

# Pytrees
case(
    "lambda x, y: tree.map(lambda p, g: p - 0.1 * g, {'b': [x, None], 'a': (y, {})}, {'a': (y * y, {}), 'b': [np.sin(x), None]})",
    f32(2),
    f32(2, 2),
)
case(
    """
def f(x, y):
    leaves, structure = tree.flatten({"z": x, "a": [y, None, (x * y,)], "m": {"k": -x}})
    return leaves, tree.unflatten(structure, tree.map(np.cos, leaves))
""",
    f32(2),
    f32(2),
)

# Refusals
throws("lambda x: grad(np.sin)(x)", f32(3), mentions="scalar")
throws("lambda x: grad(lambda v: (np.sum(v), v))(x)", f32(3), mentions="scalar|aux")
throws("lambda i: grad(lambda v: np.sum(v * 0.5))(i)", i32(3), mentions="int|float")
throws("lambda x: grad(np.argmax)(x)", f32(3), mentions="int|float")
throws("lambda x: grad(np.sum, argnums=1)(x)", f32(3), mentions="arg")
throws("lambda x, t: jvp(np.sin, (x,), (t,))", f32(3), f32(2), mentions="shape|tangent")
throws("lambda x, u: item(vjp(np.sin, x), 1)(u)", f32(3), f32(2, 3), mentions="shape|cotangent")
throws("lambda x, y: vmap(np.add)(x, y)", f32(3), f32(4), mentions=r"size|3[\s\S]*4|4[\s\S]*3")
throws("lambda x, y: vmap(np.add)(x, y)", f32(3), f32(1), mentions=r"size|3[\s\S]*1|1[\s\S]*3")
throws("lambda x: vmap(np.sin, in_axes=1)(x)", f32(3), mentions="ax[ie]s|rank|dimension")
throws("lambda x: vmap(np.sin, out_axes=None)(x)", f32(3), mentions="ax[ie]s|batched|mapped")
throws("lambda n: jit(lambda m: np.zeros((m,)))(n)", fixed(3, "int32"), mentions="trac|concrete|static|shape")
throws("lambda x: jit(lambda v: v[v > 0])(x)", f32(4), mentions="trac|concrete|static|bool|mask")
throws("lambda x: tree.map(np.add, {'a': x}, {'b': x})", f32(2), mentions="structure|key|tree|match")
