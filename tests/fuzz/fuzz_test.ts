import { assert, assertEquals, assertStringIncludes } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { DEVICES } from "../support/devices.ts";
import { runScript } from "../support/process.ts";
import { tryProgram } from "./search.ts";

/** Checks `count` programs from the seed `first`, and gives the names of the checks that were made. */
async function check(device, first, count) {
  const made = new Set(), options = { devices: [device], onPass: (name) => made.add(name) };
  for (let seed = first; seed < first + count; seed++) {
    const report = await tryProgram(seed, options);
    assert(report === null, report);
  }
  return [...made];
}

describe("random programs", () => {
  it("agree eagerly, jitted and interpreted, and have the slopes that finite differences give", async () => {
    const made = await check("wasm", 1, 120);
    for (const name of ["jit on wasm", "slope on wasm", "donated on interpreter-gpu"]) {
      assert(made.includes(name), name);
    }
  });

  if (!DEVICES.includes("webgpu")) return;

  it("agree on WebGPU, with each kind of shader", async () => {
    const devices = (await check("webgpu", 1001, 25)).map((name) => name.split(" ").at(-1));
    assertEquals([...new Set(devices)].sort(), ["webgpu", "webgpu-hardware", "webgpu-tight"]);
  });
});

describe("the fuzz task", () => {
  it("reports a failure with the command that repeats it, and exits with 1", async () => {
    const program = JSON.stringify({
      scale: "small",
      transforms: [],
      inputs: [1],
      steps: [["missing", 0, 0]],
      seed: 0,
    });
    const { code, stdout } = await runScript("tests/fuzz/run.ts", ["--device", "wasm", "--replay", program]);
    assertEquals(code, 1);
    assertStringIncludes(stdout, `deno task fuzz --replay '${program}'`);
  });
});
