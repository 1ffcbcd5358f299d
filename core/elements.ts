/** Turns the flat data of an array into JavaScript values and nested lists. */
import type { Aval } from "./aval.ts";
import { type DType, isComplex } from "./dtype.ts";
import type { TypedArray } from "./host_data.ts";

/** A complex element on the host. */
export interface Complex {
  /** The real part. */
  real: number;
  /** The imaginary part. */
  imag: number;
}

/** An element on the host: a boolean for bool, a bigint for the 64-bit integers, a pair if complex, else a number. */
export type ArrayElement = number | boolean | bigint | Complex;

/** What `toArray` returns unless it is told otherwise: a number for a scalar, and a list for each axis. */
export type NestedNumbers = number | NestedNumbers[];

/** What `data` and `dataSync` return unless they are told otherwise. */
export type NumberArray = Exclude<TypedArray, BigInt64Array | BigUint64Array>;

/** The element at the flat position `index` of `data`, which was read from an array of `dtype`. */
export function elementAt(data: TypedArray, dtype: DType, index: number): ArrayElement {
  if (isComplex(dtype)) return { real: Number(data[2 * index]), imag: Number(data[2 * index + 1]) };
  return dtype === "bool" ? data[index] !== 0 : data[index];
}

/** `data` as nested lists, with each element passed through `convert`. */
export function nestElements(
  data: TypedArray,
  { shape, dtype }: Aval,
  convert: (element: ArrayElement) => unknown = (element) => element,
): unknown {
  let next = 0;
  const build = (axis: number): unknown => {
    if (axis === shape.length) return convert(elementAt(data, dtype, next++));
    const list = new Array<unknown>(shape[axis]);
    for (let i = 0; i < list.length; i++) list[i] = build(axis + 1);
    return list;
  };
  return build(0);
}
