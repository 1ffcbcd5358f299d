/** Caches what is made from jaxprs, so that transformed programs keep their identity and are compiled once. */
import type { NDArray } from "../core/array.ts";
import { defaultBackend } from "../core/backend.ts";
import { BoundedCache, identityOf, isPlainObject, structuralKey } from "../core/cache.ts";
import { settings } from "../core/config.ts";
import { type Atom, Jaxpr, Literal } from "../core/jaxpr.ts";
import { processGroup } from "../core/processes.ts";
import { axesInScope, Tracer } from "../core/trace.ts";

/** What a trace depends on besides its arguments. Arrays that it creates go to the default device. */
export function contextKey(): number | string {
  const key = 4 * identityOf(defaultBackend()) + (settings.enableX64 ? 2 : 0) + (settings.debugNans ? 1 : 0);
  const axes = axesInScope(), group = processGroup();
  return axes.length === 0 && !group ? key : key + structuralKey([axes, group]);
}

/** Whether a program with these constants means anything once the current traces have ended. */
export function isReusable(consts: readonly NDArray[]): boolean {
  return !consts.some((constant) => constant instanceof Tracer);
}

const derived = new WeakMap<object, BoundedCache<string, object>>();

/** The result of `make`, remembered under `key` for as long as `source` lives, unless its `consts` hold a tracer. */
export function derive<T extends object>(source: object, key: string, make: () => T): T {
  let cache = derived.get(source);
  if (!cache) derived.set(source, cache = new BoundedCache(128));
  key += ` ${contextKey()}`;
  const known = cache.get(key);
  if (known) return known as T;
  const made: T & { consts?: readonly NDArray[] } = make();
  if (isReusable(made.consts ?? [])) cache.set(key, made);
  return made;
}

/**
 * The newest function or sub-program in any of the `parameters`. None can be equal to them once that has gone, so a
 * cache entry that lives no longer does not keep a discarded closure and its arrays.
 */
export function newestReference(parameters: readonly unknown[]): object {
  let newest: object | undefined;
  for (const value of parameters.flatMap((params) => isPlainObject(params) ? Object.values(params).flat() : [])) {
    if (typeof value !== "function" && !(value instanceof Jaxpr)) continue;
    if (!newest || identityOf(value) > identityOf(newest)) newest = value;
  }
  return newest ?? Jaxpr;
}

/** A recent jaxpr that equals `jaxpr`, or else `jaxpr`. A fresh closure then finds its predecessor's code. */
export function intern(jaxpr: Jaxpr): Jaxpr {
  const numbers = new Map<Atom, number>();
  const define = (variable: Atom): void => void numbers.set(variable, numbers.size);
  const show = (atom: Atom): unknown =>
    atom instanceof Literal ? `${atom.aval}${structuralKey(atom.value)}` : numbers.get(atom);
  jaxpr.inputs.forEach(define);
  const parts = [jaxpr.inputs.map((input) => input.aval).join()];
  for (const { primitive, inputs, outputs, params, source = "" } of jaxpr.equations) {
    parts.push(`${identityOf(primitive)} ${structuralKey(params)} ${inputs.map(show)} ${source}`);
    outputs.forEach(define);
  }
  const source = newestReference(jaxpr.equations.map(({ params }) => params));
  return derive(source, `intern ${parts.join(";")};${jaxpr.outputs.map(show)}`, () => jaxpr);
}
