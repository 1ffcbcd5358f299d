"""Order statistics, weighted and NaN-aware reductions, covariance and histograms."""

from math import nan

from oracle import case, f32, fixed, i32, mask

VALUES = "jit vmap"


def weights(*shape):
    return f32(*shape, lo=0.3, hi=2)


gappy = fixed([[0.5, nan, -1.25, 2], [nan, 1.5, 0.75, nan], [-0.25, 3, 1.75, -2]])
blank_row = fixed([[nan, nan, nan], [1, nan, 3]])

case("lambda x: (np.amax(x, axis=0), np.amin(x, 1))", f32(3, 4))
case("lambda x: (np.ptp(x), np.ptp(x, axis=1, keepdims=True), x.ptp(0))", f32(3, 4))
case("lambda x: (np.count_nonzero(x), np.count_nonzero(x, axis=0, keepdims=True))", i32(4, 3, lo=-1, hi=2))
case(
    "lambda x, c: (np.sum(x, axis=1, where=c), np.prod(x, axis=0, where=c), np.sum(x, initial=2.5))",
    f32(3, 4),
    mask(3, 4),
)
case("lambda x, c: (np.max(x, axis=1, where=c, initial=-1), np.min(x, initial=-0.5, axis=0))", f32(3, 4), mask(4))
case("lambda x, c: (np.mean(x, axis=1, where=c), np.var(x, axis=1, where=c))", f32(3, 4), fixed([1, 0, 1, 1], "bool"))
case("lambda a, c: (np.all(a, axis=1, where=c), np.any(a, axis=1, where=c))", mask(5, 3), mask(5, 3))
case("lambda x: np.std(x, axis=0, correction=1)", f32(5, 2))
case("lambda x: (np.cumulative_sum(x, axis=1, include_initial=True), np.cumulative_sum(x[0]))", f32(2, 4))
case("lambda x: np.cumulative_prod(x, axis=0, include_initial=True)", f32(3, 2))
case("lambda x: (np.average(x), np.average(x, axis=0))", f32(3, 4))
case("lambda x, w: np.average(x, axis=1, weights=w, returned=True)", f32(3, 4), weights(4))

# Order statistics.
case("lambda x: (np.median(x), np.median(x, axis=1), np.median(x, 0, keepdims=True))", f32(3, 4))
case("lambda i: np.median(i, axis=(0, 2))", i32(2, 3, 3))
case("lambda x: np.median(x, axis=0)", fixed([[1, 2], [nan, 5], [3, 4]]), modes=VALUES)
case("lambda x: np.quantile(x, 0.3)", f32(9))
case("lambda x: np.quantile(x, np.array([0.0, 0.45, 1.0]), axis=1, keepdims=True)", f32(2, 6))
for method in ["lower", "higher", "midpoint", "nearest"]:
    case(f"lambda x: np.quantile(x, 0.55, axis=0, method='{method}')", f32(7, 2), modes=VALUES)
case("lambda x: (np.percentile(x, 90), np.percentile(x, np.array([25.0, 75.0]), axis=-1))", f32(2, 8))

# Reductions that skip NaN.
for name in [
    "nansum",
    "nanprod",
    "nanmean",
    "nanmax",
    "nanmin",
    "nanvar",
    "nanstd",
    "nanmedian",
    "nanargmax",
    "nanargmin",
]:
    case(f"lambda x: (np.{name}(x), np.{name}(x, axis=1))", gappy)
case("lambda x: (np.nancumsum(x, axis=1), np.nancumprod(x, 0))", gappy)
case("lambda x: (np.nanquantile(x, 0.3, axis=0), np.nanpercentile(x, 60))", gappy)
case("lambda x: np.nanvar(x, axis=0, ddof=1, keepdims=True)", gappy)
case("lambda x: (np.nansum(x, 1), np.nanmean(x, 1), np.nanmax(x, 1), np.nanargmin(x, 1))", blank_row, modes=VALUES)

# Covariance.
case("lambda x: np.cov(x)", f32(3, 6))
case("lambda x, y: np.cov(x, y, bias=True)", f32(6), f32(6))
case("lambda x, w: np.cov(x, rowvar=False, aweights=w)", f32(6, 2), weights(6))
case("lambda x: np.corrcoef(x)", f32(3, 7), modes=VALUES)
case("lambda x, y: np.corrcoef(x, y)[0, 1]", f32(8), f32(8))

# Counting.
case("lambda i: (np.bincount(i), np.bincount(i, minlength=9))", i32(12, lo=0, hi=6), modes="")
case("lambda i: np.bincount(i, length=5)", i32(20, lo=0, hi=7))
case("lambda i, w: np.bincount(i, weights=w, length=4)", i32(9, lo=0, hi=4), f32(9))
case("lambda x: np.histogram(x, bins=5)", f32(30), modes=VALUES)
case("lambda x: np.histogram(x, 4, range=(-1, 1), density=True)", f32(30), modes=VALUES)
case(
    "lambda x, w: np.histogram(x, bins=np.array([-2.0, -0.5, 0.0, 2.0]), weights=w)",
    fixed([-2, -0.5, -0.1, 0, 1, 2, 3]),
    f32(7),
    modes=VALUES,
)
case("lambda x: np.histogram_bin_edges(x, bins=4)", f32(9))
case("lambda x, y: np.histogram2d(x, y, bins=(2, 3))", f32(20), f32(20), modes=VALUES)
case("lambda x: np.histogramdd(x, bins=2)", f32(20, 3), modes=VALUES)
