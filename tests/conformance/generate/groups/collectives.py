"""Collectives over the named axis of a vmap, under jit, grad, control flow and further vmaps."""

from oracle import case, f32, i32, mask, throws


def mapped(body: str, options: str = "") -> str:
    return f"lambda x: vmap(lambda v: {body}, axis_name='i'{options})(x)"


RING = "[(0, 1), (1, 2), (2, 0)]"
MOVES = (
    f"[lax.psum(v * v, 'i'), lax.pmean(np.sin(v), 'i'), lax.all_gather(v, 'i'), lax.ppermute(v, 'i', {RING}), "
    "lax.all_to_all(v, 'i', 0, 1), lax.psum_scatter(v, 'i'), v * lax.axis_index('i')]"
)

case(mapped(MOVES), f32(3, 3, 2))
case(mapped("[lax.pmax(v, 'i'), lax.pmin({'a': v, 'b': [-v]}, 'i')]"), f32(4, 2), modes="jit vmap")
for x in (i32(3, 2), mask(3, 2)):
    case(mapped("[lax.psum(v, 'i'), lax.pmean(v, 'i'), lax.pmax(v, 'i'), lax.all_gather(v, 'i')]"), x, modes="jit")
case(mapped("[lax.psum(v, 'i'), lax.all_gather(v, 'i')]", ", in_axes=1, out_axes=None"), f32(2, 3))
case(mapped("v * lax.psum(1, 'i') + lax.pmean(2.5, 'i') + lax.axis_size('i')"), f32(3), modes="jit")
case(
    mapped(
        "[lax.all_gather(v, 'i', axis=1), lax.all_gather(v, 'i', axis=-1), lax.all_gather(v, 'i', axis=1, tiled=True), "
        "lax.all_to_all(v, 'i', 1, 0, tiled=True), lax.all_to_all(v, 'i', 1, 1, tiled=True), "
        "lax.all_to_all(v, 'i', 0, 1, tiled=True), lax.pswapaxes(v, 'i', 0), lax.pshuffle(v, 'i', [1, 0]), "
        "lax.psum_scatter(v, 'i', scatter_dimension=1, tiled=True)]"
    ),
    f32(2, 2, 4),
)

# Operands that are not mapped, also inside calls and loops that have no mapped operand at all.
# JAX gives all_to_all of such an operand a malformed shape, so that one is made to depend on the slice.
UNMAPPED = MOVES.replace("all_to_all(v", "all_to_all(v * u")
case(f"lambda x, v: vmap(lambda u: {UNMAPPED}, axis_name='i')(x)", f32(3), f32(3, 2))
case(
    """
def f(x, w):
    def lane(v):
        called = jit(lambda u: lax.psum(u, 'i') + lax.axis_index('i'))(w)
        looped = lax.fori_loop(0, 2, lambda k, c: lax.psum(c, 'i') * 0.5 + lax.axis_index('i'), w)
        chosen = lax.cond(np.sum(w) < 100, lambda u: u * lax.axis_index('i'), lambda u: u, w)
        return [called, looped, chosen]
    return vmap(lane, axis_name='i')(x)
""",
    f32(3),
    f32(2),
)
case(
    """
def f(x):
    scaled = jit(lambda w: w * lax.psum(1, 'i'))
    return [vmap(scaled, axis_name='i')(x), vmap(scaled, axis_name='i')(x[:2])]
""",
    f32(3),
    modes="jit",
)

# Derivatives taken inside the map use the collectives' own transposes.
for body in (
    "lax.psum(u * u, 'i')",
    "lax.pmean(np.sin(u), 'i')",
    "lax.all_gather(u, 'i') ** 2",
    f"lax.ppermute(u, 'i', {RING}) ** 2",
    "lax.all_to_all(u, 'i', 0, 0) ** 2",
    "lax.psum_scatter(u, 'i') ** 2",
):
    case(mapped(f"grad(lambda u: np.sum({body} * np.cos(v)))(v)"), f32(3, 3), modes="jit vjp")
case(mapped("jvp(lambda u: lax.psum([u * u, v], 'i'), (v,), (np.cos(v),))"), f32(3, 2), modes="jit")
case(
    "lambda w, x: vmap(lambda v: lax.pmean(grad(lambda u: np.sum(np.tanh(v @ u)))(w), 'i'), axis_name='i', out_axes=None)(x)",
    f32(3),
    f32(2, 4, 3),
)
case(
    """
def f(x):
    def step(carry, row):
        moved = lax.ppermute(np.sin(carry + row), 'i', [(0, 1), (1, 2), (2, 0)])
        return moved + lax.pmean(row, 'i'), lax.psum(carry, 'i')
    def total(v):
        last, sums = lax.scan(checkpoint(step), np.zeros(2), v)
        return np.sum(last) + np.sum(sums * v)
    return vmap(value_and_grad(total), axis_name='i')(x)
""",
    f32(3, 4, 2),
)
case(
    mapped("lax.while_loop(lambda c: lax.pmax(c, 'i') < 20, lambda c: c + lax.psum(np.abs(v), 'i'), v)"),
    f32(3, lo=1),
    modes="jit vmap",
)
case(
    """
def f(x):
    shared = custom_vjp(lambda u: u, lambda u: (u, None), lambda r, g: (lax.psum(g, 'i'),))
    return vmap(grad(lambda v: np.sum(np.sin(shared(v)))), axis_name='i')(x)
""",
    f32(3, 2),
    modes="jit vmap",
)

# Nested axes
case(mapped(f"vmap(lambda v: {MOVES})(v)"), f32(3, 2, 3, 2), modes="jit vjp")
case(
    mapped(
        "vmap(lambda u: [lax.psum(u, 'i'), lax.psum(u, 'j'), lax.pmean(u, ('i', 'j')), lax.axis_index('i'), "
        "lax.axis_index(('i', 'j')), lax.axis_index(('j', 'i'))], axis_name='j')(v)"
    ),
    f32(2, 3),
)
case(mapped("vmap(lambda u: lax.psum(u, 'i'), axis_name='i')(v)"), f32(2, 3), modes="jit")

throws(mapped("lax.all_to_all(v, 'i', 0, 0)"), f32(3, 2), mentions="size must be 3")
