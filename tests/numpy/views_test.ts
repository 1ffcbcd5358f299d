/** Checks that the temporaries inside a function keep no claim on memory, and that its results have their own. */
import { assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { memoryStats, numpy as np } from "../../mod.ts";

/** Whether disposing of `x` frees its memory at once. */
function isFreed(x) {
  const before = memoryStats().wasm.bytesInUse;
  x.dispose();
  return before - memoryStats().wasm.bytesInUse >= x.nbytes;
}

/** Arrays of this many elements are large enough for `memoryStats` to count. */
const SIZE = 2 ** 16;

describe("a function that reshapes on its way", () => {
  it("lets its argument and its result be freed", () => {
    const calls = [
      (x) => np.ones([3, 2, 1]).add(x),
      (x) => np.where(np.ones([3, 2, 1]), x, 0),
      (x) => np.stack([x, x]),
      (x) => np.concatenate([x, x], null),
      (x) => np.cumsum(x),
      (x) => np.argmax(x, { axis: 0, keepdims: true }),
      (x) => np.take(x, np.arange(SIZE)),
      (x) => np.kron(x, np.ones(2)),
      (x) => np.roll(x, 1),
      (x) => np.diff(x),
      (x) => np.unstack(x)[0],
    ];
    for (const call of calls) {
      const x = np.ones([2, SIZE]), y = call(x);
      assertEquals([isFreed(x), isFreed(y)], [true, true], String(call));
    }
  });

  it("returns an array that outlives its argument, where the two share memory", () => {
    const calls = [
      (x) => np.stack([x]),
      (x) => np.stack(x),
      (x) => np.vstack(x),
      (x) => np.unstack(x)[0],
      (x) => np.atleast3d(x),
      (x) => np.array(x, { ndmin: 3 }),
      (x) => np.block([[[x]]]),
      (x) => np.resize(x, [SIZE]),
      (x) => np.roll(x, 0),
      (x) => x.ravel("F"),
    ];
    for (const call of calls) {
      const x = np.ones([1, SIZE]), y = call(x);
      x.dispose();
      assertEquals(y.dataSync().at(-1), 1, String(call));
    }
  });
});
