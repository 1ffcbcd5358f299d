/**
 * Drops gigabytes of results on WebGPU in a loop that never awaits, and prints the most memory that it held and the
 * kept arrays that changed. The arguments are `synchronous` or `asynchronous`, for the reads, and the gigabytes.
 */
import { init, memoryStats, numpy as np } from "../../mod.ts";
import { gpuLike } from "./gpus.ts";

const [mode, gigabytes] = Deno.args, SIZE = 1 << 22;
await init("webgpu", { gpu: gpuLike({ isStandard: mode === "asynchronous" }) });

const kept = [], recent = [];
let x = np.zeros([SIZE]), peakBytes = 0;
for (let step = 1; step <= gigabytes * 1e9 / (4 * SIZE); step++) {
  x = x.add(1);
  if (step % 100 === 1) kept.push([step, x]);
  // Some arrays outlive a few collections before they are dropped.
  if (step % 4 === 0) recent[step / 4 % 8] = x;
  // Only where reads are synchronous does the library learn what has been collected.
  const reserved = mode === "synchronous" && step % 10 === 0 ? memoryStats().webgpu.bytesReserved : 0;
  peakBytes = Math.max(peakBytes, Deno.memoryUsage().rss, reserved);
}
const wrong = [];
for (const [step, array] of kept) if ((await array.ne(step).any().data())[0]) wrong.push(step);
console.log(JSON.stringify({ peakBytes, wrong }));
