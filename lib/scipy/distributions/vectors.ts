/** Distributions of vectors. */
import type { NDArray } from "../../../core/array.ts";
import { sameShape, sizeOf } from "../../../core/shape.ts";
import * as lax from "../../../lax/mod.ts";
import * as np from "../../../numpy/mod.ts";
import { commonShape } from "../../../numpy/promotion.ts";
import * as special from "../special.ts";
import { gammaLogDensity } from "./bounded.ts";
import { logFactorial, logPoissonTerm } from "./discrete.ts";
import { complement, type Density, type Distribution, expOf, type Formula, type Mass, multivariate } from "./family.ts";
import { factorialExcess, whereLarge } from "./saddle_point.ts";
import { normalLogDensity } from "./unbounded.ts";

/** The vectors along the last axis of `x`, each multiplied by the inverse of the lower triangular `factor`. */
export function whiten(factor: NDArray, x: NDArray): NDArray {
  const n = x.shape.at(-1)!;
  const shape = commonShape("scipy.stats.multivariateNormal", [x.shape, factor.shape.slice(0, -1)]);
  // Vectors that share a factor become the rows of one solve.
  const shared = shape.length - (factor.ndim - 1), batch = shape.slice(shared, -1);
  const rows = np.moveaxis(np.broadcastTo(x, shape).reshape([sizeOf(shape.slice(0, shared)), ...batch, n]), 0, -2);
  const solved = lax.linalg.triangularSolve(np.broadcastTo(factor, [...batch, n, n]), rows, {
    lower: true,
    transposeA: true,
  });
  return np.moveaxis(solved, -2, 0).reshape(shape);
}

/** The logarithm of the determinant of a triangular `factor`. */
export function logVolume(factor: NDArray): NDArray {
  return np.log(np.diagonal(factor, 0, -2, -1)).sum(-1);
}

const jointNormalLogDensity: Formula = (x, mean, cov) => {
  const offset = x.sub(mean), n = mean.shape.at(-1);
  if (n === undefined || cov.ndim === 0) {
    const each = normalLogDensity(offset.div(np.sqrt(cov))).sub(np.log(cov).mul(0.5));
    return n === undefined ? each : each.sum(-1);
  }
  if (!sameShape(cov.shape.slice(-2), [n, n])) {
    throw new TypeError(
      `scipy.stats.multivariateNormal: the mean ${mean.aval} needs a scalar cov or one of shape [..., ${n}, ${n}], ` +
        `but got ${cov.aval}`,
    );
  }
  const factor = np.linalg.cholesky(cov);
  return normalLogDensity(whiten(factor, offset)).sum(-1).sub(logVolume(factor));
};

/** The normal distribution of vectors along the last axis. A scalar `cov` stands for a multiple of the identity. */
export const multivariateNormal: Distribution<["mean", "cov"], Density> = multivariate(
  "multivariateNormal",
  ["mean", "cov"],
  { logpdf: jointNormalLogDensity, pdf: expOf(jointNormalLogDensity) },
);

/** How far from 1 the sum of a vector of probabilities may be. */
const SIMPLEX_TOLERANCE = 1e-6;

/**
 * How far the sum of the probabilities `p` is above 1. What rounding explains counts as 0, since a large count would
 * magnify it, but keeps its derivative.
 */
function surplus(p: NDArray): NDArray {
  const gap = p.sum(-1).sub(1);
  const isRounding = np.abs(gap).le(8 * np.finfo(p.dtype).eps);
  return gap.sub(lax.stopGradient(np.where(isRounding, gap, 0)));
}

/** The density of independent gamma variables, given that their sum is the large `total` of the shapes. */
const largeDirichlet: Formula = (x, alpha, total) => {
  const joint = gammaLogDensity(x.mul(total), alpha).sum(-1);
  return joint.add(np.log(total).mul(alpha.size - 1)).add(factorialExcess(total)).add(surplus(x).mul(total));
};

const dirichletLogDensity: Formula = (given, alpha) => {
  const missing = alpha.shape[0] - given.shape[0];
  if (alpha.ndim !== 1 || missing !== 0 && missing !== 1) {
    throw new TypeError(
      `scipy.stats.dirichlet: got x ${given.aval} and alpha ${alpha.aval}; alpha must be a vector, and the first ` +
        `axis of x as long or one shorter`,
    );
  }
  const whole = missing ? np.concatenate([given, complement(given.sum(0, { keepdims: true }))]) : given;
  const x = np.moveaxis(whole, 0, -1);
  const plain = special.xlogy(alpha.sub(1), x).sub(lax.lgamma(alpha)).sum(-1).add(lax.lgamma(alpha.sum()));
  const logDensity = whereLarge([alpha.sum()], [], (total) => largeDirichlet(x, alpha, total), plain);
  return np.where(x.gt(0).all(-1).and(np.abs(complement(x.sum(-1))).lt(SIMPLEX_TOLERANCE)), logDensity, -Infinity);
};

/** The Dirichlet distribution of probabilities along the first axis, the last of which may be left out. */
export const dirichlet: Distribution<["alpha"], Density> = multivariate("dirichlet", ["alpha"], {
  logpdf: dirichletLogDensity,
  pdf: expOf(dirichletLogDensity),
});

/** The mass of independent Poisson counts, given that their sum is the large `n`. */
const largeMultinomial: Formula = (x, n, p) => {
  const joint = logPoissonTerm(x, p.mul(np.expandDims(n, -1))).sum(-1);
  // This is 0 wherever the mass is not, but its derivatives are not.
  const shortfall = n.sub(x.sum(-1)).mul(np.log(n));
  return joint.add(factorialExcess(n)).add(surplus(np.broadcastArrays(p, x)[0]).mul(n)).add(shortfall);
};

const multinomialLogMass: Formula = (x, n, p) => {
  const plain = special.xlogy(x, p).sub(logFactorial(x)).sum(-1).add(logFactorial(n));
  const logMass = whereLarge([n], [], (n) => largeMultinomial(x, n, p), plain);
  return np.where(x.sum(-1).eq(n), logMass, -Infinity);
};

/** The distribution of the counts of outcomes, along the last axis, in `n` trials with the probabilities `p`. */
export const multinomial: Distribution<["n", "p"], Mass> = multivariate("multinomial", ["n", "p"], {
  logpmf: multinomialLogMass,
  pmf: expOf(multinomialLogMass),
});
