import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { SelectiveCache } from "../../core/cache.ts";

/** Asks `cache` for the keys below `count` in turn, and gives the number that it lacked. */
function misses(cache, count) {
  let missed = 0;
  for (let key = 0; key < count; key++) if (cache.get(key) === undefined) cache.set(key, ++missed);
  return missed;
}

describe("a selective cache", () => {
  it("keeps few of a stream of new keys", () => {
    const cache = new SelectiveCache(8, 100);
    misses(cache, 1000);
    const held = Array.from({ length: 1000 }, (_, key) => key).filter((key) => cache.get(key) !== undefined);
    assert(held.length <= 16, `${held}`);
  });

  it("makes each value of a cycle once if the trial holds them, and at most twice if the capacity does", () => {
    for (let count = 1; count <= 100; count++) {
      const cache = new SelectiveCache(8, 100), rounds = Array.from({ length: 20 }, () => misses(cache, count));
      assert(rounds.reduce((a, b) => a + b) <= (count <= 8 ? count : 2 * count), `${count}: ${rounds}`);
      assertEquals(rounds.at(-1), 0);
    }
  });
});
