/** Brings on a garbage collection in the middle of synchronous code, where the runtime allows it. */
import { builtinModule } from "./platform.ts";

interface VmModule {
  createContext(globals: object, options: { microtaskMode: "afterEvaluate" }): object;
  Script: new (source: string) => { runInContext(context: object): unknown };
}

/** V8 collects once enough memory is held by buffers. These are never touched, so they take no physical memory. */
const BALLAST_BYTES = 2 ** 30;
const MAX_BALLASTS = 8;
const MAX_FAILURES = 3;

let endJob: (() => void) | undefined;
let failures = 0;

/**
 * A `WeakRef` holds its target until a queue of microtasks has been run. Running the empty queue of a context of our
 * own has that effect, and runs none of the user's code.
 */
function jobEnder(): () => void {
  const vm = builtinModule<VmModule>("vm")!;
  const context = vm.createContext({}, { microtaskMode: "afterEvaluate" }), script = new vm.Script("");
  return () => void script.runInContext(context);
}

function witness(): WeakRef<object> {
  return new WeakRef({});
}

/** Tries to clear every `WeakRef` whose target is unreachable, and says whether it did. */
export function collectGarbage(): boolean {
  if (failures >= MAX_FAILURES) return false;
  try {
    endJob ??= jobEnder();
    const dropped = witness();
    for (let i = 0; i < MAX_BALLASTS; i++) {
      endJob();
      new ArrayBuffer(BALLAST_BYTES);
      if (dropped.deref()) continue;
      failures = 0;
      return true;
    }
  } catch {
    // The runtime has no contexts, or no room for the ballast; the heap then evicts instead.
  }
  failures++;
  return false;
}
