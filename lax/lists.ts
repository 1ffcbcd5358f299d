/** Checks the lists that users pass to the structural functions of `lax`. */
import { describeValue } from "../core/describe.ts";
import { toIntegers } from "./operands.ts";

/** Returns `value`, the argument `name` of `caller`, if it is a list. */
export function toList<T>(caller: string, name: string, value: readonly T[]): readonly T[] {
  if (Array.isArray(value)) return value;
  throw new TypeError(`${caller}: ${name} must be a list, but got ${describeValue(value)}`);
}

/** `value` as a list of rows, each with a whole number for each of `fields`. */
export function toRows<const Fields extends readonly string[]>(
  caller: string,
  name: string,
  value: readonly unknown[],
  fields: Fields,
): { [Field in keyof Fields]: number }[] {
  return toList(caller, name, value).map((entry) => {
    const row = toIntegers(caller, name, entry);
    if (row.length === fields.length) return row as { [Field in keyof Fields]: number };
    throw new TypeError(`${caller}: ${name} has the entry [${row}]; each must be [${fields.join(", ")}]`);
  });
}

/** `value` as `count` positive whole numbers; `null` or `undefined` means all ones. */
export function toFactors(caller: string, name: string, value: unknown, count: number): number[] {
  const factors = value === null || value === undefined ? new Array(count).fill(1) : toIntegers(caller, name, value);
  if (factors.length === count && factors.every((factor) => factor > 0)) return factors;
  throw new RangeError(`${caller}: ${name} is [${factors}]; it must be a list of ${count} positive numbers`);
}
