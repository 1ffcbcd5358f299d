// The expected values are JAX's, for the same programs.
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, hessian, jacfwd, jacrev, jit, jvp, lax, numpy as np, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { countCompiles } from "../support/compiles.ts";
import { describeOnDevices } from "../support/devices.ts";

const assertNear = (actual, expected) => assertClose(actual, expected, { rtol: 1e-4, atol: 2e-5 });
const largest = (x) => np.abs(x).max();

/** A solver that reverse mode could not pass through. */
const iterate = (matvec, b) =>
  lax.whileLoop((x) => largest(b.sub(matvec(x))).gt(largest(b).mul(1e-6)), (x) => x.add(b).sub(matvec(x)), b);
const solve = (a, b) => lax.customLinearSolve((x) => a.matmul(x), b, iterate, iterate);
const loss = (a, b) => np.sin(solve(a, b)).sum();
const system = () => [np.array([[1, 0.3], [-0.2, 0.8]]), np.array([1, 2])];

const equilibrium = (w, u) =>
  lax.customRoot(
    (z) => np.tanh(w.matmul(z).add(u)).sub(z),
    np.zeros([2]),
    (f, start) => lax.whileLoop((z) => largest(f(z)).gt(1e-6), (z) => z.add(f(z)), start),
    (g, y) => np.linalg.solve(jacfwd(g)(y), y),
  );
const energy = (w, u) => np.square(equilibrium(w, u)).sum();
const layer = () => [np.array([[0.2, 0.3], [-0.4, 0.1]]), np.array([0.5, -1])];

describeOnDevices("implicit differentiation", (it) => {
  it("gives the gradient of a linear solve", () => {
    const [ofMatrix, ofSide] = jit(grad(loss, [0, 1]))(...system());
    assertNear(ofMatrix, [[-0.165373, -1.819107], [0.304621, 3.350832]]);
    assertNear(ofSide, [0.711106, -1.309871]);
  });

  it("gives the gradient of a root", () => {
    const [ofWeights, ofInput] = jit(grad(energy, [0, 1]))(...layer());
    assertNear(ofWeights, [[0.259216, -0.72107], [-0.132342, 0.36814]]);
    assertNear(ofInput, [0.863847, -0.441034]);
  });
});

describe("customLinearSolve", () => {
  const [a, b] = system();

  it("has forward-mode, second and mapped derivatives", () => {
    assertNear(solve(a, b), [0.232558, 2.558139]);
    assertNear(jvp(loss, [a, b], [a.T, b.mul(b)])[1], -1.557877);
    const scaled = (s) => loss(a.mul(s), b), s = np.array([1, 1.2]);
    for (const second of [hessian(scaled), jacrev(grad(jit(scaled)))]) {
      assertNear(second(s), [[0.44013, 0], [0, -4.247422]]);
    }
    const stack = np.stack([a, a.T]), expected = [[0.711106, -1.309871], [0.300123, -0.41858]];
    assertNear(vmap(grad(loss, 1), [0, null])(stack, b), expected);
    assertNear(grad((bs) => vmap(loss)(stack, bs).sum())(np.stack([b, b])), expected);
    assertNear(grad((bs) => lax.map((pair) => loss(...pair), [stack, bs]).sum())(np.stack([b, b])), expected);
  });

  it("takes trees, a symmetric matrix and auxiliary data", () => {
    const run = (d) =>
      lax.customLinearSolve(
        ({ p, q }) => ({ p: p.mul(d), q: q.mul(4) }),
        { p: 6, q: b },
        (_, { p, q }) => [{ p: p.div(d), q: q.div(4) }, { twice: d.mul(2) }],
        { symmetric: true, hasAux: true },
      );
    const [{ p, q }, { twice }] = jacrev(run)(2);
    assertClose(np.hstack([p, q, twice]), [-1.5, 0, 0, 0]);
    assertEquals(run(np.array(2))[1].twice.item(), 4);
  });

  it("compiles nothing for a fresh closure", () => {
    grad(loss)(a, b);
    assertEquals(countCompiles(() => grad(loss)(a, b)), 0);
  });

  it("is checked", () => {
    const forwardOnly = (side) => lax.customLinearSolve((x) => a.matmul(x), side, iterate).sum();
    assertThrows(() => grad(forwardOnly)(b), TypeError, "pass transposeSolve");
    assertThrows(() => lax.customLinearSolve(np.sum, b, iterate), TypeError, "is float32[], but b is float32[2]");
    assertThrows(() => lax.customLinearSolve(np.negative, b, (_, x) => [x]), TypeError, "a tree like [*]");
    assertThrows(() => lax.customLinearSolve(np.negative, b, iterate, { hasAux: true }), TypeError, "[solution, aux]");
  });
});

describe("customRoot", () => {
  const [w, u] = layer();

  it("has second and mapped derivatives", () => {
    assertNear(equilibrium(w, u), [0.300072, -0.83472]);
    assertNear(hessian(energy, 1)(w, u), [[1.459412, 0.387839], [0.387839, -0.527527]]);
    const stack = np.stack([u, u.mul(0.5)]), expected = [[0.863847, -0.441034], [0.609269, -0.682218]];
    assertNear(vmap(grad(energy, 1), [null, 0])(w, stack), expected);
    assertNear(grad((us) => vmap(energy, [null, 0])(w, us).sum())(stack), expected);
  });

  it("differentiates neither the guess nor the auxiliary data", () => {
    const cubeRoot = (c, guess) =>
      lax.customRoot((x) => x.pow(3).sub(c), guess, (_, x) => [np.cbrt(c), x], (g, y) => y.div(g(1)), true);
    const [[ofValue, ofGuess], [, ofAux]] = jacrev(cubeRoot, [0, 1])(8, 1);
    assertClose(np.stack([ofValue, ofGuess, ofAux]), [1 / 12, 0, 0]);
    assertClose(grad(grad((c) => cubeRoot(c, 1)[0]))(8), -1 / 144);
  });

  it("can solve for its tangents with customLinearSolve", () => {
    const inverse = (c) =>
      lax.customRoot((x) => c.mul(x).sub(1), c, () => np.divide(1, c), (g, y) => {
        return lax.customLinearSolve(g, y, iterate, iterate);
      });
    assertNear(grad((c) => inverse(c).sum())(np.array([0.5, 1])), [-4, -1]);
  });
});
