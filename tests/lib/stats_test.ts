/** Where `scipy.stats` follows SciPy and not JAX, and its errors. */
import { assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, numpy as np, scipy } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";

const { stats } = scipy;

describe("scipy.stats", () => {
  it("checks the total of each row of multinomial counts", () => {
    const counts = np.array([[1, 1], [2, 0], [2, 1]]);
    assertClose(stats.multinomial.pmf(counts, 2, np.array([0.5, 0.5])), [0.5, 0.25, 0]);
  });

  it("keeps the precision of far tails", () => {
    assertClose(stats.norm.isf(1e-20), 9.26234);
    assertClose(stats.cauchy.logsf(1e20), Math.log(1e-20 / Math.PI));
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
