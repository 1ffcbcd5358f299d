/** Where `scipy.stats` follows SciPy and not JAX, and its errors. */
import { assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, hessian, numpy as np, scipy, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

const { stats } = scipy;

describe("scipy.stats", () => {
  it("checks the total of each row of multinomial counts", () => {
    const counts = np.array([[1, 1], [2, 0], [2, 1]]);
    assertClose(stats.multinomial.pmf(counts, 2, np.array([0.5, 0.5])), [0.5, 0.25, 0]);
  });

  it("keeps the precision of densities with large shapes and counts", () => {
    const fromSciPy = [
      [stats.f.pdf(1, 1e5, 1e5), 63.078155],
      [stats.f.pdf(1, 6e6, 4), 0.54134095],
      [stats.chi2.pdf(1e5, 1e5), 8.9206057e-4],
      [stats.beta.pdf(0.5, 1e5, 1e5), 356.82438],
      [stats.poisson.pmf(1e5, 1e5), 1.2615652e-3],
      [stats.binom.pmf(5e4, 1e5, 0.5), 2.5231262e-3],
      [stats.nbinom.pmf(1e5, 1e5, 0.5), 8.9206094e-4],
      [stats.nbinom.pmf(3, 2 ** 20, 1 - 2 ** -18), 0.19536588],
      [stats.betabinom.pmf(5e4, 1e5, 1, 1), 1 / 100001],
    ];
    for (const [actual, expected] of fromSciPy) assertClose(actual, expected, { rtol: 2e-5, atol: 0 });
    assertClose(grad((p) => stats.binom.logpmf(50, 100, p))(0.4), 50 / 0.4 - 50 / 0.6);
  });

  it("keeps the precision of vectors of large counts and shapes", () => {
    const close = { rtol: 2e-6, atol: 0 };
    const counts = np.array([[20100, 29950, 49950], [3, 0, 99997]]);
    const chances = np.array([[0.2, 0.3, 0.5], [2 ** -15, 0, 1 - 2 ** -15]]);
    assertClose(stats.multinomial.logpmf(counts, 1e5, chances), [-11.914973, -1.496349], close);
    const points = np.array([[0.2, 0.3, 0.5], [2 ** -17, 0.5, 0.5 - 2 ** -17]]);
    const shapes = np.array([[2e5, 3e5, 5e5], [0.5, 1e5, 1e5]]);
    assertClose(vmap((x, alpha) => stats.dirichlet.logpdf(x, alpha))(points, shapes), [13.730912, 15.77379], close);

    const point = np.array([0.25, 0.75]);
    const inShapes = grad((alpha) => stats.dirichlet.logpdf(point, alpha))(np.array([250500, 749500]));
    assertClose(inShapes, [-0.0019965067, 0.0006670561], close);
    assertClose(grad((p) => stats.multinomial.logpmf(np.array([30, 70]), 100, p))(point), [120, 70 / 0.75], close);
  });

  it("keeps the precision of few beta-binomial successes under a narrow prior", () => {
    const [k, n, a, b] = [[3, 5], [10, 1e5], [1e5, 1e3], [2e5, 2e7]].map((x) => np.array(x));
    assertClose(stats.betabinom.logpmf(k, n, a, b), [-1.3466159, -1.7427714], { rtol: 1e-5, atol: 0 });
  });

  it("keeps the precision of far tails", () => {
    assertClose(stats.norm.isf(1e-20), 9.26234);
    assertClose(stats.cauchy.logsf(1e20), Math.log(1e-20 / Math.PI));
  });

  it("has the logarithms of tails that underflow", () => {
    assertClose(stats.gamma.logsf(1e10, 2), Math.log1p(1e10) - 1e10);
    assertClose(grad((x) => stats.chi2.logsf(x, 2))(1e10), -0.5);
    assertClose(stats.beta.logcdf(1e-20, 50, 1), 50 * Math.log(1e-20));
    assertClose(stats.f.logsf(1e30, 2, 8), -4 * Math.log(1e30 / 4));
    assertClose(stats.t.logcdf(-1e30, 2), -Math.log(2e60));
    assertClose(stats.t.isf(1e-30, 2), Math.sqrt(0.5e30));
  });

  it("gives the ends of the support, and NaN for what is no probability or no shape", () => {
    const q = np.array([0, 1, -0.1, 1.1]);
    assertClose(stats.t.ppf(q, 3), [-Infinity, Infinity, NaN, NaN]);
    assertClose(stats.beta.isf(q, 2, 3), [1, 0, NaN, NaN]);
    assertClose(stats.f.cdf(np.array([-1, 0, Infinity, NaN]), 2, 3), [0, 0, 1, NaN]);
    assertClose(stats.t.cdf(np.array([0, 1, 0, 1]), np.array([0, 0, -1, -1])), [NaN, NaN, NaN, NaN]);
    assertClose(stats.gamma.ppf(np.array([0, 0.5]), -1), [NaN, NaN]);
  });

  it("treats t as smooth at its median, and as normal in the limit", () => {
    assertClose(grad((x) => stats.t.cdf(x, 1))(0), 1 / Math.PI);
    assertClose(grad((q) => stats.t.ppf(q, 1))(0.5), Math.PI);
    assertClose(stats.t.ppf(0.975, np.array([1e9, Infinity])), [1.959964, 1.959964]);
  });

  it("has second derivatives of the tails, in the shapes too", () => {
    // With b = 1 the logarithm is a log(x), and with a = 1 that of the other tail is b log(1 - x).
    const curvature = hessian((p) => stats.beta.logcdf(p.get(0), p.get(1), 1))(np.array([0.5, 3]));
    assertClose(curvature, [[-12, 2], [2, 0]], { atol: 2e-3 });
    const mirrored = hessian((p) => stats.beta.logsf(p.get(0), 1, p.get(1)))(np.array([0.5, 3]));
    assertClose(mirrored, [[-12, -2], [-2, 0]], { atol: 2e-3 });
  });

  it("has finite derivatives outside the support and at an infinite bound", () => {
    assertClose(grad((b) => stats.pareto.cdf(-1, b))(2), 0);
    // The density is twice the normal one, and its normalizer falls with the bound at the rate 2 φ(0).
    assertClose(grad((a) => stats.truncnorm.logpdf(1, a, Infinity))(0), Math.sqrt(2 / Math.PI));
  });

  it("names the function and the fault", () => {
    const [two, three] = [np.ones([2]), np.ones([3])];
    assertThrows(() => stats.gamma.pdf(1), TypeError, "scipy.stats.gamma.pdf: the argument a is missing");
    assertThrows(() => stats.norm.cdf(two, three), TypeError, "scipy.stats.norm.cdf: cannot broadcast");
    assertThrows(() => stats.norm.pdf(1, { mean: 0 }), TypeError, "loc, scale");
    assertThrows(() => stats.multivariateNormal.pdf(two, two, np.eye(3)), TypeError, "[..., 2, 2]");
    assertThrows(() => stats.dirichlet.pdf(three, two), TypeError, "one shorter");
    assertThrows(() => stats.mode(two, { nanPolicy: "omit" }), RangeError, "propagate");
    assertThrows(() => stats.gaussianKde(np.arange(5)).pdf(np.ones([2, 2])), TypeError, "points");
  });
});
