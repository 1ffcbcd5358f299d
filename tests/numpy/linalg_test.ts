/** Factorizations of matrices that span several blocks, or are degenerate, checked by what they must satisfy. */
import { assert, assertEquals, assertStrictEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { jit, lax, numpy as np, scipy } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

const { linalg, matmul } = np;

/** Values spread over [-1, 1), the same on every run. */
function noise(shape, seed = 1) {
  const next = () => (seed = Math.imul(seed, 1664525) + 1013904223 >>> 0) / 2 ** 31 - 1;
  return np.array(Float32Array.from({ length: shape.reduce((a, b) => a * b) }, next)).reshape(shape);
}

/** A general matrix, one of rank 1, and one whose columns shrink by twelve orders of magnitude. */
function awkward(m, n) {
  return np.stack([noise([m, n]), np.full([m, n], 0.1), noise([m, n], 2).mul(np.logspace(0, -12, n))]);
}

const adjoint = (x) => np.conj(np.swapaxes(x, -1, -2));
const gram = (x) => matmul(x, adjoint(x));
const identities = (q) => [matmul(adjoint(q), q), np.eye(q.shape.at(-1))];

/** Asserts that the two sides of each equation that `f` lists agree, relative to the largest element of the second. */
function assertHolds(f, a, tolerance = 2e-5) {
  const errors = jit((x) => np.stack(f(x).map(([p, q]) => np.abs(p.sub(q)).max().div(np.abs(q).max()))))(a).dataSync();
  errors.forEach((error, i) => assert(error < tolerance, `equation ${i} is off by ${error}`));
}

describeOnDevices("linalg", (it, device) => {
  // Two whole blocks and part of a third.
  const size = device === "wasm" ? 139 : 71;

  it("factors and solves systems of several blocks", () => {
    // A complex product is four shaders, which the software adapter is slow to compile.
    const parts = [1, 2].map((seed) => noise([2, size, size], seed));
    assertHolds((x) => {
      const a = gram(x).add(np.eye(size).mul(size)), l = linalg.cholesky(a), shuffled = a.get(":", "::-1");
      return [[gram(l), a], [matmul(shuffled, linalg.solve(shuffled, x)), x]];
    }, device === "wasm" ? lax.complex(...parts) : parts[0]);
  });

  it("gives NaN for only the matrices that are not positive definite", () => {
    const diagonal = np.ones([2, size]).at(1, size - 9).set(-1);
    const factors = linalg.cholesky(np.eye(size).mul(diagonal.get(":", null)));
    assertClose(factors, np.stack([np.eye(size), np.tril(np.full([size, size], NaN))]));
  });

  for (const [m, n] of [[size, size - 30], [size - 30, size]]) {
    it(`finds the LU factors of ${m}-by-${n} matrices`, () => {
      assertHolds((a) => {
        const [p, l, u] = scipy.linalg.lu(a);
        return [[matmul(p, matmul(l, u)), a], [np.clip(l, -1, 1), l]];
      }, awkward(m, n));
    });
  }

  it("gives orthonormal singular vectors at any rank", () => {
    assertHolds((a) => {
      const [u, s, vh] = linalg.svd(a), product = matmul(u.get("...", `:${size - 20}`).mul(s.get(":", null)), vh);
      return [[product, a], identities(u), identities(vh), [np.flip(np.sort(s), 1), s]];
    }, awkward(size, size - 20));
  });

  it("diagonalizes Hermitian matrices with repeated eigenvalues", () => {
    assertHolds((x) => {
      const a = gram(x), [w, v] = linalg.eigh(a);
      return [[matmul(v.mul(w.get(":", null)), adjoint(v)), a], identities(v), [np.sort(w), w]];
    }, awkward(size - 20, 30));
  });

  it("decomposes complex matrices", () => {
    // A CPU applies this many reflections as matrix products.
    const shape = device === "wasm" ? [size + 2, size] : [5, 3];
    assertHolds((a) => {
      const [q, r] = linalg.qr(a), [u, s, vh] = linalg.svd(a, false), [w, v] = linalg.eigh(gram(a));
      return [[matmul(q, r), a], [matmul(u.mul(s), vh), a], [matmul(v.mul(w), adjoint(v)), gram(a)], identities(u)];
    }, lax.complex(noise(shape), noise(shape, 2)));
  });

  it("makes the largest element of each eigenvector positive, and is exact on a diagonal matrix", () => {
    const [w, v] = linalg.eigh(np.array([[[2, -2], [-2, 5]], [[7, 0], [0, 1e-20]]]));
    assertClose(w, [[1, 6], [1e-20, 7]], { atol: 0 });
    assertClose(v.mul(np.array([Math.sqrt(5), 1]).get(":", null, null)), [[[2, -1], [1, 2]], [[0, 1], [1, 0]]]);
  });

  it("solves a tridiagonal system that takes several steps", () => {
    const bands = noise([3, 20000]),
      x = noise([20000, 1], 2),
      [dl, d, du] = [bands.get(0), bands.get(1).add(4), bands.get(2)];
    const padded = np.pad(x.ravel(), 1),
      b = dl.mul(padded.get(":-2")).add(d.mul(x.ravel())).add(du.mul(padded.get("2:")));
    assertClose(lax.linalg.tridiagonalSolve(dl, d, du, b.get(":", null)), x, { atol: 1e-5 });
  });

  if (device === "wasm") {
    it("finds left and right eigenvectors of general matrices", () => {
      assertHolds((a) => {
        const [w, left, right] = lax.linalg.eig(a), rows = adjoint(left);
        return [[right.mul(w.get(":", null)), matmul(a, right)], [rows.mul(w.get("...", null)), matmul(rows, a)]];
      }, awkward(70, 70));
    });

    it("decomposes matrices that need blocks of reflections and several tasks", () => {
      assertHolds((a) => {
        const [u, s, vh] = linalg.svd(a, false), [q, r] = linalg.qr(a, "complete");
        return [[matmul(u.mul(s), vh), a], identities(u), [matmul(q, r), a], identities(q)];
      }, noise([290, 270]));
    });
  } else {
    it("says how to run eig", () => {
      assertThrows(() => linalg.eigvals(np.eye(2)), TypeError, 'devicePut(x, "wasm")');
    });
  }
});

describe("linalg", () => {
  it("names the parts of its results, also through jit", () => {
    const a = np.eye(2), result = jit((x) => linalg.svd(x))(a);
    assertEquals(Object.keys(result), ["0", "1", "2"]);
    assertStrictEquals(result.Vh, result[2]);
    assertEquals([linalg.slogdet(a).sign.item(), linalg.qr(a).R.ndim, linalg.eigh(a).eigenvalues.ndim], [1, 2, 1]);
  });

  it("solves with a Cholesky factorization that came out of jit", () => {
    const factors = jit((a) => scipy.linalg.choFactor(a, true))(np.array([[4, 1], [1, 3]]));
    assertClose(scipy.linalg.choSolve(factors, np.array([6, 7])), [1, 2]);
  });

  it("factors 16-bit matrices in float32", () => {
    const inverse = linalg.inv(np.array([[2, 1], [1, 1]], np.bfloat16));
    assertEquals([inverse.dtype, inverse.toArray()], ["bfloat16", [[1, -1], [-1, 2]]]);
  });

  it("explains what is wrong with its arguments", () => {
    const a = np.eye(3);
    assertThrows(() => linalg.det(np.ones([2, 3])), TypeError, "det: expected a square matrix");
    assertThrows(() => linalg.solve(np.ones([4, 3, 3]), np.ones([4, 3])), TypeError, "a last axis of size 1");
    assertThrows(() => linalg.qr(a, "economic"), RangeError, '"reduced"');
    assertThrows(() => linalg.svd(a, { full: false }), TypeError, "fullMatrices");
    assertThrows(() => linalg.solve(a, a, { assumeA: "pos" }), TypeError, "takes no options");
    assertThrows(() => linalg.pinv(a, { rtol: 0.1, rcond: 0.1 }), TypeError, "only one");
    assertThrows(() => lax.linalg.lu(a.astype(np.int32)), TypeError, "astype");
    assertThrows(() => lax.linalg.triangularSolve(a, np.ones([2, 2])), TypeError, "sizes 3 and 2 differ");
    assertThrows(() => scipy.linalg.eigh(a, a), RangeError, "not supported");
    assertThrows(() => scipy.linalg.choSolve(a, a), TypeError, "choFactor");
  });
});

describe("scipy.linalg.dft", () => {
  it("is not scaled unless asked", () => {
    const corners = [undefined, null, "sqrtn", "n"].map((scale) => scipy.linalg.dft(4, scale).real.item(0));
    assertEquals(corners, [1, 1, 0.5, 0.25]);
  });
});
