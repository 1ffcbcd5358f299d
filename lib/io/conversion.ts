/** Converts the elements of a file, a piece at a time, to those of the array that they are loaded as. */
import { type DType, integerRange, isHalf, isInteger, itemSize, realOf } from "../../core/dtype.ts";
import { decode, encode, type ScalarValue, STORED_AS } from "../../core/host_data.ts";
import type { Float8 } from "./float8.ts";

/** How elements lie in a file. */
export interface StoredElement {
  readonly dtype: DType;
  readonly isBigEndian?: boolean;
  /** The format of the elements, if each is one byte that is widened to `dtype`, bfloat16. */
  readonly float8?: Float8;
}

/** The bytes that one element takes in its file. */
export function storedItemSize({ dtype, float8 }: StoredElement): number {
  return float8 ? 1 : itemSize(dtype);
}

function swapBytes(bytes: Uint8Array, width: number): void {
  for (let start = 0; start < bytes.length; start += width) {
    for (let low = start, high = start + width - 1; low < high; low++, high--) {
      const byte = bytes[low];
      bytes[low] = bytes[high];
      bytes[high] = byte;
    }
  }
}

/** The least magnitude that each dtype rounds to infinity: half a step above its largest value. */
const OVERFLOW = { float16: 65520, bfloat16: 2 ** 128 - 2 ** 119, float32: 2 ** 128 - 2 ** 103 } as const;

/** The error for a finite `value` in the array `name` that would be infinite as `to`. */
function tooLarge(name: string, value: ScalarValue, to: DType): RangeError {
  const magnitude = Math.abs(Number(value));
  const remedy = magnitude >= OVERFLOW.float32
    ? 'in 64 bits, with { device: "wasm" } and no dtype'
    : `with the dtype ${magnitude < OVERFLOW.bfloat16 ? '"bfloat16" or ' : ""}"float32"`;
  return new RangeError(`${name} holds ${value}, which is too large for ${to}; load it ${remedy}`);
}

/** For each narrow float format, the bytes of all its values as another dtype. */
const tables = new Map<Float8 | DType, Map<DType, Uint8Array>>();

function tableOf(from: Float8 | DType, to: DType): Uint8Array {
  const known = tables.get(from) ?? tables.set(from, new Map()).get(from)!;
  if (!known.has(to)) {
    const values = typeof from === "function"
      ? Array.from({ length: 256 }, (_, code) => from(code))
      : decode(new Uint8Array(new Uint16Array(2 ** 16).map((_, code) => code).buffer), from);
    known.set(to, encode(values, to));
  }
  return known.get(to)!;
}

/** Converts floats of 8 or 16 bits by looking each code up. */
function lookUp(name: string, bytes: Uint8Array, from: Float8 | DType, to: DType): Uint8Array {
  const View = STORED_AS[to] as Float32ArrayConstructor;
  const table = new View(tableOf(from, to).buffer as ArrayBuffer);
  const codes = (typeof from === "function" ? bytes : decode(bytes, "uint16")) as Uint16Array;
  const values = new View(codes.length);
  // Float16 is the only dtype with less range than these formats.
  const exact = to === "float16" ? decode(tableOf(from, "float32"), "float32") as Float32Array : null;
  for (let i = 0; i < codes.length; i++) {
    const value = table[codes[i]];
    if (exact && (value & 0x7fff) === 0x7c00 && Number.isFinite(exact[codes[i]])) {
      throw tooLarge(name, exact[codes[i]], to);
    }
    values[i] = value;
  }
  return new Uint8Array(values.buffer);
}

/** `bits` without its low `count` bits, rounded to even. */
function shiftRounding(bits: number, count: number): number {
  return bits + (1 << count - 1) - 1 + (bits >>> count & 1) >>> count;
}

/** Rounds float32 values to 16 bits. It works on their bits, since `encode` takes a logarithm of each value. */
function roundToHalf(name: string, bytes: Uint8Array, to: DType): Uint8Array {
  const words = decode(bytes, "int32") as Int32Array;
  const halves = new Uint16Array(words.length);
  const isBfloat16 = to === "bfloat16";
  const infinity = isBfloat16 ? 0x7f80 : 0x7c00;
  for (let i = 0; i < words.length; i++) {
    const magnitude = words[i] & 0x7fffffff;
    const exponent = magnitude >>> 23;
    let half = 0;
    if (magnitude > 0x7f800000) half = isBfloat16 ? 0x7fc0 : 0x7e00;
    else if (isBfloat16) half = shiftRounding(magnitude, 16);
    // The exponent's bias drops by 112. Below 2^-14 the leading 1 is stored too, and below 2^-25 nothing is left.
    else if (exponent > 112) half = Math.min(shiftRounding(magnitude - (112 << 23), 13), 0x7c00);
    else if (exponent >= 102) half = shiftRounding(magnitude & 0x7fffff | 0x800000, 126 - exponent);
    if (half === infinity && exponent < 255) throw tooLarge(name, decode(bytes, "float32")[i], to);
    halves[i] = half | words[i] >>> 16 & 0x8000;
  }
  return new Uint8Array(halves.buffer);
}

/** The position of the first finite value whose magnitude is `limit` or more, or -1. */
function firstBeyond(values: ArrayLike<ScalarValue>, limit: number): number {
  for (let i = 0; i < values.length; i++) {
    const magnitude = Math.abs(Number(values[i]));
    if (magnitude >= limit && magnitude < Infinity) return i;
  }
  return -1;
}

/** Converts any numbers to floats. */
function roundToFloat(name: string, bytes: Uint8Array, from: DType, to: DType): Uint8Array {
  const values = decode(bytes, from);
  const real = realOf(to);
  if (real === "float16" || real !== "float64" && realOf(from) === "float64") {
    const at = firstBeyond(values, OVERFLOW[real as keyof typeof OVERFLOW]);
    if (at >= 0) throw tooLarge(name, values[at], to);
  }
  return encode(values, to);
}

function narrowIntegers(name: string, bytes: Uint8Array, from: DType, to: DType): Uint8Array {
  const wide = decode(bytes, from);
  const narrow = new Uint32Array(wide.length);
  const [low, high] = integerRange(to).map(Number);
  for (let i = 0; i < wide.length; i++) {
    const value = Number(wide[i]);
    if (value < low || value > high) {
      throw new RangeError(
        `${name} holds the ${from} ${wide[i]}, which does not fit this device's ${to}; load it with { device: "wasm" }`,
      );
    }
    narrow[i] = value;
  }
  return new Uint8Array(narrow.buffer);
}

/** Whether the bytes of `stored` elements are already those of `to`. */
export function isLoadedAsIs({ dtype, isBigEndian, float8 }: StoredElement, to: DType): boolean {
  return dtype === to && dtype !== "bool" && !isBigEndian && !float8;
}

/**
 * `bytes`, from the file `name`, as elements of `to`: a float dtype, or the stored one, or that narrowed to 32 bits.
 * They must be aligned, and may be overwritten. A value beyond the range of `to` is an error.
 */
export function convertElements(name: string, bytes: Uint8Array, stored: StoredElement, to: DType): Uint8Array {
  const { dtype: from, isBigEndian, float8 } = stored;
  if (float8) return lookUp(name, bytes, float8, to);
  if (isBigEndian) swapBytes(bytes, itemSize(realOf(from)));
  if (from === "bool") { for (let i = 0; i < bytes.length; i++) if (bytes[i] > 1) bytes[i] = 1; }
  if (from === to) return bytes;
  if (isInteger(to)) return narrowIntegers(name, bytes, from, to);
  if (isHalf(from)) return lookUp(name, bytes, from, to);
  if (from === "float32" && isHalf(to)) return roundToHalf(name, bytes, to);
  return roundToFloat(name, bytes, from, to);
}
