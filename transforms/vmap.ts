/** `vmap`: turns a function of one example into a function of many. */
import type { NDArray } from "../core/array.ts";
import { isPlainObject } from "../core/cache.ts";
import { describeValue } from "../core/describe.ts";
import { readOptions, type Rest, splitOptions } from "../core/options.ts";
import { broadcastPrefix, flatten, showLeaf, type TreeDef, unflatten } from "../core/tree.ts";
import { ensureMapped, moveAxis } from "../primitives/shape.ts";
import { batchFlat } from "./batching.ts";
import { asValue, beside, checkFunction, flattenArrays, notAnArray, ownResults, valueToArray } from "./leaves.ts";
import { arePresent, merge, omit, present, repeated } from "./lists.ts";
import { invoke } from "./signature.ts";
import type { Arrays, Tree } from "./types.ts";

/** The axis to map for a whole tree, `null` for none, or a list or object of these for its parts. */
export type Axes = number | null | readonly Axes[] | { readonly [key: string]: Axes };

/** The options of {@linkcode vmap}. */
export interface VmapOptions {
  /** The axis to map in all arguments, or a list with an entry for each; 0 by default. */
  inAxes?: number | null | readonly (Axes | object)[];
  /** Where the mapped axis goes in the results; 0 by default. */
  outAxes?: Axes;
  /** A name for the mapped axis. */
  axisName?: string;
  /** The size of the mapped axis, which is needed only if no argument is mapped. */
  axisSize?: number;
}

const OPTIONS = ["inAxes", "outAxes", "axisName", "axisSize"] as const;

function axesFor(name: string, axes: unknown, root: string, tree: unknown): (number | null)[] {
  const comparison = { caller: "vmap", expected: name, actual: root };
  return broadcastPrefix(axes, tree, comparison, (node) => node === null || node === undefined).map((axis = null) => {
    if (axis === null || Number.isInteger(axis)) return axis as number | null;
    throw new TypeError(`vmap: ${name} must hold whole numbers and nulls, but holds ${describeValue(axis)}`);
  });
}

/** Each leaf with its mapped axis first, or `null` if it has none. */
function mappedInputs(leaves: readonly unknown[], def: TreeDef, axes: readonly (number | null)[]): (NDArray | null)[] {
  return axes.map((axis, i) => {
    if (axis === null) return null;
    const value = asValue(leaves[i]);
    if (value === undefined) throw notAnArray("vmap", showLeaf("args", def, i), leaves[i], "give it null in inAxes");
    const x = valueToArray(value);
    if (axis >= -x.ndim && axis < x.ndim) return moveAxis(x, axis < 0 ? axis + x.ndim : axis, 0);
    throw new RangeError(
      `vmap: cannot map axis ${axis} of ${showLeaf("args", def, i)}, which is ${x.aval} with rank ${x.ndim}; ` +
        `give it one of its axes in inAxes, or null to leave it unmapped`,
    );
  });
}

function mappedSize(inputs: readonly (NDArray | null)[], def: TreeDef, axisSize: number | undefined): number {
  const first = inputs.findIndex(Boolean);
  const size = axisSize ?? inputs[first]?.shape[0];
  if (size === undefined) {
    throw new TypeError("vmap: no argument is mapped; give one an axis in inAxes, or set axisSize");
  }
  const odd = inputs.findIndex((x) => x && x.shape[0] !== size);
  if (odd < 0) return size;
  const source = axisSize === undefined ? `${showLeaf("args", def, first)} has size` : "axisSize is";
  throw new RangeError(
    `vmap: the mapped axes differ in size: ${source} ${size}, but ${showLeaf("args", def, odd)} has size ` +
      `${inputs[odd]!.shape[0]}; map axes of one size, and give other arguments null in inAxes`,
  );
}

function placeAxis(x: NDArray, isMapped: boolean, axis: number | null, size: number, place: () => string): NDArray {
  if (axis === null) {
    if (!isMapped) return x;
    throw new TypeError(`vmap: ${place()} depends on a mapped argument, but has null in outAxes; give it an axis`);
  }
  const whole = ensureMapped(x, isMapped, size);
  if (axis >= -whole.ndim && axis < whole.ndim) return moveAxis(whole, 0, axis < 0 ? axis + whole.ndim : axis);
  throw new RangeError(
    `vmap: cannot put the mapped axis of ${place()} at ${axis}, since it has rank ${whole.ndim} with that axis; ` +
      `use one from ${-whole.ndim} to ${whole.ndim - 1} in outAxes`,
  );
}

/**
 * Vectorizes `f`: the result takes arguments with one more axis, and acts as `f` would on each slice along it.
 * Unmapped arguments reach `f` as they are.
 *
 * @example
 * ```ts
 * import { type NDArray, numpy as np, vmap } from "@x/jaxts";
 *
 * const apply = vmap((w: NDArray, x: NDArray) => w.matmul(x), { inAxes: [null, 0] });
 * console.log(apply(np.ones([2, 3]), np.ones([10, 3])).shape); // [10, 2]
 * ```
 */
export function vmap<Args extends unknown[], Result extends Tree>(
  f: (...args: Args) => Result,
  ...rest: Rest<VmapOptions, ["inAxes", "outAxes", "axisName", "axisSize"]>
): (...args: Args) => Arrays<Result> {
  checkFunction("vmap", f);
  // In second place, an object whose keys are not all options is `outAxes`.
  const endsInAxes = rest.length === 2 && isPlainObject(rest[1]) && Object.keys(rest[1]).length > 0 &&
    splitOptions<VmapOptions>(rest, OPTIONS)[0].length === 2;
  const { inAxes = 0, outAxes = 0, axisName = null, axisSize } = readOptions<VmapOptions>(
    "vmap",
    endsInAxes ? [...rest, {}] : rest,
    OPTIONS,
  );
  if (axisSize !== undefined && !(Number.isInteger(axisSize) && axisSize >= 0)) {
    throw new RangeError(`vmap: axisSize must be a whole number of 0 or more, but is ${describeValue(axisSize)}`);
  }
  if (axisName !== null && typeof axisName !== "string") {
    throw new TypeError(`vmap: axisName must be a string, but is ${describeValue(axisName)}`);
  }
  return (...args) => {
    if (Array.isArray(inAxes) && inAxes.length !== args.length) {
      throw new TypeError(
        `vmap: inAxes has ${inAxes.length} entries, but the function got ${args.length} arguments; give one for each`,
      );
    }
    const [leaves, def] = flatten(args);
    const inputs = mappedInputs(leaves, def, axesFor("inAxes", inAxes, "args", args));
    const size = mappedSize(inputs, def, axisSize), isMapped = arePresent(inputs), arrays = present(inputs);
    let resultDef!: TreeDef, resultAxes!: (number | null)[];
    const [results, mapped] = batchFlat({ size, name: axisName }, arrays, repeated(true, arrays.length), (slices) => {
      const result = invoke(f, unflatten(def, merge(isMapped, slices, omit(leaves, isMapped))) as unknown[]);
      const flat = flattenArrays("vmap", "result", result);
      resultDef = flat[1];
      resultAxes = axesFor("outAxes", outAxes, "result", result);
      return flat[0];
    });
    const placed = beside(arrays, () => {
      return results.map((x, i) =>
        placeAxis(x, mapped[i], resultAxes[i], size, () => showLeaf("result", resultDef, i))
      );
    });
    return unflatten(resultDef, ownResults(placed, leaves)) as Arrays<Result>;
  };
}
