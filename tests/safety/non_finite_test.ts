import { assert, assertEquals } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { jit, lax, numpy as np, random, scipy, tree } from "../../mod.ts";
import { DEVICES, onDevice } from "../support/devices.ts";
import { CHECKED } from "./checked.ts";

const EXTREMES = [NaN, Infinity, -Infinity, 3e38, -3e38, 1e-40, 0];
const list = (length, f) => Array.from({ length }, (_, i) => f(i));
const isFinite = (x) => x.dataSync().every(Number.isFinite);

/** Matrices that each hold one of the extremes here and there, and last a sound one. */
function spoiled(size) {
  const sound = (i, j) => i === j ? size + i : 1 / (1 + i + j);
  const matrix = (value) =>
    list(size, (i) => list(size, (j) => (i + j) % 3 === 1 && value !== null ? value : sound(i, j)));
  return np.array([...EXTREMES, null].map(matrix));
}

const FACTORIZATIONS = {
  lu: (a) => lax.linalg.lu(a),
  cholesky: (a) => np.linalg.cholesky(a),
  qr: (a) => lax.linalg.qr(a, { pivoting: true }),
  eigh: (a) => np.linalg.eigh(a),
  svd: (a) => np.linalg.svd(a),
  tridiagonalSolve: (a) => lax.linalg.tridiagonalSolve(a.get(":", 0), a.get(":", 1), a.get(":", 2), a),
};
const CPU_FACTORIZATIONS = { eig: (a) => np.linalg.eig(a), schur: (a) => lax.linalg.schur(a) };

/** Small matrices are factored in one routine. Past 8 rows on a GPU, or 64 on a CPU, each phase is a step. */
const SIZES = { "checked-cpu": [4], "checked-gpu": [4, 9], wasm: [70], webgpu: [3] };

for (const device of [...CHECKED, ...DEVICES]) {
  describe(`values that are not finite, on ${device},`, () => {
    const test = (title, f) => it(title, () => onDevice(device, f));

    test("end each factorization, and spoil only their own matrix", () => {
      const factorizations = { ...FACTORIZATIONS, ...device.endsWith("gpu") ? {} : CPU_FACTORIZATIONS };
      for (const size of SIZES[device]) {
        const matrices = spoiled(size);
        for (const [name, factor] of Object.entries(factorizations)) {
          const results = tree.leaves(jit((a) => [factor(a)].flat())(matrices));
          const [ofNan, ofSound] = [0, -1].map((item) => results.every((x) => isFinite(x.get(item))));
          assertEquals({ name, ofNan, ofSound }, { name, ofNan: false, ofSound: true });
          for (const order of results.filter(({ dtype }) => dtype === "int32")) {
            assert(order.dataSync().every((i) => i >= 0 && i < size), `${name} gave a position out of range`);
          }
        }
      }
    });

    test("sort into a permutation, with NaN last", () => {
      const length = CHECKED.includes(device) ? 70 : 1001, values = list(length, (i) => EXTREMES[i * i % 11] ?? i);
      const rank = (i) => Number.isNaN(values[i]) ? 1e300 : Math.min(Math.max(values[i], -1e200), 1e200);
      const expected = list(length, (i) => i).sort((i, j) => rank(i) - rank(j)), x = np.array(values);
      assertEquals([...np.argsort(x).dataSync()], expected);
      assertEquals([...lax.topK(x, 2)[1].dataSync()], [0, 11]);
    });

    if (CHECKED.includes(device)) return;

    test("end each series and continued fraction", () => {
      const [a, x] = np.meshgrid(np.array([...EXTREMES, 2]), np.array([...EXTREMES, 0.5]));
      const { betainc, expi, expn, gammainc, zeta } = scipy.special;
      const results = jit(() => [gammainc(a, x), betainc(a, a, x), zeta(a, x), expn(a, x), expi(x)])();
      // The last elements are at a = 2 and x = 0.5.
      const expected = [0.090204, 0.5, 4.934802, 0.326644, 0.454220];
      results.map((y) => y.dataSync()).forEach((values, i) => {
        assert(Number.isNaN(values[0]) && Math.abs(values.at(-1) - expected[i]) < 1e-5, `function ${i} gave ${values}`);
      });
    });

    test("end each sampler that rejects", () => {
      const key = random.key(0), parameter = np.array([...EXTREMES, 20]);
      const samples = [
        random.gamma(key, parameter),
        random.poisson(key, parameter),
        random.binomial(key, parameter, 0.3),
      ];
      for (const sample of samples.map((x) => x.dataSync().at(-1))) assert(sample > 0 && sample < 50);
    });
  });
}
