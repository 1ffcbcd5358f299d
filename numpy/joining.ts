/** Joins arrays together, and splits them apart. */
import type { ArrayLike, NDArray } from "../core/array.ts";
import { checkDType, type DType } from "../core/dtype.ts";
import type { Args, Integers, Keywords, Nested } from "../core/keywords.ts";
import { range, sameShape, type Shape } from "../core/shape.ts";
import { refuseOptions } from "../core/stray_options.ts";
import { toAxis, toIntegers } from "../lax/operands.ts";
import { distinct } from "../primitives/shape.ts";
import { alongAxis, flat, isAbsent, keywords, toList } from "./arguments.ts";
import { insertAxis, joinAxis, layAlong, sliceAxis, slicesOf } from "./axes.ts";
import { asArray, cast, commonType, promote, raiseRank } from "./promotion.ts";
import { atleast3d, ndim } from "./shapes.ts";

/**
 * A list of arrays, or an array taken as the list of its slices along the first axis.
 * @internal
 */
export type Arrays = readonly ArrayLike[] | NDArray;

/** `arrays` as `dtype`, or in the dtype that they promote to. */
function members(caller: string, arrays: Arrays, dtype?: DType | null): NDArray[] {
  const list = toList(caller, arrays), type = isAbsent(dtype) ? commonType(caller, list) : checkDType(caller, dtype);
  return list.map((a) => cast(caller, a, type));
}

function joined(caller: string, xs: NDArray[], axis: unknown): NDArray {
  if (xs[0].ndim === 0) throw new TypeError(`${caller}: scalars have no axis to be joined along; use np.stack`);
  const along = toAxis(caller, axis, xs[0].ndim), others = (x: NDArray): Shape => x.shape.toSpliced(along, 1);
  const odd = xs.find((x) => x.ndim !== xs[0].ndim || !sameShape(others(x), others(xs[0])));
  if (!odd) return joinAxis(xs, along);
  throw new TypeError(
    `${caller}: cannot join ${xs[0].aval} and ${odd.aval} along axis ${along}; their other axes must match`,
  );
}

/** `arrays` joined along an existing `axis`, by default the first; with `null`, flattened and joined. */
export function concatenate(arrays: Arrays, ...rest: Args<["axis", "dtype"]>): NDArray {
  const { axis = 0, dtype } = keywords("concatenate", rest, ["axis", "dtype"]),
    xs = members("concatenate", arrays, dtype);
  return joined("concatenate", axis === null ? xs.map(flat) : xs, axis ?? 0);
}

/** `arrays`, which have one shape, joined along a new `axis`, by default the first. */
export function stack(arrays: Arrays, ...rest: Args<["axis", "out", "dtype"]>): NDArray {
  const { axis = 0, dtype } = keywords("stack", rest, ["axis", "out", "dtype"]), xs = members("stack", arrays, dtype);
  const odd = xs.find((x) => !sameShape(x.shape, xs[0].shape)), along = toAxis("stack", axis, xs[0].ndim + 1);
  if (odd) {
    throw new TypeError(
      `stack: the shapes of ${xs[0].aval} and ${odd.aval} differ; np.concatenate joins unequal lengths`,
    );
  }
  return joinAxis(xs.map((x) => insertAxis(x, along)), along);
}

/** `arrays` joined along their second axis, or end to end if they are vectors. */
export function hstack(arrays: Arrays, ...rest: Args<["dtype"]>): NDArray {
  const xs = members("hstack", arrays, keywords("hstack", rest, ["dtype"]).dtype).map((x) => raiseRank(x, 1));
  return joined("hstack", xs, xs[0].ndim === 1 ? 0 : 1);
}

/** `arrays` joined along their first axis, with vectors as rows. */
export function vstack(arrays: Arrays, ...rest: Args<["dtype"]>): NDArray {
  return joined(
    "vstack",
    members("vstack", arrays, keywords("vstack", rest, ["dtype"]).dtype).map((x) => raiseRank(x, 2)),
    0,
  );
}

/** `arrays` joined along their third axis. */
export function dstack(arrays: Arrays, ...rest: Args<["dtype"]>): NDArray {
  return joined(
    "dstack",
    members("dstack", arrays, keywords("dstack", rest, ["dtype"]).dtype).map((x) => atleast3d(x)),
    2,
  );
}

/** `arrays` joined along their second axis, with vectors as columns. */
export function columnStack(arrays: Arrays): NDArray {
  refuseOptions("columnStack", arguments, 1);
  return joined("columnStack", members("columnStack", arrays).map((x) => x.ndim < 2 ? layAlong(x, 0, 2) : x), 1);
}

/** `values` joined to the end of `a` along `axis`; by default, with both flattened. */
export function append(a: ArrayLike, values: ArrayLike, ...rest: Args<["axis"]>): NDArray {
  const { axis } = keywords("append", rest, ["axis"]), xs = promote("append", a, values);
  return joined("append", isAbsent(axis) ? xs.map(flat) : xs, axis ?? 0);
}

/** An array assembled from nested lists of blocks. The innermost lists are joined along the last axis. */
export function block(arrays: Nested<ArrayLike>): NDArray {
  refuseOptions("block", arguments, 1);
  const leaves = ([arrays] as unknown[]).flat(Infinity) as ArrayLike[], dtype = commonType("block", leaves);
  let depth = 0;
  for (let first: unknown = arrays; Array.isArray(first); first = first[0]) depth++;
  const rank = leaves.reduce<number>((most, leaf) => Math.max(most, asArray("block", leaf).ndim), depth);
  const assemble = (part: Nested<ArrayLike>, levels: number): NDArray => {
    if (Array.isArray(part) !== levels > 0) {
      throw new TypeError("block: the lists differ in depth; nest every block alike");
    }
    if (!Array.isArray(part)) return raiseRank(cast("block", part as ArrayLike, dtype), rank);
    return joined("block", toList("block", part).map((inner) => assemble(inner, levels - 1)), -levels);
  };
  return distinct(assemble(arrays, depth), arrays);
}

/** The slices of `x` along `axis`, by default the first. */
export function unstack(x: ArrayLike, ...rest: Args<["axis"]>): NDArray[] {
  return slicesOf(...alongAxis("unstack", x, keywords("unstack", rest, ["axis"]).axis ?? 0));
}

/**
 * Where to split an array.
 * @internal
 */
export interface SplitOptions {
  /** The number of parts, or the positions at which the second and later ones start. */
  indicesOrSections?: Integers | NDArray;
}

function parts(caller: string, a: ArrayLike, { indicesOrSections, axis }: SplitOptions & Keywords): NDArray[] {
  const [x, along] = alongAxis(caller, a, axis ?? 0), length = x.shape[along];
  let cuts = toIntegers(caller, "indicesOrSections", indicesOrSections);
  if (!Array.isArray(indicesOrSections) && ndim(indicesOrSections as NDArray) === 0) {
    const [count] = cuts, longer = length % count;
    if (count <= 0) throw new RangeError(`${caller}: cannot split an array into ${count} parts; ask for at least one`);
    if (longer > 0 && caller !== "arraySplit") {
      throw new RangeError(
        `${caller}: a length of ${length} does not divide into ${count} equal parts; use np.arraySplit`,
      );
    }
    cuts = range(count).slice(1).map((i) => i * Math.floor(length / count) + Math.min(i, longer));
  }
  const bounds = [0, ...cuts.map((cut) => cut < 0 ? cut + length : cut), length];
  if (bounds.some((bound, i) => i > 0 && bound < bounds[i - 1])) {
    throw new RangeError(`${caller}: the positions [${cuts}] must ascend and lie within the length ${length}`);
  }
  return bounds.slice(1).map((limit, i) => distinct(sliceAxis(x, along, bounds[i], limit), a));
}

/** `a` split along `axis` into a number of equal parts, or at a list of positions. */
export function split(a: ArrayLike, ...rest: Args<["indicesOrSections", "axis"], never, SplitOptions>): NDArray[] {
  return parts("split", a, keywords("split", rest, ["indicesOrSections", "axis"]));
}

/** Like {@linkcode split}, but the parts need not be equal: the first ones are longer by 1. */
export function arraySplit(a: ArrayLike, ...rest: Args<["indicesOrSections", "axis"], never, SplitOptions>): NDArray[] {
  return parts("arraySplit", a, keywords("arraySplit", rest, ["indicesOrSections", "axis"]));
}

/** {@linkcode split} along the second axis, or along a vector. */
export function hsplit(a: ArrayLike, ...rest: Args<["indicesOrSections"], never, SplitOptions>): NDArray[] {
  return parts("hsplit", a, { ...keywords("hsplit", rest, ["indicesOrSections"]), axis: ndim(a) === 1 ? 0 : 1 });
}

/** {@linkcode split} along the first axis. */
export function vsplit(a: ArrayLike, ...rest: Args<["indicesOrSections"], never, SplitOptions>): NDArray[] {
  return parts("vsplit", a, keywords("vsplit", rest, ["indicesOrSections"]));
}

/** {@linkcode split} along the third axis. */
export function dsplit(a: ArrayLike, ...rest: Args<["indicesOrSections"], never, SplitOptions>): NDArray[] {
  return parts("dsplit", a, { ...keywords("dsplit", rest, ["indicesOrSections"]), axis: 2 });
}
