/** Each way of writing a shader, at shapes that reach it, against the CPU. */
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { devicePut, init, jit, lax, nn, numpy as np } from "../../mod.ts";
import { agreementWithCpu, values } from "../support/agreement.ts";
import { DEVICES } from "../support/devices.ts";
import { gpuLike } from "../support/gpus.ts";

const assertAgrees = agreementWithCpu("webgpu");
const ROUGHLY = { rtol: 1e-4, atol: 1e-5 };

const CASES = {
  "keeps NaN, infinities and signed zeros"() {
    const edges = [NaN, Infinity, -Infinity, 0, -0, 1, -2.5, 3e9, -3e9, 5e9];
    const [x, y] = np.meshgrid(np.array(edges), np.array(edges));
    const f = (x, y) => [
      [x.lt(y), x.le(y), x.eq(y), x.ne(y), x.ne(x), x.astype("int32"), x.astype("uint32")],
      [np.maximum(x, y), np.minimum(x, y), x.mul(0), x.sub(x), x.div(0), x.div(Infinity), x.neg(), x.add(1e8).sub(1e8)],
      [np.signbit(x.neg()), np.signbit(np.minimum(x, 0)).and(x.eq(0)), x.max(0), x.min(1)],
      [np.angle(x), y.gt(0).astype("float32").mul(x)],
    ];
    assertAgrees(f, [x, y], ROUGHLY);
  },

  "rounds each step in float16, and keeps its NaN"() {
    const x = np.concatenate([np.linspace(-4, 4, 997), np.array([NaN, Infinity, -Infinity])]).astype("float16");
    const f = (x) => [np.floor(x.mul(3.3).add(0.37).mul(64)), x.sub(x), x.div(x), np.where(x.gt(1), NaN, x).add(1)];
    assertAgrees(f, [x], { rtol: 0, atol: 0 });
  },

  "divides and takes roots exactly where the result is whole"() {
    const x = np.arange(1, 2000).astype("float32");
    assertAgrees((x, square) => [square.div(x), np.sqrt(square)], [x, x.mul(x)]);
    assertAgrees(np.divide, [np.array([1e38, 3e38, -1e30]), np.array([3e38, 2e38, 1e38])], { rtol: 1e-6, atol: 0 });
  },

  "rounds a product before it is added to anything"() {
    const x = np.linspace(1.1, 7.3, 1000);
    const f = (a, b) => [
      np.sqrt(a.mul(a).sub(b.mul(b))),
      a.mul(a).add(b.mul(b).neg()),
      np.where(a.gt(2), a.mul(a), 0).sub(np.where(b.gt(2), b.mul(b), 0)),
      np.stack([a, b.neg()], 1).mul(a.reshape([-1, 1])).sum(1),
    ];
    assertAgrees(f, [x, x.add(0)]);
    const step = ([square, total]) => [total.add(1.1).mul(1.3), total.add(square).sub(total.mul(1.7))];
    assertAgrees((a, b) => lax.foriLoop(0, 9, (_, carry) => step(carry), [a, b]), [x.get(7), x.get(8)]);
  },

  "accumulates a scatter in a loop that one thread runs"() {
    for (const [update, dtype] of [["add", "float32"], ["mul", "float32"], ["min", "float32"], ["max", "int32"]]) {
      const f = (x, at) => lax.foriLoop(0, 10, (i, x) => x.at(at)[update](np.subtract(3, i).astype(dtype).add(7)), x);
      assertAgrees(f, [np.full([4], 4, { dtype }), np.array([0, 2, 1], "int32")]);
    }
  },

  "packs narrow elements, four to a thread or one"() {
    for (const shape of [[40001], [300, 132], [301, 131], [7]]) {
      const f = (x) => [x.gt(0), x.mul(100).astype("int8"), x.astype("float16"), x.T.mul(999).astype("int16")];
      assertAgrees(f, [values(...shape)]);
    }
    const bytes = values(40001).mul(100).astype("int8");
    assertAgrees((x, y) => [x.add(x), y.add(1)], [bytes, bytes.astype("int16")]);
  },

  "reduces rows and columns of any length"() {
    for (const shape of [[70, 1000], [65, 1031], [3, 20001], [33000, 3]]) {
      assertAgrees((x) => [x.sum(0), x.sum(1), x.gt(-1).all(1)], [values(...shape)]);
    }
    for (const shape of [[67, 1024], [9, 5000], [301, 10]]) assertAgrees(nn.softmax, [values(...shape)], ROUGHLY);
  },

  "multiplies matrices of either orientation, with ragged edges"() {
    assertAgrees((x, y, bias) => nn.relu(x.matmul(y).add(bias)), [values(68, 100), values(100, 72), values(72)]);
    assertAgrees((x, y) => x.T.matmul(y.T).gt(0), [values(67, 71), values(45, 67)]);
    assertAgrees(np.matmul, [values(5, 16, 3000), values(5, 3000, 10)]);
    assertAgrees(np.matmul, [values(1100, 9, 8), values(1100, 8, 16)]);
  },

  "multiplies large matrices, and one by its own transpose"() {
    assertAgrees((x, y) => x.matmul(y.T), [values(760, 20), values(756, 20)]);
    assertAgrees((x, bias) => x.matmul(x.T).add(bias), [values(1500, 12), values(1500)]);
  },

  "counts every update of a crowded scatter"() {
    const count = 200_000, updates = values(count);
    for (const slots of [3, 1000, 20_000]) {
      const where = np.arange(count).mul(7).mod(slots);
      const f = (at, x) => [np.zeros([slots]).at(at).add(x), np.zeros([slots], { dtype: "int32" }).at(at).max(at)];
      assertAgrees(f, [where, updates]);
    }
  },

  "lets one update win whole when packed elements collide"() {
    const where = np.arange(4096).mod(5), bits = np.leftShift(1, np.arange(4096).mod(7));
    const f = jit((at, x) => np.zeros([5], { dtype: "uint8" }).at(at).set(x.astype("uint8")));
    const winners = f(...devicePut([where, bits], "webgpu")).dataSync();
    assertEquals([...winners].map((x) => Number.isInteger(Math.log2(x))), Array(5).fill(true));
  },

  "runs routines, alone and in teams"() {
    assertAgrees((x, y) => [np.sort(x), np.cumsum(x), np.sort(y)], [values(5001), values(300, 7)]);
    const x = values(150, 150);
    assertAgrees((x) => np.linalg.cholesky(x.matmul(x.T).add(np.eye(150).mul(150))), [x], ROUGHLY);
  },

  "runs long loops to their end"() {
    for (const size of [2, 100]) {
      const step = (total, x) => [total.add(x), total.sum()];
      assertAgrees((start, xs) => lax.scan(step, start, xs), [values(size), values(size === 2 ? 70_000 : 3000, size)]);
      const next = ([i, x]) => [i.add(1), lax.cond(i.mod(3).eq(0), (x) => x.add(1), (x) => np.roll(x, 1), x)];
      assertAgrees((x, n) => lax.whileLoop(([i]) => i.lt(n), next, [n.mul(0), x]), [
        values(size),
        np.array(7000, "int32"),
      ]);
    }
  },

  "drives control flow over large arrays from the host"() {
    const f = (x) => {
      const [scanned, sums] = lax.scan((x, i) => [x.add(i), x.sum()], x, np.arange(3).astype("float32"));
      const grown = lax.whileLoop((x) => x.max().lt(20), (x) => x.mul(2), scanned);
      return [sums, lax.cond(grown.min().gt(0), np.negative, np.square, grown)];
    };
    assertAgrees(f, [values(40_000)]);
  },

  "skips the cases that are not chosen, inside loops and each other"() {
    const turn = ([i, x]) => {
      const inner = (x) => lax.switch(i.mod(3), [np.negative, (x) => np.roll(x, 1), (x) => x.add(1)], x);
      const repeated = (x) => lax.foriLoop(0, 2, (_, x) => np.flip(x).add(2), x);
      return [i.add(1), lax.cond(i.mod(2).eq(0), inner, repeated, x)];
    };
    const f = (x, n) => lax.whileLoop(([i]) => i.lt(n), turn, [n.mul(0), x]);
    for (const turns of [0, 1, 11]) assertAgrees(f, [values(20_000), np.array(turns, "int32")]);
  },

  "splits a step with many operands"() {
    assertAgrees((...xs) => xs.reduce((total, x) => total.add(x)), Array.from({ length: 40 }, () => values(9)));
  },
};

const WINDOWS = {
  "reads, writes and accumulates across the windows of a large array"() {
    const f = (x, y) => [x.add(y), x.sum(0), x.T.gt(0), x.at(np.arange(600).mul(7).mod(300)).add(1)];
    const x = values(300, 200);
    assertAgrees(f, [x, x]);
    assertAgrees((x, y) => x.matmul(y), [x, values(200, 16)]);
  },

  "names the limit when a step has too many large arrays"() {
    const xs = devicePut(Array.from({ length: 6 }, () => values(60_000)), "webgpu");
    assertThrows(() => jit((xs) => xs.reduce((total, x) => total.add(x)))(xs), RangeError, "smaller pieces");
  },
};

const VARIANTS = {
  "bindings smaller than its buffers": { limits: { maxStorageBufferBindingSize: 1 << 17 }, cases: WINDOWS },
  // The conformance suite covers most of this variant.
  "its own limits": { only: /NaN|rounds|one thread|multiplies|long loops|from the host/ },
  // So few groups along an axis that small arrays need a second one.
  "default limits and the shaders for hardware": {
    limits: { maxComputeWorkgroupsPerDimension: 100 },
    asHardware: true,
  },
};

for (const [name, variant] of DEVICES.includes("webgpu") ? Object.entries(VARIANTS) : []) {
  describe(`webgpu with ${name}`, () => {
    let started;
    for (
      const [title, test] of Object.entries(variant.cases ?? CASES).filter(([title]) =>
        variant.only?.test(title) ?? true
      )
    ) {
      it(title, async () => {
        await (started ??= init("webgpu", { gpu: gpuLike(variant) }));
        await init("wasm");
        test();
      });
    }
  });
}
