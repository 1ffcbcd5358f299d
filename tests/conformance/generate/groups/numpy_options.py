"""Options, dtypes and edge cases of jax.numpy that the other numpy groups leave out."""

from math import inf, nan

from oracle import case, f32, fixed, i32, mask, throws, uniform


def ints(values):
    return fixed(values, "int32")


def c64(*shape):
    return uniform(*shape, dtype="complex64")


def narrow(dtype, *shape):
    return uniform(*shape, lo=0, hi=100, dtype=dtype)


def check(parameters, programs, *inputs, modes="jit"):
    """One case that returns the results of all the programs, which are separated by semicolons."""
    case(f"lambda {parameters}: [{programs.replace(';', ',')}]", *inputs, modes=modes)


GRAD = "jit vjp"
gappy = fixed([[0.5, nan, -1.25, 2], [nan, nan, nan, nan], [-0.25, 3, 1.75, -2]])

# Arithmetic.
check("x", "x ** 0; x ** -2; x ** 17; x ** -20", fixed([-1.1, 0.9, 1.2]), modes=GRAD)
check("x, i", "x ** i; i ** i; 2.5 ** i", fixed([0, -1.5, 2]), ints([0, 3, 5]), modes="jit")
check("i, j", "i // j; i % j; np.fmod(i, j)", ints([7, -7, 0]), ints([0, 0, 0]))
check("x, y", "x // y; x % y", fixed([1, -1, 0.3, inf]), fixed([0.1, inf, -0.1, 2]))
check("c", "np.square(c); np.abs(c); np.maximum(c, ~c); np.floor(c); c << c", mask(4))
check("z", "np.round(z, 1); np.isinf(z); z < np.conj(z); np.isclose(z, z + 0.001, atol=0.01)", c64(3))
check("x", "np.clip(x); np.clip(x, 1, -1); np.clip(x, max=0)", fixed([-2, 0, 1, 2]), modes=GRAD)

# Creation.
check("", "np.arange(5, dtype=np.uint8); np.arange(3, -3, -2, np.int8); np.arange(2, 1); np.arange(3, step=0.5)")
check("", "np.linspace(-3, 4, 5, dtype=np.int32); np.linspace(0, 1, 0); np.linspace(0, 1, 1, retstep=True)")
check("x", "np.geomspace(x, 8, 3, axis=1); np.logspace(x, 2, 3, base=3); np.full((2, 2), x)", f32(2, lo=1), modes=GRAD)
check("x, i", "np.array([i, i * 2]); np.array([x, i]); np.array([x[0], 2], dtype=np.int32)", f32(2), i32(2))
check("i", "np.eye(3, k=i); np.tri(2, 3, -1); np.indices((2, 1), dtype=np.uint8)", ints(1))

# Reductions.
check("u", "np.cumsum(u); np.cumulative_sum(u); np.sum(u, promote_integers=False); np.prod(u)", narrow("uint8", 6))
check("c", "np.cumsum(c); np.cumprod(c); np.sum(c, dtype=np.bool_); np.argmax(c); c @ c", mask(5))
check(
    "x",
    "np.sum(x, 1, None, None, True); np.mean(x, dtype=np.int32); np.argmax(x, keepdims=True)",
    f32(2, 3, lo=2, hi=9),
)
check("x", "np.var(x, 0, ddof=2); np.var(x, 1, mean=x[:, :1]); np.std(x, 1, ddof=0.5)", f32(2, 3))
check("h", "np.var(h); np.median(h); np.trace(h); np.average(h)", uniform(3, 3, dtype="float16"))
check("x, c", "np.nansum(x, 1, where=c); np.nanmax(x, 1, initial=0); np.nanmean(x, 0, where=c)", gappy, mask(4))
check("x", "np.nanquantile(x, np.array([0.2, 0.9]), 1, keepdims=True); np.nanstd(x, 1); np.nanmedian(x, 1)", gappy)
check("x, w", "np.average(x, (2, 0), w); np.average(x, 1, returned=True, keepdims=True)", f32(2, 2, 3), f32(3, 2, lo=1))
check("x, w", "np.quantile(x, 0.4, 1, method='inverted_cdf', weights=w)", f32(2, 5), f32(2, 5, lo=0.1))
check("x, i", "np.cov(x, fweights=i, ddof=2); np.cov(x, x, rowvar=False); np.cov(x[0])", f32(2, 4), ints([1, 3, 2, 1]))
check("z", "np.cov(z); np.corrcoef(z); np.std(z, 1)", c64(2, 4))

# Indexing.
check("x, i", "x[i, None, i]; x[0, ::2, i]; x[None, i, ..., 1]; x[:, [2, 0], [1]]", f32(3, 3, 2), i32(2, lo=-2, hi=2))
check("x", "x[True]; x[:, False]; x[::-1, 3:0:-2]; x[2:1, ::-1]", f32(2, 4))
check("x, i", "x.at[i].set(9, mode='clip'); x.at[i].add(1, wrap_negative_indices=False)", f32(3), ints([-1, 7]))
check("x", "x.at[7].get(mode='fill'); x.at[7].add(1, mode='clip'); x.at[7].set(1, mode='drop')", f32(3))
check(
    "x, i, v",
    "x.at[i, ::-2].add(v); x.at[i].divide(2); x.at[0].set(x[1])",
    f32(2, 3),
    ints([1, 1]),
    f32(2),
    modes=GRAD,
)
check("x, i", "x.at[i].apply(np.sin); x.at[1:].apply(np.exp)", f32(3), ints([2, 0, 2]))
check("c, i", "c.at[i].set(False); c.at[i].min(False); c.at[i].max(True)", mask(4), ints([1, 1]))
check("j, i", "j.take(i); np.take(j, i, fill_value=5); np.take(j, i, mode='clip')", i32(3), ints([-1, 3, -4]))
check("x, i", "np.take_along_axis(x, i, 0); np.take_along_axis(x, i[0], None)", f32(2, 1), ints([[1, -1, 2]]))
check(
    "x, i", "np.put(x, i, 7, 'wrap', inplace=False); np.put(x, i, x[:2], 'clip', inplace=False)", f32(4), ints([-2, 9])
)
check("x", "np.fill_diagonal(x, x[0], inplace=False); np.diagonal(x, 5); np.diag(x, -2)", f32(4, 2), modes=GRAD)
check("i", "np.unravel_index(i, (2, 3)); np.ravel_multi_index((i, i), (2, 3), mode='clip')", ints([-1, 4, 9]))
check("i", "np.nonzero(i, size=4, fill_value=(7, 8)); np.argwhere(i[0, 0], size=1)", ints([[1, 0], [0, 2]]))
check(
    "i, x",
    "np.choose(i, x, mode='wrap'); np.select([i > 0], [i]); np.piecewise(x, [x > 0], [np.sqrt])",
    i32(2),
    f32(3, 2),
    modes=GRAD,
)

# Shapes.
check("x", "np.rot90(x, 3); np.rollaxis(x, 1, -2); np.tile(x, (0, 2)); np.repeat(x, 0); np.resize(x, 0)", f32(2, 3))
check(
    "x, i",
    "np.roll(x, i, (0, 1)); np.roll(x, i[0], (1, 1)); np.roll(x, (1, 1), 1)",
    f32(2, 3),
    ints([-7, 4]),
    modes=GRAD,
)
check("x, i", "np.repeat(x, i, total_repeat_length=7); np.repeat(x, 2, total_repeat_length=3)", f32(3), ints([0, 2, 1]))
check("x", "np.concatenate(x, dtype=np.int32); np.stack(x, 1); np.block([x[0], 1.5]); np.split(x, [1, 1])", f32(2, 3))
check(
    "x, i",
    "np.insert(x, i, x[:1], 0); np.insert(x, 3, x[:, 0], 1); np.insert(x, i[:1], x, 0)",
    f32(2, 3),
    ints([2, -1, 2]),
    modes=GRAD,
)
check("x, i", "np.delete(x, i, 1, assume_unique_indices=True); np.delete(x, 1, 0)", f32(2, 3), ints([2, 0]), modes=GRAD)
check(
    "x",
    "np.trim_zeros(x); np.trim_zeros(x, 'f', 1); np.delete(x, x[1] > 0, 1)",
    fixed([[0, 0, 0], [0, 2, 0]]),
    modes="",
)
check(
    "x",
    "np.pad(x, (7, 5), 'reflect', reflect_type='odd'); np.pad(x, (2, 8), 'symmetric', reflect_type='odd')",
    f32(3),
    modes=GRAD,
)
check("x", "np.pad(x, 1, constant_values=((1, 2), (3, 4))); np.pad(x, 1, 'median', stat_length=(1, 3))", f32(2, 4))
check(
    "i",
    "np.pad(i, 2, 'mean'); np.pad(i, (3, 1), 'linear_ramp', end_values=(9, -4)); np.pad(i[:1], 2, 'reflect')",
    i32(3),
)
check("x", "np.apply_along_axis(lambda v: np.outer(v, v), 0, x); np.apply_along_axis(np.sum, -1, x)", f32(2, 3))
check(
    "m, v",
    "np.vectorize(lambda a, b: (a @ b, np.sum(b)), signature='(m,n),(n)->(m),()')(m, v)",
    f32(2, 1, 2, 3),
    f32(2, 3),
)
check(
    "z, u",
    "z.view(np.float32); z.view(np.float32).view(np.complex64); u.view(np.uint32); u.byteswap()",
    c64(2),
    narrow("uint16", 4),
)
check("u", "np.unpackbits(u, count=-3); np.unpackbits(u, count=18); np.packbits(u)", narrow("uint8", 2))

# Products.
check(
    "a, b",
    "np.einsum('iij,jk->ki', a, b); np.einsum('i...,...k', a, b); np.einsum('iij,jk->', a, b)",
    f32(2, 2, 3),
    f32(3, 2),
    modes=GRAD,
)
check("a, b", "np.einsum('ij,ij->j', a, b); np.einsum(a, [0, 1], b, [2, 1], [2, 0])", f32(1, 3), f32(2, 3), modes=GRAD)
case(
    f"lambda a: np.einsum('ab,bc,cd,de,ef,fg,gh,hi,ij,jk,kl->la', {', '.join('a' * 11)})",
    f32(2, 2, lo=-1, hi=1),
    modes="jit",
)
check("a", "np.einsum('ij,kj', a, a, preferred_element_type=np.int32); np.inner(a[0, 0], a)", narrow("int8", 2, 5))
check("x, y", "np.cross(x, y); np.cross(x, x[::-1]); np.cross(y, x, axisc=0); np.kron(x[0, 0], y)", f32(2, 2), f32(3))
check("z", "np.vecmat(z[0], z); np.matvec(z, z[0]); np.correlate(z[0], z.ravel(), 'full')", c64(2, 2))

# Sorting and sets.
check("x", "np.partition(x, -2); np.argpartition(x, 1); np.argsort(x, dtype=np.uint8)", f32(6))
check(
    "a, v",
    "np.searchsorted(a, v); np.searchsorted(a, v, 'right'); np.isin(v, a)",
    fixed([-inf, 0, 0, nan, nan]),
    fixed([nan, 0, inf, -inf]),
)
check(
    "v, a", "np.digitize(v, a, True); np.searchsorted(a[:0], v); np.isin(v, a[:0])", ints([3, 2, 1, 0]), ints([3, 1, 1])
)
check(
    "i", "np.unique(i, True, True, True, axis=1); np.unique(i[:0], return_counts=True)", i32(5, 9, lo=0, hi=2), modes=""
)
check("i", "np.unique(i, True, True, True, size=6); np.unique(i, axis=0, size=3, fill_value=9)", ints([[4, 2], [4, 2]]))
check(
    "x",
    "np.unique(x, equal_nan=False); np.unique_all(x); np.unique(x, return_counts=True)",
    fixed([nan, 1, nan, 1]),
    modes="",
)
check("x", "np.unique(x, size=3)", fixed([2, 1, 2, 3]), modes=GRAD)
check(
    "i, j",
    "np.union1d(i, j, size=7); np.setdiff1d(i, j, size=4); np.setxor1d(i, j, size=5)",
    ints([5, 3, 7, 3]),
    ints([7, 2, 5]),
)
check("i, j", "np.intersect1d(i, j, size=4); np.setdiff1d(i, j, True, size=3)", ints([5, 9, 7, 3]), ints([7, 2, 5]))
check("i, j", "np.intersect1d(i, j, return_indices=True, size=4, fill_value=-1)", ints([5, 3, 7, 3]), ints([7, 2, 5]))

# Counting.
check("i", "np.bincount(i, length=3); np.bincount(i > 0, i, length=2)", ints([-2, 0, 2, 5]))
check(
    "i",
    "np.histogram(i, 2); np.histogram(i[:1], 2); np.histogram(i, np.array([0, 2, 5]), density=True)",
    ints([1, 2, 5]),
)
check("x, w", "np.histogram2d(x, w, 2, ((-1, 1), (0, 2)), w, True)", f32(9), f32(9, lo=0.1))
check("x, e", "np.histogramdd(x, [e, 2]); np.histogram2d(x[:, 0], x[:, 1], e)", f32(9, 2), fixed([-2, 0, 1]))

# Calculus and polynomials.
check(
    "x, t",
    "np.gradient(x, t, axis=1); np.gradient(x, 2, 0.5); np.trapezoid(x, x * x, axis=0)",
    f32(2, 4),
    fixed([0, 1, 1.5, 4]),
    modes=GRAD,
)
check("x", "np.diff(x, 5); np.diff(x, 0); np.unwrap(x * 3, 4); np.ediff1d(x[:1], 2)", f32(4))
check(
    "x, t",
    "np.interp(x, t, t * t, 'extrapolate', 'extrapolate'); np.interp(x, t[:1], t[1:2])",
    fixed([-1, 1, 5]),
    fixed([0, 1, 1, 2]),
    modes=GRAD,
)
check("x, y", "np.convolve(y, x, 'same'); np.correlate(y, x, 'same'); np.correlate(y, x)", f32(5), f32(2))
check(
    "p, x",
    "np.polyval(p, x); np.polyval(p.reshape(-1, 2), x); np.poly(p[:33] / 9)",
    f32(40),
    f32(2, lo=-1, hi=1),
    modes=GRAD,
)
check("p, q", "np.polydiv(p, q); np.polydiv(q, p); np.polyint(p, 2, q); np.polyder(q, 3)", f32(4), f32(2, lo=1))
check("i", "np.vander(i); np.polyadd(i, i[:1]); np.polymul(i, i)", i32(3))
case(
    "lambda x, y: (np.polyfit(x, y, 1, full=True), np.polyfit(x, y, 1, cov=True), np.polyfit(x, y[:, 0], 1, cov='unscaled'))",
    fixed([-1, 0, 0.5, 2]),
    f32(4, 2),
    rtol=2e-3,
    modes="jit",
)
case("lambda p: np.sort(np.real(np.roots(p, strip_zeros=False)))", fixed([0, 1, -3, 2]), modes="jit", cpu_only=True)
case("lambda a: np.real(np.poly(a))", f32(3, 3), rtol=2e-3, modes="jit", cpu_only=True)

# The methods of ufuncs.
check(
    "x", "np.add.reduce(x); np.subtract.reduce(x, 1); np.logaddexp.reduce(x, 1, keepdims=True)", f32(2, 3), modes=GRAD
)
check("x", "np.maximum.accumulate(x, 1); np.subtract.accumulate(x); np.multiply.outer(x, x[0])", f32(3, 2), modes=GRAD)
check(
    "i, c", "np.bitwise_and.reduce(i, where=c); np.logical_xor.reduce(c); np.bitwise_or.accumulate(i)", i32(4), mask(4)
)
check(
    "x, i",
    "np.add.reduceat(x, i); np.add.at(x, i, 1, inplace=False); np.subtract.at(x, i, 2, inplace=False)",
    f32(5),
    ints([0, 3, 1, 1]),
)
check("x", "np.frompyfunc(lambda a, b: a * 2 + b, 2, 1).reduce(x, initial=1.0)", f32(3))

# Questions about dtypes.
check("", "np.can_cast(np.int16, np.float32); np.can_cast(np.int32, np.float32); np.can_cast(np.uint8, np.float16)")
check(
    "",
    "np.can_cast(np.int32, np.uint8, 'same_kind'); np.issubdtype(np.integer, np.number); np.finfo(np.bfloat16).minexp",
)

throws("lambda x, c: np.max(x, where=c)", f32(3), mask(3), mentions="initial")
throws("lambda x, c: x[c]", f32(5), mask(7), mentions="7")
throws("lambda i: i ** -1", i32(2), mentions="-1")
throws("lambda x, i: np.put(x, i, 1)", f32(3), ints([0]), mentions="inplace")
throws("lambda i, x: np.choose(i, x)", ints([0, 2]), f32(2, 2))
throws("lambda x: np.pad(x, -1)", f32(3), mentions="-1")
throws("lambda x: np.pad(x, 1, 'edge', constant_values=1)", f32(3), mentions="constantValues")
throws("lambda x: np.block([[x], x])", f32(2), mentions="depth")
throws("lambda x: x.view(np.complex64)", f32(3))
