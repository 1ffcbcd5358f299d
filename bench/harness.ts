/** Registers a workload for each library and device, and checks that the libraries agree before any is timed. */
import * as jaxJs from "@jax-js/jax";
import { deviceInfo, init } from "../mod.ts";

/** A backend that both libraries have. */
export type Device = "wasm" | "webgpu";

/** One library's way of doing a workload, with its inputs already on the device. */
export interface Contender {
  /** Does the work and waits for it. This is what is timed. */
  run(): unknown;
  /** Does the work, before any `run`, and gives values that the other contenders must match. */
  result(): ArrayLike<number | bigint> | Promise<ArrayLike<number | bigint>>;
}

/** The contenders by name, ours first. */
export type Contenders = Record<string, () => Contender | Promise<Contender>>;

async function hasHardwareGpu(): Promise<boolean> {
  const device = deviceInfo(await init());
  console.log(
    `Devices: ${deviceInfo("wasm").description}; ${device.name === "webgpu" ? device.description : "no GPU"}`,
  );
  return device.name === "webgpu";
}

/** The devices to measure. A software GPU says nothing about speed, so it is left out. */
export const DEVICES: readonly Device[] = await hasHardwareGpu() ? ["wasm", "webgpu"] : ["wasm"];
await jaxJs.init(...DEVICES);

/** `count` values in [-scale, scale), the same for the same `seed`. */
export function randomValues(count: number, seed: number, scale: number = 1): Float32Array<ArrayBuffer> {
  const values = new Float32Array(count);
  for (let i = 0; i < count; i++) {
    let x = Math.imul(i + 1, 0x9e3779b1) ^ Math.imul(seed + 1, 0x85ebca6b);
    x = Math.imul(x ^ x >>> 16, 0x7feb352d);
    x = Math.imul(x ^ x >>> 15, 0x846ca68b);
    values[i] = (x ^ x >>> 16) / 2 ** 31 * scale;
  }
  return values;
}

function checkAgreement(label: string, got: ArrayLike<number | bigint>, want: ArrayLike<number | bigint>): void {
  if (got.length !== want.length) throw new Error(`${label} gives ${got.length} values, not ${want.length}`);
  let largest = 0;
  for (let i = 0; i < want.length; i++) largest = Math.max(largest, Math.abs(Number(want[i])));
  for (let i = 0; i < want.length; i++) {
    if (!(Math.abs(Number(got[i]) - Number(want[i])) <= 2e-3 * largest)) {
      throw new Error(`${label} gives ${got[i]} at ${i}, where the first contender gives ${want[i]}`);
    }
  }
}

/** Registers one group of benchmarks. Nothing is set up until one of them runs. */
export function compare(workload: string, device: Device, contenders: Contenders): void {
  const group = `${workload} on ${device}`, names = Object.keys(contenders);
  const ready = new Map<string, Contender>();
  let expected: ArrayLike<number | bigint> | undefined;

  async function prepare(name: string): Promise<Contender> {
    await init(device);
    jaxJs.defaultDevice(device);
    const contender = await contenders[name](), result = await contender.result();
    checkAgreement(`${name}, in ${group},`, result, expected ??= result);
    ready.set(name, contender);
    return contender;
  }

  for (const name of names) {
    Deno.bench({ name: `${group}: ${name}`, group, baseline: name === names[0], n: 5, warmup: 2 }, async () => {
      // The first call is a warm-up. The second contender comes along, so that the first is checked too.
      if (!ready.has(name)) {
        for (const other of new Set([...names.slice(0, 2), name])) ready.get(other) ?? await prepare(other);
      }
      await ready.get(name)!.run();
    });
  }
}
