/** What recorded cases cannot show about the structural functions: exactness at size, ownership and errors. */
import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, lax, makeJaxpr, numpy as np } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

const INTO_VECTOR = lax.ScatterDimensionNumbers([], [0], [0]);

/** Values that look random, with many repeats. */
function scrambled(count, distinct) {
  return Float32Array.from({ length: count }, (_, i) => (Math.imul(i + 1, 0x9e3779b1) >>> 7) % distinct - distinct / 2);
}

describeOnDevices("structural functions", (it) => {
  it("sort stably at lengths around each change of method", () => {
    for (const length of [2, 9, 64, 129, 8193]) {
      const keys = scrambled(length, 50), order = [...keys.keys()].sort((a, b) => keys[a] - keys[b]);
      assertEquals([...lax.sortKeyVal(np.array(keys), lax.iota("int32", length))[1].dataSync()], order);
    }
  });

  it("pick the first of equal values among the largest, with a last block that is not whole", () => {
    for (const [length, k, distinct] of [[5001, 3, 1], [5001, 20, 700], [33, 1, 9]]) {
      const keys = scrambled(length, distinct), order = [...keys.keys()].sort((a, b) => keys[b] - keys[a]);
      assertEquals([...lax.topK(np.array(keys), k)[1].dataSync()], order.slice(0, k));
    }
  });

  it("keep a long running sum accurate", () => {
    const count = 1_000_000, sums = lax.cumsum(lax.full([count], 0.1)).dataSync();
    assert(sums.every((sum, i) => Math.abs(sum / ((i + 1) * Math.fround(0.1)) - 1) < 1e-5));
  });

  it("put a pure tone in one bin, at a smooth and at a prime length", () => {
    for (const length of [3840, 4099]) {
      const tone = Float32Array.from({ length }, (_, i) => Math.cos(2 * Math.PI * (1234 * i % length) / length));
      const expected = Array.from({ length: (length >> 1) + 1 }, (_, bin) => bin === 1234 ? 0.5 : 0);
      assertClose(np.abs(np.fft.rfft(np.array(tone), { norm: "forward" })), expected, { rtol: 1e-6, atol: 1e-7 });
    }
  });

  it("drop updates at the most extreme indices", () => {
    for (const indices of [Int32Array.of(-(2 ** 31), 2 ** 31 - 1, 1), Uint32Array.of(2 ** 31, 2 ** 32 - 1, 1)]) {
      assertClose(lax.scatterAdd(np.zeros(3), np.array(indices).reshape([3, 1]), np.ones(3), INTO_VECTOR), [0, 1, 0]);
    }
  });

  it("differentiate products of updates that meet, zeros included", () => {
    const indices = np.array(Int32Array.of(0, 0, 1, 1, 2, 2)).reshape([6, 1]);
    const total = (updates) => np.sum(lax.scatterMul(np.array([2, 3, 4]), indices, updates, INTO_VECTOR));
    assertClose(grad(total)(np.array([5, 7, 0, 2, 0, 0])), [14, 10, 6, 0, 0, 0]);
  });
});

describe("structural functions", () => {
  it("return an array that outlives the argument, even when they change nothing", () => {
    const unchanged = [
      (x) => lax.reshape(x, [2]),
      (x) => lax.transpose(x, [0]),
      (x) => lax.broadcast(x, []),
      (x) => lax.concatenate([x], 0),
      (x) => lax.slice(x, [0], [2]),
      (x) => lax.split(x, [2])[0],
      (x) => lax.pad(x, 0, [[0, 0, 0]]),
      (x) => lax.reduceSum(x, []),
      (x) => lax.reduceWindow(x, 0, lax.add, [1]),
      (x) => np.fft.fftshift(x, []),
    ];
    for (const f of unchanged) {
      const x = np.array([1, 2]), result = f(x);
      x.dispose();
      assertClose(result, [1, 2]);
    }
  });

  it("give a weight's gradient in the weight's layout, with no transpose", () => {
    const jaxpr = makeJaxpr(grad((w, x) => np.sum(lax.dot(x, w))))(np.ones([3, 4]), np.ones([5, 3]));
    assert(!String(jaxpr).includes("transpose"), String(jaxpr));
  });

  it("say what is wrong with bad input", () => {
    const x = np.ones([2, 3]), image = np.ones([1, 4, 5]), kernel = np.ones([6, 4, 2]);
    const refusals = [
      [() => lax.slice(x, [0, 0], [2, 4]), "[2,4]"],
      [() => lax.pad(x, 0, [[0, 0], [0, 0]]), "[low, high, interior]"],
      [() => lax.pad(x, 0, [[-3, 0, 0], [0, 0, 0]]), "float32[2,3]"],
      [() => lax.dynamicSlice(x, [0], [1, 1]), "startIndices"],
      [() => lax.dynamicSlice(x, [0, 0.5], [1, 1]), "0.5"],
      [() => lax.dynamicUpdateSlice(x, np.ones([3, 1]), [0, 0]), "does not fit"],
      [() => lax.dotGeneral(x, x, [[1], [1]]), "lhsContracting"],
      [() => lax.dot(x, x.T, { precision: "best" }), "best"],
      [() => lax.sort([x, np.ones(2)]), "shapes"],
      [() => lax.reduce(x, np.zeros(2), lax.add, [0]), "scalar"],
      [() => lax.reduceWindow(x, 0, lax.add, [2]), "windowDimensions"],
      [() => lax.conv(image, kernel, [0], "SAME"), "windowStrides"],
      [() => lax.conv(image, kernel, [1], "FULL"), "FULL"],
      [() => lax.convGeneralDilated(image, kernel, [1], "SAME", { dimensionNumbers: ["NWC", "HIO", "NWC"] }), "HIO"],
      [() => lax.convGeneralDilated(image, kernel, [1], "SAME", { groups: 2 }), "groups"],
      [() => np.fft.fft(x, 0), "positive"],
      [() => np.fft.rfft(lax.complex(x, x)), "complex64"],
    ];
    for (const [call, words] of refusals) assertThrows(call, Error, words);
  });
});

describe("indexing at the edges", () => {
  it("wraps narrow indices around an axis that their dtype cannot count", () => {
    const indices = np.array([-1, 100, 127, -128], { dtype: "int8" });
    assertClose(lax.indexTake(np.arange(200), [indices], [0]), [199, 100, 127, 72]);
  });

  it("applies a function to no elements", () => {
    const none = np.zeros([0, 1], { dtype: "int32" });
    assertClose(lax.scatterApply(np.zeros([0]), none, np.sin, INTO_VECTOR, { updateShape: [0] }), []);
  });
});
