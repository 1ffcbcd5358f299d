/**
 * Brings on garbage collections in the middle of synchronous code, where the runtime allows it. V8 collects when
 * buffers hold enough memory, and buffers that are never touched take none of the machine's.
 */
import { builtinModule } from "./platform.ts";

interface VmModule {
  createContext(globals: object, options: { microtaskMode: "afterEvaluate" }): object;
  Script: new (source: string) => { runInContext(context: object): unknown };
}

/** With this much in young buffers, allocating a smaller one collects the young generation. */
const YOUNG_BALLAST_BYTES = 64 * 2 ** 20;
/** Between one and eight of these brought on a full collection in Deno 2.9. */
const BALLAST_BYTES = 2 ** 30;
const MAX_BALLASTS = 16;
/** After this many failures in a row, the runtime is taken not to play along. */
const MAX_FAILURES = 3;

let endJob: (() => void) | undefined;
let failures = 0;

/**
 * A `WeakRef` holds its target until a queue of microtasks has been run. Running the empty queue of a context of our
 * own has that effect, and runs none of the user's code.
 */
function releaseWeakTargets(): void {
  if (!endJob) {
    const vm = builtinModule<VmModule>("vm")!;
    const context = vm.createContext({}, { microtaskMode: "afterEvaluate" }), script = new vm.Script("");
    endJob = () => void script.runInContext(context);
  }
  endJob();
}

/** Whether collections are worth trying. */
export function canCollect(): boolean {
  return failures < MAX_FAILURES;
}

/** Calls `press` with a list for its ballast, which is freed afterwards, and returns whether it succeeded. */
function withBallast(press: (ballast: ArrayBuffer[]) => boolean): boolean {
  if (!canCollect()) return false;
  const ballast: ArrayBuffer[] = [];
  try {
    return press(ballast);
  } catch {
    // The runtime has no contexts, or no room for the ballast.
    failures++;
    return false;
  } finally {
    for (const buffer of ballast) buffer.transfer?.(0);
  }
}

function youngWitness(): WeakRef<object> {
  return new WeakRef({});
}

/**
 * Tries to clear the `WeakRef`s to objects that died young, which takes a fraction of a millisecond, and says whether
 * it did. It cannot while V8 is in the middle of a full collection, or in older versions at all.
 */
export function collectYoung(): boolean {
  return withBallast((ballast) => {
    // The table that holds targets may be old, and would keep the witness through a young collection.
    releaseWeakTargets();
    const witness = youngWitness();
    releaseWeakTargets();
    ballast.push(new ArrayBuffer(YOUNG_BALLAST_BYTES), new ArrayBuffer(128));
    return !witness.deref();
  });
}

/** References to unreachable objects that only a full collection can clear, having survived two young ones. */
function oldWitnesses(): WeakRef<object>[] {
  const targets = Array.from({ length: MAX_BALLASTS }, () => ({}));
  collectYoung();
  collectYoung();
  return targets.splice(0).map((target) => new WeakRef(target));
}

/** Tries to clear every `WeakRef` whose target is unreachable, and says whether it did. */
export function collectAll(): boolean {
  return withBallast((ballast) => {
    const witnesses = oldWitnesses();
    releaseWeakTargets();
    // Looking at a witness keeps it alive, so each serves once.
    const isDone = witnesses.some((witness) => ballast.push(new ArrayBuffer(BALLAST_BYTES)) && !witness.deref());
    failures = isDone ? 0 : failures + 1;
    return isDone;
  });
}
