/** A worker that dies gives an error or the right result, never a hang; one that is only slow is waited for. */
import { assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { runAlone } from "../support/process.ts";

/** A prelude that makes the first worker run `statement` each time that it has taken a ticket. */
const beforeEachTicket = (statement) => `
  const { getBuiltinModule } = process, threads = getBuiltinModule("node:worker_threads");
  globalThis.signal = new Int32Array(new SharedArrayBuffer(4));
  globalThis.hired = 0;
  class Worker extends threads.Worker {
    constructor(source, options) {
      const changed = source.replace("function work(ticketsLeft) {", "$& const { signal } = workerData; ${statement}");
      super(hired++ === 0 ? changed : source, { ...options, workerData: { ...options.workerData, signal } });
    }
  }
  process.getBuiltinModule = (name) => name === "node:worker_threads" ? { Worker } : getBuiltinModule(name);`;

/** Multiplies until the first worker has had a ticket, and reports that product and some later ones. */
const MULTIPLYING = `
  config.update({ threads: 2 });
  const x = np.ones([400, 400]), multiply = () => attempt(() => x.matmul(x).mean().item());
  let fateful;
  while (Atomics.load(signal, 0) === 0) fateful = multiply();
  report({ fateful, later: [...new Set(Array.from({ length: 20 }, multiply))], hired });`;

describe("a wasm worker", () => {
  it("that dies with a ticket is reported and replaced", async () => {
    const prelude = beforeEachTicket("Atomics.store(signal, 0, 1); process.exit(1);");
    const { fateful, later, hired } = await runAlone(MULTIPLYING, prelude);
    assertMatch(fateful, /A worker thread of the wasm backend died.*run the computation again/);
    assertEquals([later, hired], [[400], 2]);
  });

  it("that takes many seconds over a ticket is waited for", async () => {
    const slowOnce = "if (!Atomics.exchange(signal, 0, 1)) for (const end = Date.now() + 8000; Date.now() < end;);";
    assertEquals(await runAlone(MULTIPLYING, beforeEachTicket(slowOnce)), { fateful: 400, later: [400], hired: 1 });
  });
});
