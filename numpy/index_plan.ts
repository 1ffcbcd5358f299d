/** Works out what an index such as `1, "::2", null, "...", indices` selects. */
import { NDArray } from "../core/array.ts";
import type { Aval } from "../core/aval.ts";
import { isPlainObject } from "../core/cache.ts";
import { describeValue } from "../core/describe.ts";
import type { Index } from "../core/keywords.ts";
import { checkNumber, isWeakNumber } from "../core/numbers.ts";
import { range, sameShape, type Shape } from "../core/shape.ts";
import { withTrace } from "../core/trace.ts";
import { integersFrom } from "./conversion.ts";
import { nonzero } from "./nonzero.ts";
import { commonShape, raiseRank } from "./promotion.ts";

/** Evenly spaced positions on one axis. */
export interface Stride {
  readonly start: number;
  readonly count: number;
  readonly step: number;
}

/** What an index does to one axis of the array. */
export type AxisChoice =
  /** A slice, which becomes the axis `axis` of the selection; or one position, if `axis` is `null`. */
  | { readonly stride: Stride; readonly axis: number | null; readonly array?: undefined }
  /** Integers, which broadcast with the other such arrays. */
  | { readonly array: NDArray; readonly stride?: undefined };

/** An index, resolved against the shape of an array. */
export interface IndexPlan {
  /** The array's shape, with an axis of size 1 for each scalar bool in the index. */
  readonly source: Shape;
  /** What happens on each axis of `source`. */
  readonly choices: readonly AxisChoice[];
  /** The shape of the selection. */
  readonly shape: Shape;
  /** The axis of the selection that follows those of the index arrays. */
  readonly arraysEnd: number;
}

/** How the JavaScript numbers in an index are treated. */
export interface NumberRules {
  /** Whether one that is out of range throws. Otherwise it is handled as an array index would be. */
  readonly isStrict: boolean;
  readonly wraps: boolean;
}

const SLICE = /^\s*([+-]?\d+)?\s*:\s*([+-]?\d+)?\s*(?::\s*([+-]?\d+)?\s*)?$/;

function sliceRemedy(text: string): string {
  if (/traced by/i.test(text)) return "its bounds cannot be traced, so use lax.dynamicSlice or make them static";
  if (text.includes(",")) return `pass each axis as its own argument, as in x.get(":", 1)`;
  return `write "start:stop:step" with whole numbers, or "..."; one position is a number, without quotes`;
}

/** The positions that the Python slice `text` picks from an axis of `size`. */
export function parseSlice(caller: string, text: string, size: number): Stride {
  if (text === ":") return { start: 0, count: size, step: 1 };
  const match = SLICE.exec(text);
  if (!match) throw new TypeError(`${caller}: "${text}" is not a slice; ${sliceRemedy(text)}`);
  const step = Number(match[3] ?? 1);
  if (step === 0) throw new RangeError(`${caller}: the slice "${text}" has a step of 0; use another step`);
  const [low, high] = step > 0 ? [0, size] : [-1, size - 1];
  const bound = (digits: string | undefined, absent: number): number => {
    const value = Number(digits);
    return digits === undefined ? absent : Math.min(Math.max(value < 0 ? value + size : value, low), high);
  };
  const start = bound(match[1], step > 0 ? low : high), stop = bound(match[2], step > 0 ? high : low);
  const count = Math.max(0, Math.ceil((stop - start) / step));
  return { start: count > 0 ? start : 0, count, step: count > 1 ? step : 1 };
}

/** Throws unless every JavaScript number in `indices` is a position on the axis `axis` of `size`. */
export function checkPositions(caller: string, indices: unknown, axis: number, size: number, wraps = true): void {
  if (Array.isArray(indices)) indices.forEach((entry) => checkPositions(caller, entry, axis, size, wraps));
  if (!isWeakNumber(indices)) return;
  checkNumber(indices, (position) => {
    if (!Number.isInteger(position)) throw new TypeError(`${caller}: the index ${position} is not a whole number`);
    if (position < size && position >= (wraps ? -size : 0)) return;
    const remedy = size > 0 ? `use one from ${wraps ? -size : 0} to ${size - 1}` : "it has no elements";
    throw new RangeError(
      `${caller}: the index ${position} is out of range for axis ${axis} with size ${size}; ${remedy}`,
    );
  });
}

/** One entry of an index, with lists made into arrays. */
function normalized(caller: string, entry: Index): NDArray | number | string | null {
  if (entry === null || typeof entry === "number") return entry;
  if (typeof entry === "string") return entry.trim();
  if (entry === undefined || isPlainObject(entry) || typeof entry === "function") {
    throw new TypeError(
      `${caller}: cannot index with ${
        describeValue(entry)
      }; use a number, an array, a slice such as "1:3", "..." or null`,
    );
  }
  return integersFrom(caller, "indices", entry);
}

function isMask(entry: unknown): entry is NDArray {
  return entry instanceof NDArray && entry.dtype === "bool";
}

/** The positions at which `mask` is true, for the axes of `x` that start at `axis`. */
function maskPositions(caller: string, mask: NDArray, x: Aval, axis: number): NDArray[] {
  if (!sameShape(mask.shape, x.shape.slice(axis, axis + mask.ndim))) {
    throw new TypeError(
      `${caller}: the mask ${mask.aval} does not match ${x} from axis ${axis}; give it the same sizes`,
    );
  }
  const known = mask.concrete(
    "index with a bool mask, whose result's shape depends on the data (np.where keeps the shape)",
  );
  // A mask that is still on the host is counted there, so that a device that reads only asynchronously can use it.
  const isOnHost = known.literal !== undefined || known.contents.host !== undefined;
  const size = isOnHost ? known.bytesSync().reduce((count, bit) => count + bit, 0) : null;
  return withTrace(null, () => nonzero(raiseRank(known, 1), { size }));
}

/** The plan for indexing an array of type `x` with `index`, on behalf of the function `caller`. */
export function planIndex(
  caller: string,
  x: Aval,
  index: readonly Index[],
  { isStrict, wraps }: NumberRules,
): IndexPlan {
  const entries = index.map((entry) => normalized(caller, entry));
  let unnamed = x.ndim;
  for (const entry of entries) unnamed -= entry === null || entry === "..." ? 0 : isMask(entry) ? entry.ndim : 1;
  if (unnamed < 0) {
    throw new RangeError(`${caller}: too many indices: ${x} has ${x.ndim} axes, but ${x.ndim - unnamed} were indexed`);
  }
  if (entries.indexOf("...") !== entries.lastIndexOf("...")) throw new TypeError(`${caller}: use "..." at most once`);
  if (!entries.includes("...")) entries.push("...");

  const source: number[] = [], choices: AxisChoice[] = [], shape: number[] = [];
  // As in NumPy, the axes of the index arrays stay in place if those arrays are adjacent, and otherwise come first.
  let arraysStart = 0, lastArrayEntry = -1, axis = 0;
  const choose = (choice: AxisChoice, size: number = x.shape[axis++]): void => {
    choices.push(choice);
    source.push(size);
  };
  const slice = (text: string): void => {
    const stride = parseSlice(caller, text, x.shape[axis]);
    choose({ stride, axis: shape.push(stride.count) - 1 });
  };
  entries.forEach((entry, i) => {
    if (entry === null) return void shape.push(1);
    if (entry === "...") return range(unnamed).forEach(() => slice(":"));
    if (typeof entry === "string") return slice(entry);
    if (lastArrayEntry < 0) arraysStart = shape.length;
    else if (lastArrayEntry < i - 1) arraysStart = 0;
    lastArrayEntry = i;
    if (isStrict) checkPositions(caller, index[i], axis, x.shape[axis], wraps);
    if (isMask(entry)) {
      for (const array of maskPositions(caller, entry, x, axis)) choose({ array }, entry.ndim ? x.shape[axis++] : 1);
    } else if (typeof entry === "number" && isStrict) {
      choose({ stride: { start: entry < 0 ? entry + x.shape[axis] : entry, count: 1, step: 1 }, axis: null });
    } else choose({ array: integersFrom(caller, "indices", entry) });
  });

  const joint = commonShape(caller, choices.filter((choice) => choice.array).map(({ array }) => array!.shape));
  const shifted = (choice: AxisChoice): AxisChoice =>
    choice.array || choice.axis === null || choice.axis < arraysStart
      ? choice
      : { stride: choice.stride, axis: choice.axis + joint.length };
  shape.splice(arraysStart, 0, ...joint);
  return { source, choices: choices.map(shifted), shape, arraysEnd: arraysStart + joint.length };
}
