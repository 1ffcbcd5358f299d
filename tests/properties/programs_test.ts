import { assertAlmostEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import * as fc from "fast-check";
import { grad, jit, numpy as np } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { DEVICES, onDevice } from "../support/devices.ts";
import { functionOf, inputsOf, programs } from "./programs.ts";

const SEED = Number(Deno.env.get("JAXTS_PROPERTY_SEED") ?? 1);
const SCALE = Number(Deno.env.get("JAXTS_PROPERTY_SCALE") ?? 1);

const check = (runs, property) =>
  fc.assert(fc.asyncProperty(programs, property), { seed: SEED, numRuns: runs * SCALE });
const assertAllClose = (got, want) => got.forEach((x, i) => assertClose(x, want[i], { rtol: 1e-3, atol: 1e-4 }));
const lossOf = (program) => (...xs) =>
  functionOf(program)(...xs).map((y) => np.sin(y).mean()).reduce((a, b) => a.add(b));
const gradientOf = (program) => grad(lossOf(program), { argnums: [0, 1] });

describe("random programs", () => {
  it("give the same results fused and unfused", () =>
    check(120, (program) => {
      const f = functionOf(program), expected = f(...inputsOf(program));
      assertAllClose(jit(f)(...inputsOf(program)), expected);
      assertAllClose(jit(f, { donateArgnums: [0, 1] })(...inputsOf(program).map((x) => x.neg().neg())), expected);
    }));

  it("have the gradients that finite differences give", () =>
    check(60, (program) => {
      const [xs, directions] = [0, 1].map((phase) => inputsOf(program, phase).map((x) => x.astype(np.float64)));
      const loss = jit(lossOf(program)), at = (t) => loss(...xs.map((x, i) => x.add(directions[i].mul(t)))).item();
      const slope = jit(gradientOf(program))(...xs).reduce((sum, g, i) => sum + g.mul(directions[i]).sum().item(), 0);
      assertAlmostEquals(slope, (at(1e-6) - at(-1e-6)) / 2e-6, 1e-6 * (1 + Math.abs(slope)));
    }));

  if (!DEVICES.includes("webgpu")) return;

  it("give the same results and gradients on WASM and WebGPU", () =>
    check(30, async (program) => {
      const both = jit((...xs) => [...functionOf(program)(...xs), ...gradientOf(program)(...xs)]);
      assertAllClose(await onDevice("webgpu", () => both(...inputsOf(program))), both(...inputsOf(program)));
    }));
});
