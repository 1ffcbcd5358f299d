/** Distributions of counts. */
import type { NDArray } from "../../../core/array.ts";
import * as lax from "../../../lax/mod.ts";
import * as np from "../../../numpy/mod.ts";
import * as special from "../special.ts";
import { complement, type Distribution, expOf, type Formula, forProbability, type Mass, univariate } from "./family.ts";
import { logBetaKernel, logBetaKernelAt, logBinomial, logPoisson, whereLarge } from "./saddle_point.ts";

/** `formula`, moved by a last parameter `loc`. */
function shifted(formula: Formula): Formula {
  return (k, ...parameters) => formula(k.sub(parameters.at(-1)!), ...parameters.slice(0, -1));
}

function masses(logMass: Formula): Record<Mass, Formula> {
  return { logpmf: shifted(logMass), pmf: expOf(shifted(logMass)) };
}

function impossible(where: NDArray, logMass: NDArray): NDArray {
  return np.where(where, -Infinity, logMass);
}

/** `log(k!)`. */
export function logFactorial(k: NDArray): NDArray {
  return lax.lgamma(k.add(1));
}

/** The logarithm of `n` choose `k`. */
function logChoose(n: NDArray, k: NDArray): NDArray {
  return special.betaln(n.sub(k).add(1), k.add(1)).add(np.log1p(n)).neg();
}

/** The logarithm of the probability of one sequence of trials. */
function logSequence(successes: NDArray | number, failures: NDArray, p: NDArray): NDArray {
  return special.xlogy(successes, p).add(special.xlog1py(failures, p.neg()));
}

/** The Bernoulli distribution: 1 with probability `p`, and otherwise 0. */
export const bernoulli: Distribution<["p", "loc"], Mass> & Distribution<["p"], "cdf" | "ppf"> = {
  ...univariate(
    "bernoulli",
    ["p", "loc"],
    masses((k, p) => impossible(k.lt(0).or(k.gt(1)), logSequence(k, complement(k), p))),
  ),
  ...univariate("bernoulli", ["p"], {
    cdf: (k, p) => forProbability(p, np.where(k.lt(0), 0, np.where(k.lt(1), complement(p), np.minimum(k, 1)))),
    ppf: (q, p) => forProbability(p, forProbability(q, q.gt(complement(p)).astype(q.dtype))),
  }),
};

/** The binomial distribution of the successes in `n` trials of probability `p`. */
export const binom: Distribution<["n", "p", "loc"], Mass> = univariate(
  "binom",
  ["n", "p", "loc"],
  masses((k, n, p) => {
    const plain = impossible(k.lt(0).or(k.ge(n.add(1))), logChoose(n, k).add(logSequence(k, n.sub(k), p)));
    return whereLarge([k, n.sub(k)], [p, complement(p)], logBinomial, plain);
  }),
);

/**
 * By Bayes' rule the mass is the likelihood times the prior over the posterior, at any probability. At the posterior's
 * mean, none of the three is large.
 */
const betaBinomialLogMass: Formula = (successes, failures, a, b) => {
  const [after, against] = [successes.add(a), failures.add(b)];
  const odds = lax.stopGradient(np.clip(after.div(against), 1e-30, 1e30));
  const divisor = np.log1p(successes.add(failures)).sub(np.log(odds.add(np.reciprocal(odds)).add(2)));
  const likelihood = logBetaKernelAt(successes.add(1), failures.add(1), odds).sub(divisor);
  return likelihood.add(logBetaKernelAt(a, b, odds).sub(logBetaKernelAt(after, against, odds)));
};

/** The binomial distribution whose probability is itself beta, with the parameters `a` and `b`. */
export const betabinom: Distribution<["n", "a", "b", "loc"], Mass> = univariate(
  "betabinom",
  ["n", "a", "b", "loc"],
  masses((count, n, a, b) => {
    const k = np.floor(count);
    const isOutside = k.lt(0).or(k.gt(n));
    const [successes, failures] = [k, n.sub(k)].map((x) => np.where(isOutside, 0, x));
    const logMass = impossible(isOutside, betaBinomialLogMass(successes, failures, a, b));
    return np.where(n.lt(0).or(a.le(0)).or(b.le(0)), NaN, logMass);
  }),
);

/** The geometric distribution of the trials up to the first success. */
export const geom: Distribution<["p", "loc"], Mass> = univariate(
  "geom",
  ["p", "loc"],
  masses((k, p) => impossible(k.le(0), logSequence(1, k.sub(1), p))),
);

/** The negative binomial distribution of the failures before success number `n`. */
export const nbinom: Distribution<["n", "p", "loc"], Mass> = univariate(
  "nbinom",
  ["n", "p", "loc"],
  masses((k, n, p) => {
    const orders = special.betaln(n, k.add(1)).add(np.log(k.add(n))).neg();
    const large: Formula = (n, k, p, q) => logBetaKernel(n, k, p, q).sub(np.log(k));
    return whereLarge([n, k], [p, complement(p)], large, impossible(k.lt(0), orders.add(logSequence(n, k, p))));
  }),
);

/** `log(mu^k exp(-mu) / k!)`, for a `k` of any size that need not be whole. */
export function logPoissonTerm(k: NDArray, mu: NDArray): NDArray {
  return whereLarge([k], [mu], logPoisson, special.xlogy(k, mu).sub(logFactorial(k)).sub(mu));
}

const poissonLogMass: Formula = (k, mu) => impossible(k.lt(0).or(np.floor(k).ne(k)), logPoissonTerm(k, mu));

/** From this mean on, the asymptotic series for the entropy is within 1e-8. */
const LARGE_MEAN = 40;
/** Below that mean, the counts from here on have a probability under 1e-20. */
const ENTROPY_TERMS = 128;

const poissonEntropy: Formula = (mu) => {
  const isLarge = mu.ge(LARGE_MEAN), large = np.where(isLarge, mu, LARGE_MEAN), inverse = np.reciprocal(large);
  const series = inverse.mul(9 / 80).add(19 / 360).mul(inverse).add(1 / 24).mul(inverse).add(1 / 12).mul(inverse);
  const asymptotic = np.log(large.mul(2 * Math.PI * Math.E)).mul(0.5).sub(series);
  const small = np.expandDims(np.where(isLarge.or(mu.eq(0)), 1, mu), -1);
  const logMass = poissonLogMass(np.arange(ENTROPY_TERMS).astype(mu.dtype), small);
  return np.where(isLarge, asymptotic, np.where(mu.eq(0), 0, np.exp(logMass).mul(logMass).sum(-1).neg()));
};

/** The Poisson distribution with the mean `mu`. Its `entropy` takes `mu` first. */
export const poisson: Distribution<["mu", "loc"], Mass | "cdf"> & Distribution<["loc"], "entropy"> = {
  ...univariate("poisson", ["mu", "loc"], {
    ...masses(poissonLogMass),
    cdf: shifted((k, mu) => np.where(k.lt(0), 0, special.gammaincc(np.maximum(np.floor(k), 0).add(1), mu))),
  }),
  ...univariate("poisson", ["loc"], { entropy: poissonEntropy }),
};
