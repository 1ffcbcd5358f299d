/** The guard of the public functions and methods that take no options. */
import { isPlainObject } from "./cache.ts";
import { readOptions } from "./options.ts";

/**
 * Throws if options follow the first `arity` of `args`, the arguments of the function `caller`. Other extra arguments,
 * such as the index that `map` passes, are harmless. Passing `arguments` keeps the extras out of a public signature.
 */
export function refuseOptions(caller: string, args: ArrayLike<unknown>, arity: number = 0): void {
  for (let i = arity; i < args.length; i++) if (isPlainObject(args[i])) readOptions(caller, [args[i]], []);
}
