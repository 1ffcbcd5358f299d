/** The soak takes half an hour, so this only checks that its experiments learn, and its verdict. */
import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { random } from "../mod.ts";
import { EXPERIMENTS } from "../scripts/soak/experiments.ts";
import { isFlat } from "../scripts/soak/verdict.ts";

describe("the soak", () => {
  it("has experiments that learn", () => {
    for (const [name, experiment] of Object.entries(EXPERIMENTS)) {
      const [first, last] = experiment((low, high) => Math.min(low + 3, high), random.key(0));
      assert(last.item() < first.item(), name);
    }
  });

  it("tells caches that fill from memory that leaks", () => {
    const series = (bytesAt) => Array.from({ length: 15 }, (_, i) => bytesAt(i));
    assertEquals(isFlat(series((i) => 300 + 100 * Math.min(i, 6) + 20 * (i % 3))), true);
    assertEquals(isFlat(series((i) => 500 + 20 * i)), false);
  });
});
