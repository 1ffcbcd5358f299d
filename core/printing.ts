/** Writes the values of an array as NumPy does. */
import type { Aval } from "./aval.ts";
import { type DType, isComplex, isFloat, realOf } from "./dtype.ts";
import { type ArrayElement, type Complex, type ElementReader, elementsAt } from "./elements.ts";
import { roundScalar } from "./host_data.ts";
import { range, stridesOf } from "./shape.ts";

/** How arrays are printed. */
export interface PrintOptions {
  /** The most digits after the point. */
  precision: number;
  /** Arrays with more elements than this are summarized. */
  threshold: number;
  /** How many items a summary keeps at each end of an axis. */
  edgeitems: number;
  /** The number of characters in a line. */
  linewidth: number;
  /** Whether small numbers round to zero instead of bringing on scientific notation. */
  suppress: boolean;
}

/** The options in force. */
export const printSettings: PrintOptions = {
  precision: 8,
  threshold: 1000,
  edgeitems: 3,
  linewidth: 75,
  suppress: false,
};

/** JavaScript writes at most 100 digits after the point, and 25 more than are kept are looked at. */
const MAX_PLACES = 75;

/** The magnitude from which a dtype has too few digits for positional notation. */
function positionalLimit(dtype: DType): number {
  return dtype === "float64" ? 1e8 : dtype === "float32" ? 1e6 : 1e3;
}

/** `value` with `places` digits after the point. An exact half goes to the even digit, where JavaScript rounds up. */
function written(value: number, scientific: boolean, places: number): string {
  const write = (count: number): string => scientific ? value.toExponential(count) : value.toFixed(count);
  const kept = Math.min(places, MAX_PLACES), half = /^(.*[02468])\.?50{24}(e.*)?$/.exec(write(kept + 25));
  return half ? half[1] + (half[2] ?? "") : write(kept);
}

/** The number with the fewest digits that is `value` again in `dtype`. */
function shortest(value: number, dtype: DType): number {
  for (let digits = 1; digits < 17 && value !== 0; digits++) {
    const candidate = Number(written(value, true, digits - 1));
    if (roundScalar(candidate, dtype) === value) return candidate;
  }
  return value;
}

/** The digits of `magnitude` before and after the point, and its exponent if it is `scientific`. */
function digitsOf(magnitude: number, dtype: DType, scientific: boolean, precision: number): [string, string, number] {
  const short = shortest(magnitude, dtype);
  const [mantissa, exponent] = short.toExponential().split("e");
  const needed = Math.max(0, Math.max(0, mantissa.length - 2) - (scientific ? 0 : Number(exponent)));
  const [value, places] = needed <= precision ? [short, needed] : [magnitude, precision];
  const [digits, power = "0"] = written(value, scientific, places).split("e");
  const [whole, fraction = ""] = digits.split(".");
  return [whole, fraction.replace(/0+$/, ""), Number(power)];
}

function padAll(texts: string[]): string[] {
  const width = texts.reduce((widest, text) => Math.max(widest, text.length), 0);
  return texts.map((text) => text.padStart(width));
}

/** `values` in one notation, with their points aligned. `plus` is the sign of a positive value. */
function formatFloats(values: number[], dtype: DType, { precision, suppress }: PrintOptions, plus = ""): string[] {
  const magnitudes = values.filter((value) => Number.isFinite(value) && value !== 0).map(Math.abs);
  const least = magnitudes.reduce((a, b) => Math.min(a, b), Infinity);
  const most = magnitudes.reduce((a, b) => Math.max(a, b), 0);
  const tooWide = least < roundScalar(1e-4, dtype) || roundScalar(most / least, dtype) > 1000;
  const scientific = most >= positionalLimit(dtype) || tooWide && !suppress;
  const parts = values.map((value) =>
    digitsOf(Number.isFinite(value) ? Math.abs(value) : 0, dtype, scientific, precision)
  );
  const places = parts.reduce((longest, [, fraction]) => Math.max(longest, fraction.length), 0);
  const powerWidth = parts.some(([, , power]) => Math.abs(power) >= 100) ? 3 : 2;
  return padAll(values.map((value, i) => {
    const sign = value < 0 || Object.is(value, -0) ? "-" : plus;
    if (!Number.isFinite(value)) return sign + (Number.isNaN(value) ? "nan" : "inf");
    if (!scientific) return `${sign}${parts[i][0]}.${parts[i][1].padEnd(places)}`;
    const [digits, power] = written(Math.abs(value), true, places).split("e");
    return `${sign}${digits}${places ? "" : "."}e${power[0]}${power.slice(1).padStart(powerWidth, "0")}`;
  }));
}

/** `elements` as texts of one width. */
function formatElements(elements: ArrayElement[], dtype: DType, options: PrintOptions): string[] {
  if (isFloat(dtype)) return formatFloats(elements as number[], dtype, options);
  if (!isComplex(dtype)) return padAll(elements.map(String));
  const reals = formatFloats((elements as Complex[]).map((z) => z.real), realOf(dtype), options);
  const imaginaries = formatFloats((elements as Complex[]).map((z) => z.imag), realOf(dtype), options, "+");
  return reals.map((real, i) => real + imaginaries[i].replace(/ *$/, "j$&"));
}

/** The values in brackets, for a line that starts with `indent` other characters and ends with `reserved` more. */
function formatValues(
  reader: ElementReader,
  { shape, dtype, size }: Aval,
  options: PrintOptions,
  separator: string,
  indent: number,
  reserved: number,
): string {
  if (size === 0) return "[]";
  const { edgeitems, linewidth, threshold } = options, strides = stridesOf(shape);
  // The positions shown along each axis, with null for the gap in a summary.
  const shown = shape.map((length) =>
    size > threshold && length > 2 * edgeitems
      ? [...range(edgeitems), null, ...range(edgeitems).map((i) => length - edgeitems + i)]
      : range(length)
  );
  const offsets = shown.reduce<number[]>(
    (starts, positions, axis) =>
      starts.flatMap((at) => positions.flatMap((i) => i === null ? [] : at + i * strides[axis])),
    [0],
  );
  const words = formatElements(elementsAt(reader, dtype, offsets), dtype, options);
  let next = 0;
  const block = (axis: number): string => {
    if (axis === shape.length) return words[next++];
    const items = shown[axis].map((i) => i === null ? "..." : block(axis + 1));
    const margin = " ".repeat(indent + axis + 1);
    if (axis < shape.length - 1) {
      return `[${items.join(separator.trim() + "\n".repeat(shape.length - axis - 1) + margin)}]`;
    }
    const lines = [""], room = linewidth - reserved - shape.length - margin.length;
    items.forEach((item, i) => {
      if (i > 0 && lines.at(-1)!.length + item.length > room) lines.push(lines.pop()!.trimEnd(), "");
      lines[lines.length - 1] += i < items.length - 1 ? item + separator : item;
    });
    return `[${lines.join(`\n${margin}`)}]`;
  };
  return block(0);
}

/** The values alone, as Python's `str` gives them. */
export function formatPlain(reader: ElementReader, aval: Aval, options: PrintOptions = printSettings): string {
  if (aval.ndim > 0 || !isFloat(aval.dtype)) return formatValues(reader, aval, options, " ", 0, 0);
  return String(shortest(elementsAt(reader, aval.dtype, [0])[0] as number, aval.dtype));
}

/** `body` in the frame that every printed array has. */
export function framed(body: string, { shape, dtype }: Aval, linewidth: number = printSettings.linewidth): string {
  const start = `Array(${body},`, end = `shape=[${shape.join(", ")}], dtype=${dtype})`;
  const fits = start.length - start.lastIndexOf("\n") + end.length <= linewidth;
  return start + (fits ? " " : "\n      ") + end;
}

/** The values with their shape and dtype, as Python's `repr` gives them. */
export function formatFull(reader: ElementReader, aval: Aval, options: PrintOptions = printSettings): string {
  return framed(formatValues(reader, aval, options, ", ", "Array(".length, ")".length), aval, options.linewidth);
}
