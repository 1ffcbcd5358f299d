/**
 * Makes an array's maximum or minimum equal one of its elements. XLA may compute the array once for the reduction and
 * again for a comparison, and round it differently, so that `x == max(x)` holds nowhere and a gradient is 0 / 0.
 */
import type { NDArray } from "../../../core/array.ts";
import { range, sameShape, type Shape } from "../../../core/shape.ts";
import { eq, select } from "../../../primitives/logic.ts";
import { stretched } from "./writer.ts";

/** What an array holds the extremes of. */
interface Origin {
  readonly source: NDArray;
  /** The axes of `source` that were kept and are longer than 1, and where they are now. */
  readonly kept: readonly number[];
  readonly axes: readonly number[];
  /** Writes the number of each element of `source` in its reduction, and that of the first extreme for each. */
  positions(): readonly [own: NDArray, chosen: NDArray];
}

const origins = new WeakMap<NDArray, Origin>();

const longAxes = (shape: Shape): number[] => range(shape.length).filter((axis) => shape[axis] > 1);

/** Records that `result` has the extremes of `source` along `reduced`. */
export function asExtremes(
  result: NDArray,
  source: NDArray,
  reduced: readonly number[],
  positions: Origin["positions"],
): NDArray {
  const kept = longAxes(source.shape).filter((axis) => !reduced.includes(axis));
  origins.set(result, { source, kept, axes: longAxes(result.shape), positions });
  return result;
}

/** Records that `result` is `x` with each axis moved to one of `dims`, or else reshaped. */
export function asViewOf(result: NDArray, x: NDArray, dims?: readonly number[]): NDArray {
  const origin = origins.get(x);
  if (!origin) return result;
  const [from, to] = [longAxes(x.shape), longAxes(result.shape)];
  if (!dims && !sameShape(from.map((axis) => x.shape[axis]), to.map((axis) => result.shape[axis]))) return result;
  origins.set(result, { ...origin, axes: origin.axes.map((axis) => dims ? dims[axis] : to[from.indexOf(axis)]) });
  return result;
}

/** `x`, to be compared with `other`. If that has its extremes, they are put in the places where they were found. */
export function withOwnExtremes(x: NDArray, other: NDArray): NDArray {
  const origin = origins.get(other);
  if (origin?.source !== x || !sameShape(origin.kept, origin.axes)) return x;
  if (other.shape.some((size, axis) => size > x.shape[axis]) || other.ndim > x.ndim) return x;
  return select(eq(...origin.positions()), stretched(other, x.shape), x);
}
