import { assertEquals } from "@std/assert";
import { describeOnDevices } from "../support/devices.ts";
import { findFailure } from "./check.ts";
import { groupNames, readGroup } from "./inputs.ts";

describeOnDevices("conformance with JAX", (it, device) => {
  for (const group of groupNames()) {
    it(group, async () => {
      const failures = [];
      for (const test of readGroup(group).filter(({ cpuOnly }) => !cpuOnly || device === "wasm")) {
        failures.push(await findFailure(test));
      }
      assertEquals(failures.filter(Boolean).join("\n"), "");
    });
  }
});
