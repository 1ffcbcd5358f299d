/**
 * Trains small models of ever new shapes for a long time, freeing nothing, and fails if memory keeps growing.
 *
 *     deno task soak [--minutes 30] [--device wasm] [--device webgpu] [--seed 1]
 */
import { parseArgs } from "node:util";
import { deviceInfo, init, memoryStats, type NDArray, random } from "@x/jaxts";
import { type Draw, EXPERIMENTS } from "./experiments.ts";
import { isFlat, peaksByThirds } from "./verdict.ts";

const REPORTS = 15, MIB = 2 ** 20;
/** The most experiments in a row that never await, so that no finalizer can run. */
const LONGEST_STRETCH = 8;

const { values } = parseArgs({
  args: Deno.args,
  options: {
    minutes: { type: "string", default: "30" },
    device: { type: "string", multiple: true, default: ["wasm", "webgpu"] },
    seed: { type: "string", default: "1" },
  },
});
const duration = 60_000 * Number(values.minutes);
let seed = Number(values.seed);
if (!(duration > 0)) throw new RangeError(`--minutes is "${values.minutes}"; use a number above 0`);
if (!Number.isInteger(seed) || seed < 1) throw new RangeError(`--seed is "${values.seed}"; use a whole number above 0`);

const draw: Draw = (low, high) => low + (seed = seed * 48271 % 2147483647) % (high - low + 1);

/** The milliseconds spent on each device, which take turns so as to get equal shares. */
const spent = new Map(values.device.map((device) => [device, 0]));
for (const device of spent.keys()) console.log(`${device}: ${deviceInfo(await init(device)).description}`);

const names = Object.keys(EXPERIMENTS), resident: number[] = [];
let count = 0;

async function runStretch(): Promise<void> {
  const [device, before] = [...spent].reduce((least, next) => next[1] < least[1] ? next : least);
  await init(device);
  const began = performance.now(), results: [string, NDArray, NDArray][] = [];
  for (let left = draw(1, LONGEST_STRETCH); left > 0; left--) {
    const name = names[draw(0, names.length - 1)];
    results.push([name, ...EXPERIMENTS[name](draw, random.key(count++))]);
  }
  for (const [name, ...losses] of results) {
    const [[first], [last]] = await Promise.all(losses.map((loss) => loss.data()));
    if (!(last < first)) throw new Error(`${name} did not learn on ${device}: its loss went from ${first} to ${last}`);
  }
  await new Promise((resolve) => setTimeout(resolve));
  spent.set(device, before + performance.now() - began);
}

console.log("Peaks in MiB:");
console.log(["minute", "runs", "resident", "JS heap", ...spent.keys()].map((title) => title.padStart(9)).join(""));
const start = performance.now();
for (let report = 1; report <= REPORTS; report++) {
  let peaks: number[] = [];
  do {
    await runStretch();
    const { rss, heapUsed } = Deno.memoryUsage(), stats = memoryStats();
    const now = [rss, heapUsed, ...[...spent.keys()].map((device) => stats[device].bytesReserved)];
    peaks = now.map((bytes, i) => Math.max(bytes, peaks[i] ?? 0));
  } while (performance.now() - start < duration * report / REPORTS);
  resident.push(peaks[0]);
  const row = [((performance.now() - start) / 60_000).toFixed(1), count, ...peaks.map((n) => Math.round(n / MIB))];
  console.log(row.map((cell) => String(cell).padStart(9)).join(""));
}

const thirds = peaksByThirds(resident).map((bytes) => Math.round(bytes / MIB)).join(", ");
console.log(`Memory ${isFlat(resident) ? "is flat" : "GREW"}: the peaks in each third of the run were ${thirds} MiB.`);
Deno.exit(isFlat(resident) ? 0 : 1);
