import { assertEquals, assertStrictEquals, assertThrows } from "@std/assert";
import { blockUntilReady, deviceGet, devicePut, grad, jacfwd, jit, jvp, numpy as np, tree, vmap } from "../../mod.ts";
import { describeOnDevices, DEVICES } from "../support/devices.ts";

describeOnDevices("moving trees", (it, device) => {
  it("puts arrays and numbers on a device, and gets them back", async () => {
    const there = devicePut({ a: np.arange(100), b: [2, null] }, device);
    assertEquals(tree.leaves(there).map((x) => x.device), [device, device]);
    assertStrictEquals(await blockUntilReady(there), there);
    const back = await deviceGet({ ...there, label: "kept" });
    assertEquals([back.a.device, back.a.get(99).item(), back.b[0].item(), back.label], ["wasm", 99, 2, "kept"]);
  });

  it("passes traced arrays through, and refuses unknown devices", () => {
    assertEquals(jit(grad((x) => devicePut(x, device).mul(3)))(1).item(), 3);
    assertThrows(() => devicePut(1, "tpu"), RangeError, "unknown device");
  });

  it("keeps derivatives and broadcasts on the device of their data", () => {
    for (const home of DEVICES) {
      const x = devicePut(np.ones([3]), home);
      const results = [
        grad((a, _) => a.sum(), [0, 1])(x, x),
        grad(jit((a) => a.sum()))(x),
        vmap(grad((a) => a))(x),
        vmap(() => 1)(x),
        jacfwd((a) => a)(x),
        jvp((a) => np.argmax(a), [x], [x]),
      ];
      assertEquals(new Set(tree.leaves(results).map((y) => y.device)), new Set([home]));
    }
  });
});
