/**
 * Shares jobs between the calling thread and workers. A job is cut into tickets that go to whoever asks first, so a
 * worker that is slow to start, or never does, only leaves more for the others.
 */
import type { Arena } from "./arena.ts";
import { builtinModule } from "./platform.ts";
import { Control, NODE_WORKER, WEB_WORKER } from "./worker.ts";

/** Enough tickets that the threads finish together, and few enough that taking them costs little. */
const TICKETS_PER_THREAD = 32;
/** How often the caller checks for the last tickets before it sleeps: some hundreds of microseconds. */
const SPINS = 200_000;

/** A function of a module: it runs one unit. */
export type UnitFunction = (frame: number, unit: number, workspace: number) => void;

/** What the jobs of one run of a program have in common. */
export interface Team {
  readonly threads: number;
  /** A number that stands for the module. */
  readonly module: number;
  /** Where the module's bytes are in the memory. */
  readonly codeStart: number;
  readonly codeLength: number;
  /** The distance between the threads' workspaces. */
  readonly workspaceBytes: number;
}

interface WorkerThreads {
  Worker: new (source: string, options: { eval: true; workerData: unknown }) => {
    on(event: "error", listener: () => void): void;
    unref(): void;
  };
}

/** Starts the worker for `data.thread`, unless another worker will. */
function startWorker(
  data: { memory: WebAssembly.Memory; control: Int32Array; at: typeof Control; thread: number },
): void {
  const threads = builtinModule<WorkerThreads>("worker_threads");
  if (threads) {
    if (data.thread > 1) return;
    const worker = new threads.Worker(NODE_WORKER, { eval: true, workerData: { ...data, source: NODE_WORKER } });
    worker.on("error", () => {});
    worker.unref();
  } else if (!("Deno" in globalThis)) {
    // In Deno such a worker would keep the process alive.
    const source = URL.createObjectURL(new Blob([WEB_WORKER], { type: "text/javascript" }));
    new Worker(source, { type: "module" }).postMessage(data);
  }
}

/** The workers of one memory. They start when first needed, and do not keep the process alive. */
export class Pool {
  readonly #control = new Int32Array(new SharedArrayBuffer(4 * Control.length));
  readonly #arena: Arena;
  #workers = 0;
  #maySleep = true;

  constructor(arena: Arena) {
    this.#arena = arena;
  }

  /** Runs every unit of the export `index`, which is `run` on this thread, and throws if any of them fails. */
  share(team: Team, index: number, run: UnitFunction, frame: number, units: number, workspace: number): void {
    const control = this.#control, count = Math.min(units, team.threads * TICKETS_PER_THREAD);
    this.#hire(team.threads - 1);
    control[Control.ticketCount] = control[Control.unfinished] = count;
    control[Control.units] = units;
    control[Control.module] = team.module;
    control[Control.codeStart] = team.codeStart;
    control[Control.codeLength] = team.codeLength;
    control[Control.function] = index;
    control[Control.frame] = frame;
    control[Control.workspace] = workspace;
    control[Control.workspaceBytes] = team.workspaceBytes;
    control[Control.memoryBytes] = this.#arena.bytes.length;
    control[Control.failure] = 0;
    Atomics.store(control, Control.tickets, team.threads << 16 | count);
    Atomics.add(control, Control.epoch, 1);
    if (Atomics.load(control, Control.sleepers) > 0) Atomics.notify(control, Control.epoch);
    let taken = 0;
    try {
      for (let tickets; ((tickets = Atomics.load(control, Control.tickets)) & 65535) > 0;) {
        if (Atomics.compareExchange(control, Control.tickets, tickets, tickets - 1) !== tickets) continue;
        taken++;
        const ticket = count - (tickets & 65535), end = Math.floor((ticket + 1) * units / count);
        for (let unit = Math.floor(ticket * units / count); unit < end; unit++) run(frame, unit, workspace);
      }
    } finally {
      // Even after a failure here, no worker may be left using the memory.
      Atomics.sub(control, Control.unfinished, taken + (Atomics.and(control, Control.tickets, ~65535) & 65535));
      this.#awaitWorkers();
    }
    if (control[Control.failure] > 0) {
      const message = control.subarray(Control.message, Control.message + control[Control.failure]);
      throw new Error(`A worker thread of the wasm backend failed: ${String.fromCharCode(...message)}`);
    }
  }

  #hire(workers: number): void {
    while (this.#workers < workers) {
      try {
        startWorker({ memory: this.#arena.memory, control: this.#control, at: Control, thread: ++this.#workers });
      } catch {
        // The runtime forbids workers, so the calling thread takes every ticket.
      }
    }
  }

  #awaitWorkers(): void {
    for (let spins = 0, left; (left = Atomics.load(this.#control, Control.unfinished)) > 0; spins++) {
      if (spins < SPINS || !this.#maySleep) continue;
      try {
        Atomics.wait(this.#control, Control.unfinished, left);
      } catch {
        // A browser's main thread may only spin.
        this.#maySleep = false;
      }
    }
  }
}
