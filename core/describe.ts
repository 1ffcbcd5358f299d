/** Shows the values that users pass in error messages. */
import { NDArray } from "./array.ts";
import { isPlainObject } from "./cache.ts";

/** A value as errors show it. */
export function describeValue(value: unknown): string {
  if (value instanceof NDArray) return `the array ${value.aval}`;
  if (Array.isArray(value)) return "a list";
  if (typeof value === "string") return `the string "${value}"`;
  if (typeof value === "bigint") return `the bigint ${value}n`;
  if (isPlainObject(value)) return "an object (Object)";
  if (typeof value === "function") return "a function";
  return typeof value === "object" && value !== null ? `an object (${value.constructor?.name})` : String(value);
}
