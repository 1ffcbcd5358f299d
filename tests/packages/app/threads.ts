/**
 * Counts the work that worker threads really do. A compiled module hands each job to its `share` import, and the
 * calling thread runs its own units through the module's exports; whatever is left of a finished job, workers ran.
 */
type Imports = { env?: { share?(index: number, frame: number, units: number, workspace: number): void } };
type Exports = Record<string, (...args: number[]) => unknown>;
type InstanceClass = new (module: unknown, imports?: Imports) => { exports: Exports };

/** The units of all jobs so far, and how many of them the calling thread did not run. */
export const units = { total: 0, byWorkers: 0 };

const { WebAssembly: wasm } = globalThis as unknown as { WebAssembly: { Instance: InstanceClass } };
const Instance = wasm.Instance;

wasm.Instance = class {
  readonly exports: Exports = {};

  constructor(module: unknown, imports?: Imports) {
    let calls = 0;
    const env = imports?.env;
    const share = (index: number, frame: number, count: number, workspace: number): void => {
      const before = calls;
      env!.share!(index, frame, count, workspace);
      units.total += count;
      units.byWorkers += count - (calls - before);
    };
    const { exports } = new Instance(module, env?.share ? { env: { ...env, share } } : imports);
    for (const [name, run] of Object.entries(exports)) this.exports[name] = (...args) => (calls++, run(...args));
  }
};
