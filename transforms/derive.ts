/** Caches what is made from jaxprs, so that transformed programs keep their identity and are compiled once. */
import type { NDArray } from "../core/array.ts";
import { defaultBackend } from "../core/backend.ts";
import { BoundedCache, identityOf, structuralKey } from "../core/cache.ts";
import { settings } from "../core/config.ts";
import { type Atom, type Jaxpr, Literal } from "../core/jaxpr.ts";
import { Tracer } from "../core/trace.ts";

/** What a trace depends on besides its arguments. Arrays that it creates go to the default device. */
export function contextKey(): number {
  return 4 * identityOf(defaultBackend()) + (settings.enableX64 ? 2 : 0) + (settings.debugNans ? 1 : 0);
}

/** Whether a program with these constants means anything once the current traces have ended. */
export function isReusable(consts: readonly NDArray[]): boolean {
  return !consts.some((constant) => constant instanceof Tracer);
}

const derived = new WeakMap<Jaxpr, BoundedCache<string, object>>();

/** The result of `make`, remembered under `key` for as long as `jaxpr` lives, unless its `consts` hold a tracer. */
export function derive<T extends object>(jaxpr: Jaxpr, key: string, make: () => T): T {
  let cache = derived.get(jaxpr);
  if (!cache) derived.set(jaxpr, cache = new BoundedCache(64));
  key += ` ${contextKey()}`;
  const known = cache.get(key);
  if (known) return known as T;
  const made: T & { consts?: readonly NDArray[] } = make();
  if (isReusable(made.consts ?? [])) cache.set(key, made);
  return made;
}

const interned = new BoundedCache<string, Jaxpr>(128);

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
  const key = `${parts.join(";")};${jaxpr.outputs.map(show)}`;
  return interned.get(key) ?? interned.set(key, jaxpr);
}
