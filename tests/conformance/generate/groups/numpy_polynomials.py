"""Polynomials, with the highest power first."""

from oracle import case, f32, fixed, i32

abscissae = fixed([-1.5, -1, -0.4, 0.1, 0.6, 1.1, 1.6])

case("lambda p, x: np.polyval(p, x)", f32(4), f32(2, 3))
case("lambda p: np.polyval(p, 0.5)", i32(3))
case("lambda p, q: (np.polyadd(p, q), np.polysub(q, p))", f32(4), f32(2))
case("lambda p, q: np.polymul(p, q)", f32(4), f32(3))
case("lambda p, q: np.polydiv(p, q, trim_leading_zeros=True)", fixed([2, -3, 0.5, 4, 1]), fixed([1, 0.5, -2]), modes="")
case("lambda p, q: item(np.polydiv(p, q), 0)", f32(5), f32(3, lo=1, hi=2))
case("lambda p: (np.polyder(p), np.polyder(p, 2))", f32(5))
case("lambda p: (np.polyint(p), np.polyint(p, m=2, k=1.5))", f32(3))
case("lambda x: np.poly(x)", f32(4))
case("lambda x: (np.vander(x), np.vander(x, 3, increasing=True))", f32(4, lo=0.3, hi=2))
case("lambda x, y: np.polyfit(x, y, 2)", abscissae, f32(7), rtol=2e-3, modes="jit vmap")
case(
    "lambda x, y, w: np.polyfit(x, y, 1, w=w)", abscissae, f32(7, 2), f32(7, lo=0.5, hi=2), rtol=2e-3, modes="jit vmap"
)

# The order of the roots is unspecified.
case("lambda p: np.sort(np.real(np.roots(p)))", fixed([0, 1, -2, -5, 6]), rtol=2e-3, modes="", cpu_only=True)
case(
    "lambda p: np.sort(np.imag(np.roots(p, strip_zeros=False)))",
    fixed([1, -2, 5]),
    rtol=2e-3,
    modes="jit",
    cpu_only=True,
)
