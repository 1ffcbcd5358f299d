/** Declares a test for each group of cases. Each device has a test file of its own, so that they run side by side. */
import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { deviceInfo } from "../../mod.ts";
import { DEVICES, onDevice } from "../support/devices.ts";
import { findFailure, modesOf } from "./check.ts";
import { groupNames, readGroup, runsOn } from "./inputs.ts";

/** A software GPU is slow to compile, so neighbouring cases share out the modes; an everyday case gets two. */
function sampledModes(test, at) {
  if (test.slow) return ["eager"];
  const modes = modesOf(test), turns = test.id.startsWith("core_") ? [at, at + 3] : [at];
  return [...new Set(turns.map((turn) => modes[turn % modes.length]))];
}

export function describeConformance(device) {
  if (!DEVICES.includes(device)) return;
  const chooseModes = deviceInfo(device).isSoftware ? sampledModes : modesOf;
  describe(`conformance with JAX on ${device}`, () => {
    for (const group of groupNames()) {
      it(group, () =>
        onDevice(device, async () => {
          const tests = readGroup(group).filter((test) => runsOn(test, device)), failures = [];
          for (const [at, test] of tests.entries()) failures.push(await findFailure(test, chooseModes(test, at)));
          assertEquals(failures.filter(Boolean).join("\n"), "");
        }));
    }
  });
}
