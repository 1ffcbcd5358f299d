/** What WebGPU may use only after a trial at start-up. */
import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { connect } from "../../backends/webgpu/adapter.ts";
import { init, jit, lax, numpy as np } from "../../mod.ts";
import { agreementWithCpu, values } from "../support/agreement.ts";
import { DEVICES } from "../support/devices.ts";
import { gpuLike, intercept } from "../support/gpus.ts";

/** The capabilities of the adapter at hand, if it `refusesFeatures` or changes each shader by `rewrite`. */
async function capabilitiesWith({ rewrite = (code) => code, refusesFeatures = false }) {
  const adapter = await navigator.gpu.requestAdapter();
  intercept(adapter, "requestDevice", async (request, descriptor) => {
    if (refusesFeatures && descriptor.requiredFeatures) throw new TypeError("unsupported feature");
    const device = await request(descriptor);
    intercept(device, "createShaderModule", (create, { code }) => create({ code: rewrite(code) }));
    return device;
  });
  return (await connect({ requestAdapter: () => Promise.resolve(adapter) })).capabilities;
}

if (DEVICES.includes("webgpu")) {
  describe("the trials of a webgpu device", () => {
    it("leave the reductions that are meant for hardware right", async () => {
      await init("webgpu", { gpu: gpuLike({ asHardware: true }) });
      await init("wasm");
      const f = (x) => [x.sum(1), x.max(0), np.argmax(x, 1), x.gt(0.99).any(1)];
      for (const x of [values(3, 1500), values(200, 20)]) {
        agreementWithCpu("webgpu")(f, [x], { rtol: 1e-4, atol: 1e-4 });
      }
    });

    it("store single float16 results without atomics where the adapter has shader-f16", async () => {
      await init("webgpu", { gpu: gpuLike({ asHardware: true }) });
      const { arithmetic, storesFloat16 } = await capabilitiesWith({});
      const f = (x) => [x.sum(1).astype("float16"), np.sort(x.get(0))];
      const { code } = jit(f).lower(values(301, 7));
      assertEquals(code.includes("array<f16>"), storesFloat16 && arithmetic.nativeDtypes.includes("float16"));
      await init("wasm");
      const scales = np.array([1, 1e-6, 1e5, NaN]).reshape([4, 1, 1]);
      agreementWithCpu("webgpu")((x, y) => x.mul(y).max(2).astype("float16"), [values(75, 7), scales], {
        rtol: 0,
        atol: 0,
      });
      const update = (x, y) => lax.scan((row, z) => [row.add(z).mul(0.5), null], x.astype("float16"), y)[0];
      agreementWithCpu("webgpu")(update, [values(9001), values(3).astype("float16")], { rtol: 0, atol: 0 });
    });

    it("do without stores of float16 that lose bits", async () => {
      const rewrite = (code) => code.replace("0.0))).x);", "0.0)) & 0xfc00u).x);");
      assertEquals((await capabilitiesWith({ rewrite })).storesFloat16, false);
    });

    it("do without subgroups that are refused", async () => {
      assertEquals((await capabilitiesWith({ refusesFeatures: true })).shuffleWidth, 1);
    });

    it("do without shuffles that reach the wrong thread", async () => {
      const rewrite = (code) => code.replace("(word, 1u)", "(word, 3u)");
      assertEquals((await capabilitiesWith({ rewrite })).shuffleWidth, 1);
    });

    it("do without a conversion to float16 that truncates", async () => {
      const rewrite = (code) => code.replace("<f32>(words[thread])", "<f32>(words[thread] & 0xffffe000u)");
      assertEquals((await capabilitiesWith({ rewrite })).arithmetic.nativeDtypes, []);
    });
  });
}
