/** Counts values, and the values that fall in bins. */
import { type ArrayLike, NDArray } from "../core/array.ts";
import { scalar } from "../core/concrete.ts";
import { checkArguments, isAbsent } from "../core/declaration.ts";
import { defaultInt } from "../core/dtype.ts";
import type { Args, Indices } from "../core/keywords.ts";
import { toInteger } from "../core/option_kinds.ts";
import { sameShape, type Shape, showShape } from "../core/shape.ts";
import { like } from "../primitives/elementwise.ts";
import { flat, fused, toList, withRank } from "./arguments.ts";
import { add, divide, maximum, subtract } from "./arithmetic.ts";
import { layAlong, pickAxis, slicesOf } from "./axes.ts";
import { diff } from "./calculus.ts";
import { equal, pick } from "./comparison.ts";
import { convert, integersFrom } from "./conversion.ts";
import { linspace } from "./creation.ts";
import { upcast } from "./half_precision.ts";
import { update } from "./indexing.ts";
import { stack } from "./joining.ts";
import { sizeOr } from "./nonzero.ts";
import * as prim from "./primitives.ts";
import { asArray, cast, joinTypes, promoteInexact } from "./promotion.ts";
import { max, min, sum, widened } from "./reductions.ts";
import { ndim } from "./shapes.ts";
import { search } from "./sorting.ts";
import { distinct } from "./views.ts";

/** The sum of `weights` at each place of `shape`, for one array of positions on each axis. Strays are dropped. */
const tally = fused(function tally(shape: Shape, places: readonly NDArray[], weights: NDArray): NDArray {
  return update("bincount", "add", prim.full(shape, 0, weights.dtype), places, weights, { wrapNegativeIndices: false });
});

function checkWeights(caller: string, weights: NDArray, shape: Shape): NDArray {
  if (sameShape(weights.shape, shape)) return weights;
  throw new TypeError(
    `${caller}: the weights ${weights.aval} must have the shape ${showShape(shape)}, one for each value`,
  );
}

/**
 * How often each whole number occurs in the vector `x`, or the sum of its `weights`. Negative values count as 0. Under
 * `jit` it needs `length`, and then drops the values beyond it.
 */
export function bincount(
  x: Indices,
  ...rest: Args<["weights", "minlength"], never, { minlength?: number; length?: number | null }>
): NDArray {
  const options = checkArguments("bincount", { x }, rest, "weights, minlength: count, *, length: count | null");
  const { weights, minlength = 0, length } = options;
  const given = withRank("bincount", integersFrom("bincount", "x", x), 1);
  const values = maximum(cast("bincount", given, widened(given.dtype)), 0);
  // The 1 is added on the host, where it cannot overflow.
  const needed = (): number =>
    given.size === 0
      ? 0
      : sizeOr("bincount", null, given, (v) => max(cast("bincount", v, values.dtype), { initial: 0 })) + 1;
  const size = isAbsent(length) ? Math.max(minlength, needed()) : length;
  return tally(
    [size],
    [values],
    isAbsent(weights) ? scalar(1, defaultInt()) : checkWeights("bincount", asArray("bincount", weights), values.shape),
  );
}

/**
 * A number of equal bins, or their ascending edges.
 * @internal
 */
export type Bins = ArrayLike | readonly number[];

/**
 * The lower and upper edge of all the bins together.
 * @internal
 */
export type BinRange = readonly ArrayLike[] | NDArray | null;

/**
 * The options of the histograms, where `B` gives the bins and `R` their range.
 * @internal
 */
export type HistogramArgs<B, R> = Args<
  ["bins", "range", "weights", "density"],
  never,
  { bins?: B; range?: R; density?: boolean | null }
>;

const evenEdges = fused((count: number, low: NDArray, high: NDArray) => {
  const margin = pick(equal(low, high), like(low, 0.5), 0);
  return linspace(subtract(low, margin), add(high, margin), count + 1, { dtype: low.dtype });
});

function edgesOf(caller: string, values: NDArray, bins: Bins = 10, limits: BinRange = null): NDArray {
  if (typeof bins === "string") {
    throw new TypeError(`${caller}: bins cannot be a rule such as "${bins}", as in JAX; pass a count or the edges`);
  }
  if (Array.isArray(bins) || ndim(bins as ArrayLike) > 0) {
    return withRank(caller, distinct(convert(caller, bins, values.dtype), bins), 1);
  }
  const count = toInteger(caller, "bins", bins);
  const ends = limits ? toList(caller, limits) : values.size > 0 ? [min(values), max(values)] : [0, 1];
  if (count < 1) throw new RangeError(`${caller}: there must be at least one bin, but bins is ${count}`);
  if (ends.length !== 2 || typeof ends[0] === "number" && typeof ends[1] === "number" && !(ends[0] <= ends[1])) {
    throw new RangeError(`${caller}: range must be a lower and an upper edge, but is [${ends}]`);
  }
  return evenEdges(count, cast(caller, ends[0], values.dtype), cast(caller, ends[1], values.dtype));
}

const binned = fused((isDensity: boolean, columns: NDArray[], edges: NDArray[], weights: NDArray) => {
  const shape = edges.map((each) => each.size - 1);
  // The last bin includes its upper edge.
  const places = columns.map((x, i) =>
    pick(
      equal(x, pickAxis(edges[i], 0, shape[i])),
      shape[i] - 1,
      subtract(search("histogram", "right", edges[i], x), 1),
    )
  );
  if (!isDensity) return tally(shape, places, weights);
  const { dtype } = columns[0];
  const shares = cast("histogram", tally(shape, places, upcast(weights)), joinTypes(dtype, "float32"));
  const density = edges.reduce(
    (y, each, axis) => divide(y, layAlong(diff(upcast(each)), axis, shape.length)),
    divide(shares, sum(shares)),
  );
  return cast("histogram", density, dtype);
});

/** The edges that {@linkcode histogram} would use. */
export function histogramBinEdges(
  a: ArrayLike,
  ...rest: Args<["bins", "range", "weights"], never, { bins?: Bins; range?: BinRange }>
): NDArray {
  const list = "bins: array | string, range: array | null, weights";
  const { bins, range } = checkArguments("histogramBinEdges", { a }, rest, list);
  return edgesOf("histogramBinEdges", promoteInexact("histogramBinEdges", a)[0], bins, range);
}

const HISTOGRAM_OPTIONS = "bins: array | string, range: array | null, weights, density: flag";

/** How many of `a` fall in each of `bins` (by default, 10), as floats, and the edges of the bins. */
export function histogram(a: ArrayLike, ...rest: HistogramArgs<Bins, BinRange>): [counts: NDArray, edges: NDArray] {
  const { bins, range, weights, density } = checkArguments("histogram", { a }, rest, HISTOGRAM_OPTIONS);
  const [x, given] = promoteInexact("histogram", a, weights ?? a), edges = edgesOf("histogram", x, bins, range);
  // Counting in integers stays exact beyond the whole numbers that a float holds.
  const each = isAbsent(weights) ? scalar(1, "int32") : flat(checkWeights("histogram", given, x.shape));
  return [cast("histogram", binned(Boolean(density), [flat(x)], [edges], each), x.dtype), edges];
}

/**
 * The options of the histograms of several variables, which have bins for all of them or for each.
 * @internal
 */
export type JointHistogramArgs = HistogramArgs<Bins | readonly Bins[], readonly BinRange[] | NDArray | null>;

function jointHistogram(caller: string, sample: ArrayLike, rest: JointHistogramArgs): [NDArray, NDArray[]] {
  const { bins = 10, range, weights, density } = checkArguments(caller, { sample }, rest, HISTOGRAM_OPTIONS);
  const [points, given] = promoteInexact(caller, withRank(caller, sample, 2), weights ?? sample),
    columns = slicesOf(points, 1);
  const listed = Array.isArray(bins) || bins instanceof NDArray && bins.ndim > 0 ? [...bins] : [];
  const ranges = range ? [...range] : columns.map(() => null), isEach = listed.length === columns.length;
  if (ranges.length !== columns.length || !isEach && listed.length > 0 && caller === "histogramdd") {
    throw new TypeError(
      `${caller}: lists of bins and ranges need one entry for each of the ${columns.length} variables`,
    );
  }
  const edges = columns.map((x, i) => edgesOf(caller, x, isEach ? listed[i] : bins as Bins, ranges[i]));
  const each = isAbsent(weights) ? scalar(1, defaultInt()) : checkWeights(caller, given, [points.shape[0]]);
  return [binned(Boolean(density), columns, edges, each), edges];
}

/** The histogram of the points that are the rows of `sample`, and the edges on each axis. */
export function histogramdd(sample: ArrayLike, ...rest: JointHistogramArgs): [counts: NDArray, edges: NDArray[]] {
  return jointHistogram("histogramdd", sample, rest);
}

/** The histogram of the points with the coordinates `x` and `y`, and the edges on each axis. */
export function histogram2d(
  x: ArrayLike,
  y: ArrayLike,
  ...rest: JointHistogramArgs
): [counts: NDArray, xEdges: NDArray, yEdges: NDArray] {
  const options = checkArguments("histogram2d", { x, y }, rest, HISTOGRAM_OPTIONS);
  const [counts, [xEdges, yEdges]] = jointHistogram("histogram2d", stack([x, y], 1), [options]);
  return [counts, xEdges, yEdges];
}
