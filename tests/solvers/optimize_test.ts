/** What the recorded cases leave out: NIST's problems, hard and hopeless ones, and derivatives of higher order. */
import { assert, assertEquals, assertStringIncludes, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { customVjp, grad, hessian, jacfwd, jit, numpy as np, random, scipy, tree, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { digitsOf, readProblems } from "./nist.ts";

const { curveFit, leastSquares, minimize, root, rootScalar, SolverError } = scipy.optimize;
const f64 = (values) => np.array(values, "float64");
const fails = (solve, words) => assertThrows(solve, SolverError, words);

describe("NIST's nonlinear regression problems", () => {
  const problems = readProblems();

  it("get 6 certified digits from both starts", () => {
    assertEquals(problems.length, 27);
    assertEquals(
      problems.filter((each) => !digitsOf(each, "float64").every((n) => n >= 6)).map(({ name }) => name),
      [],
    );
  });

  it("are within 1% or report failure, where float32 is hardly enough", () => {
    for (const problem of problems.filter(({ name }) => /MGH|Bennett|Lanczos3/.test(name))) {
      const digits = digitsOf(problem, "float32");
      assert(digits.every((n) => n === null || n >= 2) && digits[1] !== null, `${problem.name}: ${digits}`);
    }
  });

  it("get the certified standard errors", () => {
    const { model, x, y, start1 } = problems.find(({ name }) => name === "Misra1a");
    const { perr } = curveFit((x, ...b) => model(x, b), f64(x), f64(y), start1);
    assertClose(perr, [2.7070075241, 7.2668688436e-6], { rtol: 1e-8, atol: 0 });
  });
});

describe("leastSquares", () => {
  it("does not depend on the units", () => {
    const fit = (unit) => leastSquares((p, u) => p.div(u).pow(3).sub(8).mul(u), np.array([unit]), { args: [unit] }).x;
    for (const unit of [1e-25, 1, 1e25]) assertClose(fit(unit).div(unit), [2]);
  });

  it("finds minima at which the Jacobian is singular", () => {
    for (const dtype of ["float32", "float64"]) {
      const i = np.arange(1, 11, { dtype });
      const jennrich = ([a, b]) => i.mul(2).add(2).sub(np.exp(i.mul(a))).sub(np.exp(i.mul(b)));
      assertClose(leastSquares(jennrich, np.array([0.3, 0.4], dtype)).x, [0.257825, 0.257825], { rtol: 1e-3 });
      const powell = ([a, b, c, d]) => [a.add(b.mul(10)), c.sub(d), b.sub(c.mul(2)).pow(2), a.sub(d).pow(2)];
      assertClose(leastSquares(powell, np.array([3, -1, 0, 1], dtype)).x, [0, 0, 0, 0], { atol: 1e-4 });
    }
  });

  it("solves problems that leave some variables open, and curveFit says that it cannot know those", () => {
    assertClose(leastSquares((p) => p.sum().sub(4), [1, 1]).x, [2, 2]);
    const [popt, pcov] = curveFit((x, a, b) => x.mul(a).mul(b), [1, 2, 3], [2.1, 3.9, 6]);
    assertClose(popt.prod(), 27.9 / 14);
    assertClose(pcov, [[Infinity, Infinity], [Infinity, Infinity]]);
  });

  it("does not zigzag along its bounds", () => {
    const t = np.linspace(0, 4, 50, { dtype: "float64" });
    const noise = random.normal(random.key(0), [300, 50], "float64").mul(0.05);
    const residuals = ([a, k, c], y) => np.exp(t.mul(k).neg()).mul(a).add(c).sub(y);
    const fit = (y) =>
      leastSquares(residuals, f64([1, 2, 0.5]), { args: [y], loss: "soft_l1", fScale: 0.02, bounds: [0, 2.02] });
    const { nfev, optimality } = vmap(fit)(np.exp(t.neg()).mul(2).add(noise));
    assert(nfev.max().item() < 50 && optimality.max().item() < 1e-9, `${nfev.max()} evaluations`);
  });

  it("takes trees and a Jacobian, and computes in float64 for float64 data", () => {
    const { x } = leastSquares(({ a, b }) => ({ first: a.sub(f64([0.1, 0.2])), second: b.sub(a.sum()) }), {
      a: np.zeros([2]),
      b: 0,
    });
    assertClose(x.b, 0.3, { rtol: 1e-14, atol: 0 });
    assertClose(leastSquares((p) => p.pow(2).sub(9), 1, { jac: (p) => [[p[0].mul(2)]] }).x, [3]);
  });

  it("fits the parameters of a differential equation, whose solution is noisy", () => {
    const tEval = np.linspace(0, 8, 20);
    const orbit = (k) =>
      scipy.integrate.solveIvp((_, [u, v]) => [u.mul(k[0].sub(v)), v.mul(u.sub(k[1]))], [0, 8], [1, 1], { tEval }).y;
    const fit = jit((data) => leastSquares((k) => orbit(k).sub(data), [1.3, 2.2]).x);
    for (const noise of [0, 0.003, 0.05]) {
      const data = orbit(np.array([1.5, 2])).add(np.sin(np.arange(20).mul(37)).mul(noise));
      assertClose(fit(data), [1.5, 2], { rtol: 0.01 });
    }
  });

  it("throws for what it cannot solve", () => {
    fails(() => leastSquares((p) => p.sub(np.array([1, NaN])), [0, 0]), "NaN in the data");
    fails(() => leastSquares((p) => p.sub(1), [5], { bounds: [0, 2] }), "not within the bounds");
    fails(() => leastSquares((p) => np.exp(p).sub(100), [-3], { maxNfev: 2 }), "raise maxNfev");
    fails(() => leastSquares((p) => p.sub(3), [1], { jac: () => [[-1]] }), "jac is right");
    fails(() => leastSquares((p) => np.exp(p.neg()).add(1), f64([1])), "not in a minimum");
    fails(() => curveFit((x, c) => np.exp(np.square(x.sub(c)).neg()), [0, 1], [1, 0.4], [50]), "not in a minimum");
    assertThrows(() => curveFit((x, a) => x.mul(a), [1, 2], [1, 2, 3]), TypeError, "ydata is float32[3]");
    assertThrows(() => curveFit((x, ...p) => x.mul(p[0]), [1, 2], [1, 2]), TypeError, "pass p0");
    assertThrows(() => leastSquares((p) => p, [1, 2], { bounds: [[0, 0, 0], 5] }), TypeError, "2 variables");
  });
});

describe("root", () => {
  it("finds double roots, roots at 0 and those of badly scaled equations", () => {
    assertClose(root((x) => x.mul(x).sub(x.mul(2)).add(1), 3).x, [1], { atol: 1e-3 });
    assertClose(root((x) => np.exp(x).sub(1), 2).x, [0]);
    const powell = ([a, b]) => [a.mul(b).mul(1e4).sub(1), np.exp(a.neg()).add(np.exp(b.neg())).sub(1.0001)];
    assertClose(root(powell, f64([0, 1])).x, [1.098159e-5, 9.106146], { atol: 0 });
  });

  it("does not take a minimum for a root", () => {
    fails(() => root(([a, b]) => [a.sub(1).mul(1e8), b.mul(b).add(1)], [3, 2]), "not a root");
    fails(() => root((x) => np.exp(x), 0), "root");
    assertThrows(() => root((x) => x.sum(), [1, 2]), TypeError, "1 values for 2 unknowns");
  });
});

describe("rootScalar", () => {
  it("is exact for tiny roots, at an end and at a multiple root", () => {
    assertClose(rootScalar((x) => x.mul(1e10).sub(3), { bracket: [0, 1] }).root, 3e-10, { atol: 0 });
    assertClose(rootScalar((x) => x.sub(2), { bracket: [2, 5] }).root, 2);
    for (const start of [{ bracket: [-1, 2] }, { x0: 2 }]) assertClose(rootScalar((x) => x.pow(3), start).root, 0);
    assertClose(rootScalar(np.cos, { x0: 1, fprime: (x) => np.sin(x).neg() }).root, Math.PI / 2);
  });

  it("throws where there is no root to find", () => {
    fails(() => rootScalar(np.cos, { bracket: [-1, 1] }), "same sign");
    fails(() => rootScalar(np.tan, { bracket: [1, 2] }), "pole");
    fails(() => rootScalar((x) => np.reciprocal(x), { bracket: [-1, 1] }), "pole");
    fails(() => rootScalar(np.log, { bracket: [-1, 2] }), "NaN");
    for (const f of [(x) => x.mul(x).add(1), np.exp]) {
      for (const start of [{ x0: 0.5 }, { x0: 0.5, x1: 30 }]) fails(() => rootScalar(f, start), "rootScalar");
    }
    assertThrows(() => rootScalar(np.cos, { method: "brentq", x0: 1 }), TypeError, "bracket");
  });
});

describe("a solution under transforms", () => {
  const square = (a) => (x) => x.mul(x).sub(a);
  const SOLVERS = {
    root: (a) => root(square(a), np.array(1)),
    rootScalar: (a) => rootScalar(square(a), { bracket: [0, 9] }),
    leastSquares: (a) => leastSquares((x) => np.log(x.mul(x).div(a)), np.array(1)),
  };

  for (const [name, solve] of Object.entries(SOLVERS)) {
    const sqrt = (a) => solve(a).x ?? solve(a).root;

    it(`of ${name} is NaN, with its derivatives, only in the lanes that fail`, () => {
      const squares = np.array([4, -1]);
      const result = jit(vmap(solve))(squares);
      assertClose(result.x ?? result.root, [2, NaN]);
      assertEquals(result.success.toArray(), [true, false]);
      assertEquals(result.message.split("\n").length, 2);
      assertStringIncludes(assertThrows(() => solve(np.array(-1))).message, tree.map((x) => x[1], result).message);
      assertClose(vmap(grad(sqrt))(squares), [0.25, NaN]);
      assertClose(jacfwd(sqrt)(np.array(-1)), NaN);
    });

    it(`of ${name} has second derivatives`, () => {
      assertClose(grad(grad(sqrt))(4), -1 / 32);
    });
  }

  it("of minimize has the derivatives of the true minimum", () => {
    const least = (a) => minimize((x) => np.exp(x).sub(x.mul(a)).sum(), np.zeros([1]), { method: "BFGS" });
    assertClose(grad((a) => least(a).x[0])(2), 0.5, { rtol: 1e-4 });
    assertClose(hessian((a) => least(a).fun)(2), -0.5, { rtol: 1e-4 });
  });

  it("of an ill-conditioned fit has an accurate gradient in float32", () => {
    const powers = np.vander(np.linspace(1, 2, 20), 5);
    const leading = (y) => leastSquares((c) => powers.dot(c).sub(y), np.zeros([5])).x[0];
    const exact = np.linalg.pinv(powers.astype("float64"))[0];
    assertClose(grad(leading)(np.cos(np.linspace(1, 2, 20))), exact, { atol: 0.01 * np.abs(exact).max().item() });
  });
});

describe("a function with a customVjp", () => {
  it("has its Jacobian from reverse mode", () => {
    const cube = customVjp((x) => x.pow(3), (x) => [x.pow(3), x], (x, g) => [g.mul(x.mul(x)).mul(3)]);
    for (const solve of [root, leastSquares]) {
      const cubeRoot = (a) => solve((x) => cube(x).sub(a), f64([1])).x.get(0);
      assertClose(grad(cubeRoot)(f64(8)), 1 / 12, { rtol: 1e-6 });
    }
  });
});
