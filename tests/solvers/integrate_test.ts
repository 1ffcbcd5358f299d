/** What the recorded cases leave out: published stiff problems, failures, long solves and awkward derivatives. */
import { assert, assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import {
  customVjp,
  grad,
  hessian,
  jacfwd,
  jit,
  lax,
  numpy as np,
  ode,
  pureCallback,
  scipy,
  valueAndGrad,
  vmap,
} from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { countCompiles, plannedBytes, pointsVisited, withSettings } from "../support/compiles.ts";

const { solveIvp, SolverError } = scipy.integrate;
const f64 = (values) => np.array(values, "float64");
const last = ({ y }) => y.get("...", -1);
const spring = (_, [x, v], k = 1) => [v, x.mul(k).neg()];

// The reference values are those of Mazzia and Magherini's Test Set for Initial Value Problem Solvers, University of
// Bari.
describe("Radau", () => {
  function robertson(_, [a, b, c], k = 0.04) {
    const [slow, fast] = [a.mul(k).sub(b.mul(c).mul(1e4)), b.mul(b).mul(3e7)];
    return [slow.neg(), slow.sub(fast), fast];
  }
  const vanDerPol = (_, [x, v]) => [v, np.subtract(1, x.mul(x)).mul(v).mul(1000).sub(x)];
  const CYCLED = [1.706167732170469, -0.8928097010248125e-3];

  it("matches the published values of Robertson's problem", () => {
    const solved = solveIvp(robertson, [0, 1e11], f64([1, 0, 0]), { method: "Radau", rtol: 1e-9, atol: 1e-22 });
    assertClose(last(solved), [0.2083340149701255e-7, 0.8333360770334713e-13, 0.999999979166505], {
      rtol: 1e-8,
      atol: 0,
    });
  });

  it("matches the published values of van der Pol's problem", () => {
    const solved = solveIvp(vanDerPol, [0, 2000], f64([2, 0]), { method: "Radau", rtol: 1e-9, atol: 1e-12 });
    assertClose(last(solved), CYCLED, { rtol: 1e-8, atol: 0 });
  });

  it("solves both in float32 with the defaults, in few steps", () => {
    const cycled = solveIvp(vanDerPol, [0, 2000], [2, 0], { method: "Radau" });
    assertClose(last(cycled), CYCLED, { rtol: 5e-3 });
    const reacted = solveIvp(robertson, [0, 40], [1, 0, 0], { method: "Radau" });
    assertClose(last(reacted), [0.7158271, 9.185535e-6, 0.2841637], { rtol: 1e-3, atol: 0 });
    assert(cycled.t.size < 300 && reacted.t.size < 40, `${cycled.t.size} and ${reacted.t.size} steps`);
  });

  it("has the gradient of a stiff problem", () => {
    const options = { method: "Radau", rtol: 1e-9, atol: 1e-12, tEval: [1e4] };
    const left = (k) => solveIvp(robertson, [0, 1e4], f64([1, 0, 0]), { ...options, args: [k] }).y.get(0, 0);
    const difference = left(f64(0.04 + 1e-5)).sub(left(f64(0.04 - 1e-5))).div(2e-5);
    assertClose(grad(left)(f64(0.04)), difference);
  });
});

describe("solveIvp", () => {
  it("throws for what it cannot solve, and says where", () => {
    const fails = (words, ...args) => assertThrows(() => solveIvp(...args), SolverError, words);
    const square = (_, y) => y.mul(y);
    fails("at t = 0.9999", square, [0, 2], [1]);
    fails("blow up", square, [0, 2], f64([1]), { method: "Radau" });
    fails("not finite", square, [0, 2], [NaN]);
    fails("raise maxSteps", square, [0, 0.9], [1], { maxSteps: 2 });
    for (const tEval of [[0.2, 0.1], [0.1, 0.6]]) fails("tEval must", square, [0, 0.5], [1], { tEval });
    fails("maxStep and firstStep", square, [0, 0.5], [1], { maxStep: 0 });
    assertThrows(() => solveIvp((_, y) => y.sum(), [0, 1], [1, 2]), TypeError, "y0 is float32[2]");
    assertThrows(() => solveIvp(square, [0, 1, 2], [1]), TypeError, "tEval");
  });

  it("gives NaN, also for gradients, only in the lanes that fail", () => {
    const solve = (y0) => solveIvp((_, y) => y.mul(y), [0, 1], y0, { rtol: 1e-5 });
    const starts = np.array([0.5, 2, -1]);
    assertEquals(vmap(solve)(starts).status.toArray(), [0, -1, 0]);
    assertClose(last(vmap(solve)(starts)), [1, NaN, -0.5], { rtol: 1e-4 });
    assertClose(vmap(grad((y0) => last(solve(y0))))(starts), [4, NaN, 0.25], { rtol: 1e-3 });
    assertClose(grad((y0) => last(vmap(solve)(y0)).sum())(starts), [4, NaN, 0.25], { rtol: 1e-3 });
  });

  it("returns as many steps and events as there are, and under a transform says when they do not fit", () => {
    const solve = (options) => (end) => solveIvp(spring, [0, end], [1, 0], { maxStep: 0.2, ...options });
    const events = (_, [x]) => x;
    const { t, tEvents, yEvents, sol } = solve({ events, denseOutput: true })(100 * Math.PI);
    assert(t.size > 1500);
    assertClose(tEvents[0], np.arange(100).add(0.5).mul(Math.PI));
    assertEquals(yEvents[0].shape, [100, 2]);
    assertClose(sol([[300], [400]])[0], [[Math.cos(300)], [NaN]], { atol: 1e-3 });

    const few = jit(solve({ events, maxEvents: 3 }));
    assertClose(few(np.array(5)).tEvents[0], [Math.PI / 2, 1.5 * Math.PI, NaN]);
    assertClose(few(np.array(5)).t, [0, 5]);
    assert(few(np.array(50)).message.includes("raise maxEvents"));
    assertClose(jit(solve({ denseOutput: true }))(np.array(2)).sol(1), [Math.cos(1), -Math.sin(1)]);
  });

  it("stops at the first terminal event, also backwards and after a count", () => {
    const second = Object.assign((_, [x]) => x, { terminal: 2 });
    const later = Object.assign((t) => t.add(4.72), { terminal: true });
    const solve = () => solveIvp(spring, [0, -9], [1, 0], { events: [later, second], tEval: [-1, -4.715], rtol: 1e-5 });
    const { t, tEvents, status } = solve();
    assertEquals([t.toArray(), tEvents[0].size, status.item()], [[-1], 0, 1]);
    assertClose(tEvents[1], [-Math.PI / 2, -1.5 * Math.PI]);
    assertClose(jit(solve)().y[0], [Math.cos(1), NaN], { rtol: 1e-4 });
  });

  it("gives outputs that crowd into one step, and those long after", () => {
    const tEval = f64([0, 0, 1e-9, 2e-9, 3, 3.001, 3.002, 9]);
    const { y } = solveIvp(spring, [0, 10], f64([1, 0]), { tEval, rtol: 1e-9, atol: 1e-9 });
    assertClose(y[0], np.cos(tEval), { atol: 1e-7 });
  });

  it("takes trees and complex states, and compiles once for all values of args", () => {
    const turn = (speed) =>
      solveIvp((_, { z }, w) => ({ z: z.mul(lax.complex(0, 1)).mul(w) }), [0, 1], { z: np.ones([2, 1]) }, {
        args: [speed],
        tEval: [1],
      }).y.z;
    assertClose(turn(0.5).imag, [[[Math.sin(0.5)]], [[Math.sin(0.5)]]], { rtol: 1e-3 });
    assertEquals(countCompiles(() => turn(0.7)), 0);
  });

  it("shows debugNans no NaN of its own", () => {
    const solve = () => solveIvp(spring, [0, 2], [1, 0], { events: (_, [x]) => x });
    assertClose(withSettings({ debugNans: true }, solve).tEvents[0], [Math.PI / 2], { rtol: 1e-3 });
  });

  it("does not let rounding of the time add up in float32", () => {
    assertClose(
      last(solveIvp((t) => np.cos(t), [1000, 1010], 0, { maxStep: 0.001 })),
      Math.sin(1010) - Math.sin(1000),
      {
        atol: 1e-4,
      },
    );
  });
});

describe("a derivative of solveIvp", () => {
  const position = (end, options) => (k) => last(solveIvp(spring, [0, end], f64([1, 0]), { args: [k], ...options }))[0];

  it("takes bounded memory over 100,000 steps, and equals that of forward mode", () => {
    const long = position(1000, { maxStep: 0.01 });
    const slope = jit(grad(long));
    assert(plannedBytes(() => slope(f64(1))) < 2 ** 16);
    assertClose(slope(f64(1)), -500 * Math.sin(1000), { rtol: 1e-8 });
    assertClose(slope(f64(1)), jacfwd(long)(f64(1)), { rtol: 1e-11 });
  });

  it("equals that of forward mode whether all, the last or none of the steps are kept", () => {
    const loss = (size) => (k, steps) => {
      const options = { tEval: [0.1, 0.5, 1], firstStep: steps.pow(-1), maxStep: steps.pow(-1) };
      return solveIvp((t, y) => np.sin(y.mul(k).add(t)), [0, 1], np.ones([size], "float64"), options).y.mean();
    };
    for (const size of [1, 2000]) {
      const [backward, forward] = [grad, jacfwd].map((transform) => jit(transform(loss(size))));
      for (const steps of size === 1 ? [3, 254, 255, 256, 257, 512, 700] : [40]) {
        assertClose(backward(f64(2), f64(steps)), forward(f64(2), f64(steps)), { rtol: 1e-11, atol: 0 });
      }
    }
    const slopes = (transform) => vmap((steps) => transform(loss(1))(f64(2), steps))(f64([3, 300]));
    assertClose(slopes(grad), slopes(jacfwd), { rtol: 1e-11, atol: 0 });
  });

  it("does no more in each step for more outputs", () => {
    const total = (count) => (k) =>
      solveIvp((_, y) => y.mul(k), [0, 1], 1, { tEval: np.linspace(0, 1, count) }).y.sum();
    const work = (count) => pointsVisited(() => jit(grad((ks) => vmap(total(count))(ks).sum()))(np.ones([3])));
    assertEquals(work(2000), work(100));
  });

  it("is right for a solution at rest, whose own steps would be far too long", () => {
    for (const method of ["RK45", "Radau"]) {
      const driven = (a) => last(solveIvp((t, y) => np.sin(t).mul(a).sub(y), [0, 30], 0, { method }));
      assertClose(grad(driven)(0), (Math.sin(30) - Math.cos(30)) / 2, { rtol: 5e-3 });
    }
  });

  // Its backward rule has no derivative and no transpose.
  const doubledOnHost = (x) =>
    pureCallback((held) => held.dataSync().map((value) => 2 * value), x, x, { vmapMethod: "expand_dims" });
  const doubled = customVjp((x) => x.mul(2), (x) => [x.mul(2), null], (_, g) => [doubledOnHost(g)]);

  it("goes through a customVjp, also at rest", () => {
    for (const method of ["RK45", "Radau"]) {
      const rate = (t, [u, v], a) => [doubled(np.sin(t).mul(a).sub(u)).div(2), doubled(u).sub(v.mul(2))];
      const driven = (a) => last(solveIvp(rate, [0, 30], f64([0, 0]), { method, args: [a], rtol: 1e-6 })).get(1);
      assertClose(grad(driven)(f64(0)), (Math.sin(30) - 3 * Math.cos(30)) / 5, { rtol: 1e-5 });
    }
  });

  it("follows the rule of a customVjp, in the rate and in an event", () => {
    const tripledBack = customVjp((x) => x, (x) => [x, null], (_, g) => [g.mul(3)]);
    const events = Object.assign((_, y) => doubled(y).sub(1), { terminal: true });
    const halfLife = (k) =>
      solveIvp((_, y) => y.mul(tripledBack(k)).neg(), [0, 9], f64(1), { events, rtol: 1e-7 }).tEvents[0].get(0);
    assertClose(grad(halfLife)(f64(2)), -3 * Math.LN2 / 4, { rtol: 1e-5 });
  });

  it("leaves the value as it is", () => {
    const rough = position(20, {});
    assertClose(valueAndGrad(rough)(f64(2))[0], rough(f64(2)), { rtol: 1e-12, atol: 0 });
  });

  it("is untouched by a NaN in a step that was rejected", () => {
    const drained = (k) =>
      last(solveIvp((_, y) => np.sqrt(y).mul(k).neg(), [0, 1.9], 1, { firstStep: 1.9, rtol: 1e-5 }));
    assertClose(grad(drained)(1), -1.9 * 0.05, { rtol: 1e-2 });
  });

  it("exists in the end time, also of an empty span", () => {
    const decayed = (end) => last(solveIvp((_, y) => y.neg(), [0, end], 1, { rtol: 1e-5 }));
    assertClose(vmap(grad(decayed))(np.array([0, 1, -1])), [-1, -1 / Math.E, -Math.E], { rtol: 1e-3 });
  });

  it("has a derivative itself", () => {
    const decayed = (k) => last(solveIvp((_, y) => y.mul(k), [0, 2], f64(1), { rtol: 1e-8, atol: 1e-10 }));
    assertClose(hessian(decayed)(f64(-1)), 4 * Math.exp(-2));
    assertClose(grad(grad(decayed))(f64(-1)), 4 * Math.exp(-2));
  });
});

describe("odeint", () => {
  const decay = (y0, t, k) => ode.odeint((y) => y.mul(k).neg(), y0, t);
  const exact = (y0, t, k) => np.exp(t.sub(t[0]).mul(k).neg()).mul(y0);

  it("runs backwards, and has forward mode, which JAX's does not", () => {
    const args = [f64(2), f64([3, 2, 0.5]), f64(0.7)];
    assertClose(decay(...args), exact(...args));
    const [found, expected] = [decay, exact].map((f) => jacfwd(f, { argnums: [0, 1, 2] })(...args));
    found.forEach((block, i) => assertClose(block, expected[i]));
  });

  it("has the gradient over intervals of very different lengths", () => {
    const args = [f64(2), f64([0, 1e-7, 2, 2, 2.001, 5]), f64(0.7)];
    const [found, expected] = [decay, exact].map((f) => grad((...all) => f(...all).sum(), { argnums: [0, 1, 2] }));
    found(...args).forEach((block, i) => assertClose(block, expected(...args)[i], { rtol: 1e-6 }));
  });

  it("has second derivatives, and gives NaN for times out of order", () => {
    const end = (k) => decay(np.array(1), np.array([0, 2]), k)[1];
    for (const second of [hessian(end), grad(grad(end))]) assertClose(second(1), 4 * Math.exp(-2), { rtol: 1e-4 });
    assertClose(decay(np.array(1), np.array([0, 2, 1]), 0), [1, 1, NaN]);
  });
});

describe("the Krylov solvers", () => {
  it("solve for a side of any size, 0 included, and pass NaN on", () => {
    const { cg, bicgstab, gmres } = scipy.sparse.linalg;
    const matrix = np.array([[2, 1], [1, 3]]);
    for (const solve of [cg, bicgstab, gmres]) {
      for (const unit of [1e-30, 1e30, 0, NaN]) {
        assertClose(solve(matrix, np.array([4, 7]).mul(unit))[0], [unit, 2 * unit], { atol: 0 });
      }
    }
  });
});
