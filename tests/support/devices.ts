/** Runs tests on each backend. Without a WebGPU adapter those tests are skipped, unless JAXTS_REQUIRE_WEBGPU is set. */
import { describe, it } from "@std/testing/bdd";
import { init } from "../../mod.ts";

async function startWebGpu() {
  try {
    await init("webgpu");
    return true;
  } catch (error) {
    if (Deno.env.get("JAXTS_REQUIRE_WEBGPU")) throw error;
    console.warn(`Skipping the WebGPU tests: ${error.message}`);
    return false;
  } finally {
    await init("wasm");
  }
}

/** The backends to test. JAXTS_TEST_DEVICE=wasm leaves WebGPU out. */
export const DEVICES = Deno.env.get("JAXTS_TEST_DEVICE") !== "wasm" && await startWebGpu()
  ? ["wasm", "webgpu"]
  : ["wasm"];

/** Calls `f` with `device` as the default. */
export async function onDevice(device, f) {
  await init(device);
  try {
    return await f();
  } finally {
    await init("wasm");
  }
}

/** Declares a suite for each backend. `body` gets an `it` whose tests run with that backend as the default. */
export function describeOnDevices(name, body) {
  for (const device of DEVICES) {
    describe(`${name} on ${device}`, () => body((title, test) => it(title, () => onDevice(device, test)), device));
  }
}
