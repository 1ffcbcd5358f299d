"""Differences, integrals, interpolation, convolution, windows and vector products."""

from oracle import case, drawn, f32, fixed, i32, mask


def increasing(n):
    return drawn(lambda r: (r.uniform(0.3, 1, n).cumsum() - 2).round(3))


case("lambda x: (np.diff(x), np.diff(x, 2, axis=0))", f32(4, 3))
case("lambda x, y: np.diff(x, prepend=0, append=y)", f32(2, 3), f32(2, 1))
case("lambda c, i: (np.diff(c), np.diff(i))", mask(6), i32(6))
case("lambda x, y: (np.ediff1d(x), np.ediff1d(x, to_begin=y, to_end=y))", f32(2, 3), f32(2))
case("lambda x: np.gradient(x)", f32(3, 4))
case("lambda x: np.gradient(x, 0.5, axis=1)", f32(2, 5))
case("lambda x: (np.trapezoid(x), np.trapezoid(x, dx=0.25, axis=0))", f32(3, 4))
case("lambda y, x: np.trapezoid(y, x)", f32(2, 5), increasing(5))
case("lambda x: np.unwrap(x)", fixed([0, 2, 6.5, 7, 1, -4.5, -5]))
case("lambda x: np.unwrap(x, period=360, axis=0)", fixed([[10, 350], [340, 20], [100, 60]]))
case("lambda x, xp, fp: np.interp(x, xp, fp)", f32(8, lo=-3, hi=3), increasing(5), f32(5))
case("lambda x, xp, fp: np.interp(x, xp, fp, left=-7, right=7)", f32(2, 4, lo=-4, hi=4), increasing(4), f32(4))
case("lambda x, xp, fp: np.interp(x, xp, fp, period=4)", fixed([-3.3, 0.2, 1.7, 9.1]), fixed([0.5, 1.5, 3]), f32(3))

for name in ["convolve", "correlate"]:
    case(f"lambda x, y: np.{name}(x, y)", f32(6), f32(3))
    case(
        f"lambda x, y: (np.{name}(x, y, 'same'), np.{name}(x, y, mode='valid'), np.{name}(y, x, mode='full'))",
        f32(7),
        f32(4),
    )

for name in ["bartlett", "blackman", "hamming", "hanning"]:
    case(f"lambda: (np.{name}(8), np.{name}(1))")
case("lambda: np.kaiser(7, 4.5)")

case("lambda x, y: np.cross(x, y)", f32(2, 3), f32(3))
case("lambda x, y: np.cross(x, y, axis=0)", f32(3, 4), f32(3, 4))
case("lambda x, y: np.kron(x, y)", f32(2, 3), f32(3, 2))
case("lambda x, y: np.kron(x, y)", f32(3), f32(2, 2))
case("lambda x, y: (np.vecdot(x, y), np.vecdot(x, x, axis=0))", f32(2, 3), f32(3))
case("lambda m, v: np.matvec(m, v)", f32(2, 3, 4), f32(2, 4))
case("lambda v, m: np.vecmat(v, m)", f32(3), f32(2, 3, 4))
case("lambda x: np.trace(x, axis1=1, axis2=2)", f32(2, 3, 3))
