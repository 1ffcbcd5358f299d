/**
 * What Deno can tell synchronously that the web platform tells only after the event loop turns. None of this is
 * promised to keep working, so it is used only on versions that the tests have passed on, and is tried out first.
 */

interface Runtime {
  readonly version: { readonly deno: string };
  inspect(value: unknown, options?: Record<string, unknown>): string;
}

const runtime = (globalThis as { Deno?: Runtime }).Deno;
const TESTED_VERSIONS = /^2\.9\./;

let listed: Listable[] = [];

/** An object that {@linkcode membersOf} can find. */
export class Listable {
  /** Deno's inspector calls this for each member of a weak set that it shows. */
  [Symbol.for("Deno.customInspect")](): string {
    listed.push(this);
    return "";
  }
}

/** The members of `set` that have not been collected, or `undefined` if they could not all be listed. */
export function membersOf<T extends Listable>(set: WeakSet<T>): T[] | undefined {
  const members = listed = [];
  const text = runtime!.inspect(set, { showHidden: true, iterableLimit: Infinity, compact: false });
  listed = [];
  // The inspector reports trouble, such as a full stack, in its text.
  return /^WeakSet \{[\s,]*\}$/.test(text) ? members : undefined;
}

/** The message of the error that a popped error scope has settled with, if any. */
export function settledError(scope: Promise<GPUError | null>): string | undefined {
  if (runtime!.inspect(scope) === "Promise { null }") return undefined;
  const text = runtime!.inspect(scope, { strAbbreviateSize: Infinity, breakLength: Infinity, escapeSequences: false });
  return /message: ["'`](.*)["'`]/s.exec(text)?.[1].trim() ?? text;
}

/** Whether the functions of this file work, and mapping may be tried without waiting. */
export function hasShortcuts(device: GPUDevice): boolean {
  if (!runtime || !TESTED_VERSIONS.test(runtime.version.deno)) return false;
  const samples = Array.from({ length: 128 }, () => new Listable());
  device.pushErrorScope("validation");
  return settledError(device.popErrorScope()) === undefined &&
    membersOf(new WeakSet(samples))?.length === samples.length;
}
