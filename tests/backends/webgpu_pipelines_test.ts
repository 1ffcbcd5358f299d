/** A pipeline holds much of the driver's memory and little of the heap, so nothing else would bring on its collection. */
import { assert } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { Pipelines } from "../../backends/webgpu/pipelines.ts";

for (const isSynchronous of [true, false]) {
  describe(`webgpu pipelines with ${isSynchronous ? "" : "a"}synchronous reads`, () => {
    it("are freed while ever new shaders are compiled and dropped", async () => {
      let alive = 0, peak = 0;
      const registry = new FinalizationRegistry(() => alive--);
      const device = {
        createBindGroupLayout: () => ({}),
        createPipelineLayout: () => ({}),
        createShaderModule: () => ({}),
        createComputePipeline() {
          const pipeline = {};
          registry.register(pipeline, null);
          peak = Math.max(peak, ++alive);
          return pipeline;
        },
      };
      const pipelines = new Pipelines({ device, isSynchronous, attempt: (_, f) => [f()] }, 1 << 20);
      for (let i = 0; i < 3000; i++) {
        pipelines.prepare({ name: "kernel", code: `// ${i}`, slots: [0], bindings: ["storage"], sizes: [] });
        if (i % 50 === 0) await new Promise((resolve) => setTimeout(resolve));
      }
      assert(peak >= 256 && peak < 1000, `${peak} pipelines were alive at once`);
    });
  });
}
