/** Registers every comparison with `deno bench`. Results are checked, and first calls reported, before any timing. */
import { deviceInfo, init } from "../mod.ts";
import { type Benchmark, checkAgreement, type Contender, type Device, start } from "./benchmark.ts";
import { comparisons } from "./suite.ts";

const WARM_UP_MS = 2000;

/** TensorFlow.js reads its WebAssembly from a file, and the environment. */
const mayRunTfjs = (["read", "env"] as const).every((name) => Deno.permissions.querySync({ name }).state === "granted");
if (!mayRunTfjs) console.log("TensorFlow.js is left out; run `deno bench -A` to include it.");

// A software GPU says nothing about speed, and `init` passes over it.
const devices: Device[] = await init() === "webgpu" ? ["wasm", "webgpu"] : ["wasm"];
for (const device of devices) console.log(`${device}: ${deviceInfo(device).description}`);

function register({ name: workload, device, calls, contenders }: Benchmark): void {
  const group = `${workload} on ${device}${calls > 1 ? `, ${calls} calls` : ""}`;
  const names = Object.keys(contenders).filter((name) => mayRunTfjs || name !== "TensorFlow.js");
  const ready = new Map<string, Contender>();
  let expected: number[] | undefined;

  async function prepare(name: string): Promise<void> {
    if (ready.has(name)) return;
    const [contender, firstCall, sample] = await start(contenders[name]);
    checkAgreement(`${name}, in ${group},`, sample, expected ??= sample);
    console.log(`first call of ${name}: ${firstCall.toFixed(1)} ms`);
    // Workers have to start, and the engine to optimize, which Deno's few warm-up calls do not wait for.
    for (const end = performance.now() + WARM_UP_MS - firstCall; performance.now() < end;) await contender.run(calls);
    ready.set(name, contender);
  }

  for (const name of names) {
    Deno.bench({ name: `${group}: ${name}`, group, baseline: name === names[0], n: 5, warmup: 1 }, async () => {
      // The first call is a warm-up. Ours is checked against the second contender, whose own run fails if they differ.
      if (!ready.has(name)) {
        await prepare(names[0]);
        await (name === names[0] ? prepare(names[1]).catch((error) => console.log(error.message)) : prepare(name));
      }
      await ready.get(name)!.run(calls);
    });
  }
}

devices.flatMap(comparisons).forEach(register);
