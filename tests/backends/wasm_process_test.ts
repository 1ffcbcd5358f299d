/** Checks what shows only in a process of its own: resident memory, exit, permissions, and lesser runtimes. */
import { assert, assertEquals, assertMatch } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { runAlone } from "../support/process.ts";

/** Drops `count` arrays of 4 MB without yielding, and keeps every hundredth. */
const dropping = (count) => `
  const step = jit((x) => x.add(1)), kept = [];
  let x = np.zeros([1_000_000]), resident = 0;
  for (let i = 1; i <= ${count}; i++) {
    x = step(x);
    if (i % 100 === 0) kept.push(x);
    if (i % 10 === 0) resident = Math.max(resident, Deno.memoryUsage().rss);
  }
  report({ resident, ranges: kept.map((each) => [each.min().item(), each.max().item()]) });`;

const keptRanges = (count) => Array.from({ length: count / 100 }, (_, i) => [100 * (i + 1), 100 * (i + 1)]);

const MULTIPLYING = `
  config.update({ threads: 3 });
  const x = np.ones([300, 300]), sums = Array.from({ length: 20 }, () => x.matmul(x.add(1)).mean().item());
  report({ sums: [...new Set(sums)], description: deviceInfo().description });`;

describe("wasm in a process of its own", () => {
  it("stays under 2 GiB while a synchronous loop drops 12 GB", async () => {
    const { resident, ranges } = await runAlone(dropping(3000));
    assert(resident < 2 ** 31, `${resident} bytes were resident`);
    assertEquals(ranges, keptRanges(3000));
  });

  it("evicts blocks where it cannot bring on a collection", async () => {
    const { resident, ranges } = await runAlone(dropping(400), "process.getBuiltinModule = () => undefined;");
    assert(resident < 2 ** 30, `${resident} bytes were resident`);
    assertEquals(ranges, keptRanges(400));
  });

  it("uses threads with no permissions, and lets the process exit", async () => {
    const { sums, description } = await runAlone(MULTIPLYING);
    assertEquals(sums, [600]);
    assertMatch(description, /3 threads/);
  });

  it("does the work itself if workers cannot start", async () => {
    const prelude =
      'process.getBuiltinModule = () => ({ Worker: class { constructor() { throw new Error("No"); } } });';
    assertEquals((await runAlone(MULTIPLYING, prelude)).sums, [600]);
  });

  it("runs without shared memory or relaxed SIMD", async () => {
    const prelude = "globalThis.SharedArrayBuffer = undefined; WebAssembly.validate = () => false;";
    assertEquals(await runAlone(MULTIPLYING, prelude), { sums: [600], description: "CPU, 1 thread, WebAssembly SIMD" });
  });
});
