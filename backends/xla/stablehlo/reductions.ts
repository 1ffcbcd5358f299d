/** The rules of what combines or orders elements along axes: reductions, pooling, running totals, sorts and FFTs. */
import type { NDArray } from "../../../core/array.ts";
import { Aval } from "../../../core/aval.ts";
import { scalar } from "../../../core/concrete.ts";
import { MAX_INDEX } from "../../../core/device.ts";
import {
  complexOf,
  type DType,
  integerRange,
  isComplex,
  isFloat,
  isHalf,
  itemSize,
  realOf,
} from "../../../core/dtype.ts";
import type { Axes, Combiner, CumulativeParams, Window } from "../../../core/primitive_params.ts";
import { stridesOf } from "../../../core/shape.ts";
import { add, div, max, min, mul, neg, rem } from "../../../primitives/arithmetic.ts";
import { conj, imag, real } from "../../../primitives/complex.ts";
import { bitcastConvertType, convertElementType } from "../../../primitives/convert.ts";
import { scanInPairs } from "../../../primitives/cumulative.ts";
import { like } from "../../../primitives/elementwise.ts";
import * as logic from "../../../primitives/logic.ts";
import { bitwiseAnd, bitwiseOr, eq, gt, lt, ne, select } from "../../../primitives/logic.ts";
import { identityOf, reduceComplex } from "../../../primitives/reduce.ts";
import { expandDims, full, iota, moveAxis } from "../../../primitives/shape.ts";
import { sliceInDim } from "../../../primitives/slicing.ts";
import { slidingAxes, WHOLE_AXIS } from "../../../primitives/windows.ts";
import { asExtremes } from "./extremes.ts";
import { unfolded } from "./hidden.ts";
import { int } from "./loops.ts";
import { emit, integers, joining, op, pairs, type Rule, type SomeRules, writer } from "./writer.ts";

/** `a` and `b`, joined by `combiner`. */
export function combined(combiner: Combiner, a: NDArray, b: NDArray): NDArray {
  const [or, and, xor] = [bitwiseOr, bitwiseAnd, logic.bitwiseXor];
  const table = a.dtype === "bool" ? { add: or, mul: and, min: and, max: or } : { add, mul, min, max };
  return { ...table, or, and, xor }[combiner](a, b);
}

/** A way of combining elements: the operation that does it, and its attributes. */
type Over = readonly [operation: string, attributes: string];

const overAxes = (axes: Axes): Over => ["reduce", `dimensions = ${integers(axes.toSorted((a, b) => a - b))}`];

function overWindows(window: Window, padding: readonly (readonly number[])[] = window.map(() => [0, 0])): Over {
  const [sizes, strides, dilations] = (["size", "stride", "dilation"] as const)
    .map((field) => integers(window.map((along) => along[field])));
  return [
    "reduce_window",
    `window_dimensions = ${sizes}, window_strides = ${strides}, window_dilations = ${dilations}, ` +
    `padding = ${pairs(padding)}`,
  ];
}

function total(x: NDArray, combiner: Combiner, [operation, attributes]: Over, result: Aval): NDArray {
  if (x.size === 0) return full(result.shape, identityOf(combiner, x.dtype), x.dtype);
  const dtype = isHalf(x.dtype) && (combiner === "add" || combiner === "mul") ? "float32" : x.dtype;
  const operands = [unfolded(convertElementType(x, dtype)), scalar(identityOf(combiner, dtype), dtype)];
  const join = joining([dtype], ([a], [b]) => [combined(combiner, a, b)]);
  return convertElementType(emit(operation, operands, [new Aval(result.shape, dtype)], attributes, [join])[0], x.dtype);
}

const isUnordered = ({ dtype }: NDArray, combiner: Combiner): boolean =>
  isComplex(dtype) && (combiner === "min" || combiner === "max");

function reduction(combiner: Combiner): Rule<Axes> {
  return ([x], axes, [result]) => {
    if (isUnordered(x, combiner) && x.size > 0) return [reduceComplex(x, axes, combiner)];
    const totals = total(x, combiner, overAxes(axes), result);
    if ((combiner !== "min" && combiner !== "max") || !isFloat(x.dtype) || axes.length === 0) return [totals];
    const positions = (): [NDArray, NDArray] => {
      const own = positionsAlong(x, axes);
      return [own, expandDims(firstExtreme(x, own, combiner, overAxes(axes), result), axes)];
    };
    return [asExtremes(totals, x, axes, positions)];
  };
}

function runningTotal(combiner: Combiner): Rule<CumulativeParams> {
  return ([x], { axis, reverse }, [result]) => {
    if (isUnordered(x, combiner)) return scanInPairs([x], axis, reverse, ([a], [b]) => [combined(combiner, a, b)]);
    // XLA knows this window for a running total, and computes it in linear time.
    const size = x.shape[axis];
    const window = x.shape.map((_, i) => i === axis ? { ...WHOLE_AXIS, size } : WHOLE_AXIS);
    const padding = x.shape.map((_, i) => i !== axis ? [0, 0] : reverse ? [0, size - 1] : [size - 1, 0]);
    return [total(x, combiner, overWindows(window, padding), result)];
  };
}

/** The number of each element of `x` among those that differ from it only along `axes`. */
function positionsAlong(x: NDArray, axes: Axes): NDArray {
  const strides = stridesOf(axes.map((axis) => x.shape[axis]));
  return axes.map((axis, i) => mul(iota("int32", x.shape, axis), int(strides[i]))).reduce((a, b) => add(a, b));
}

/** The least of the int32 `positions` at which `x` is extreme, or NaN. */
function firstExtreme(x: NDArray, positions: NDArray, combiner: "min" | "max", over: Over, { shape }: Aval): NDArray {
  const join = joining([x.dtype, "int32"], ([a, i], [b, j]) => {
    const isBetter = (combiner === "max" ? gt : lt)(a, b);
    let isFirst = bitwiseOr(isBetter, bitwiseAnd(eq(a, b), lt(i, j)));
    if (isFloat(x.dtype)) isFirst = bitwiseOr(isFirst, bitwiseAnd(ne(a, a), bitwiseOr(eq(b, b), lt(i, j))));
    return [select(isFirst, a, b), select(isFirst, i, j)];
  });
  const operands = [unfolded(x), positions, scalar(identityOf(combiner, x.dtype), x.dtype), int(MAX_INDEX)];
  return emit(over[0], operands, [new Aval(shape, x.dtype), new Aval(shape, "int32")], over[1], [join])[1];
}

function positionOf(combiner: "min" | "max"): Rule<{ readonly axis: number }> {
  return ([x], { axis }, [result]) => [
    convertElementType(firstExtreme(x, iota("int32", x.shape, axis), combiner, overAxes([axis]), result), result.dtype),
  ];
}

/** Integer arrays, the most significant first, that order as `x` does, with -0 equal to 0 and every NaN last. */
function ranksOf(x: NDArray): NDArray[] {
  if (isComplex(x.dtype)) return [real(x), imag(x)].flatMap(ranksOf);
  if (!isFloat(x.dtype)) return [x.dtype === "bool" ? convertElementType(x, "uint8") : x];
  const dtype = `int${8 * itemSize(x.dtype)}` as DType;
  const greatest = scalar(integerRange(dtype)[1], dtype);
  const bits = bitcastConvertType(x, dtype);
  const magnitude = bitwiseAnd(bits, greatest);
  return [select(ne(x, x), greatest, select(lt(bits, like(bits, 0)), neg(magnitude), magnitude))];
}

/** `values` in the stable order of `ranks` along `axis`. */
function sortedBy(ranks: readonly NDArray[], values: NDArray, axis: number): NDArray {
  const operands = ranks.includes(values) ? ranks : [...ranks, values];
  const avals = operands.flatMap(({ dtype }) => [new Aval([], dtype), new Aval([], dtype)]);
  const comparator = writer().region(avals, (args) => {
    const isBefore = (i: number): NDArray => {
      const [a, b] = args.slice(2 * i);
      return i === ranks.length - 1 ? lt(a, b) : bitwiseOr(lt(a, b), bitwiseAnd(eq(a, b), isBefore(i + 1)));
    };
    return [isBefore(0)];
  });
  const attributes = `dimension = ${axis} : i64, is_stable = true`;
  return emit("sort", operands.map(unfolded), operands.map((x) => x.aval), attributes, [comparator]).at(-1)!;
}

/** The rules of the primitives that work along axes. */
export const REDUCTION_RULES = {
  reduceSum: reduction("add"),
  reduceProd: reduction("mul"),
  reduceMax: reduction("max"),
  reduceMin: reduction("min"),
  reduceAnd: reduction("and"),
  reduceOr: reduction("or"),
  reduceXor: reduction("xor"),
  argmax: positionOf("max"),
  argmin: positionOf("min"),
  cumsum: runningTotal("add"),
  cumprod: runningTotal("mul"),
  cummax: runningTotal("max"),
  cummin: runningTotal("min"),
  cumlogsumexp: "decompose",
  windowSum: ([x], window, [result]) => [total(x, "add", overWindows(window), result)],
  windowExtreme: ([x], { window, combiner }, [result]) => [total(x, combiner, overWindows(window), result)],
  windowChoice([x], { window, combiner }, [result]) {
    const axes = slidingAxes(window);
    const strides = stridesOf(axes.map((axis) => x.shape[axis])).map(int);
    const choice = firstExtreme(x, positionsAlong(x, axes), combiner, overWindows(window), result);
    return axes.map((axis, i) => rem(div(choice, strides[i]), int(x.shape[axis])));
  },
  sort: ([x], axis) => [sortedBy(ranksOf(x), x, axis)],
  argsort(keys, { axis, descending, count }) {
    const ranks = keys.flatMap(ranksOf).map((rank) => descending ? logic.bitwiseNot(rank) : rank);
    return [sliceInDim(sortedBy(ranks, iota("int32", keys[0].shape, axis), axis), 0, count, 1, axis)];
  },
  fft([x], { axis, kind, length }) {
    const last = x.ndim - 1;
    const signal = moveAxis(x, axis, last);
    const transformed = (z: NDArray, type: string, size: number, dtype: DType): NDArray => {
      const attributes = `fft_type = #stablehlo<fft_type ${type}>, fft_length = ${integers([length])}`;
      return moveAxis(op("fft", [z], new Aval(z.shape.with(last, size), dtype), attributes), last, axis);
    };
    if (kind === "fromReal") return [transformed(signal, "RFFT", Math.floor(length / 2) + 1, complexOf(x.dtype))];
    if (kind === "forward") return [transformed(signal, "FFT", length, x.dtype)];
    // XLA's inverses are scaled.
    if (kind === "inverse") return [conj(transformed(conj(signal), "FFT", length, x.dtype))];
    const dtype = realOf(x.dtype);
    return [mul(transformed(signal, "IRFFT", length, dtype), scalar(length, dtype))];
  },
} satisfies SomeRules;
