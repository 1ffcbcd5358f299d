/** Continuous distributions on a half line, an interval or a circle. */
import type { NDArray } from "../../../core/array.ts";
import * as lax from "../../../lax/mod.ts";
import * as np from "../../../numpy/mod.ts";
import { log1mexp } from "../../nn/activations.ts";
import * as special from "../special.ts";
import {
  complement,
  type Density,
  type Distribution,
  expOf,
  type Formula,
  forProbability,
  locationScale,
  type Quantiles,
  type Tails,
  univariate,
} from "./family.ts";
import { logBetaKernel, logBetaKernelAt, logPoisson, TINY, whereLarge } from "./saddle_point.ts";
import { logRatio, probabilityOf, tailsOfBeta } from "./tails.ts";
import { normalLogDensity } from "./unbounded.ts";

/** `f(z)`, or `value` where `isOutside`. There `f` gets a point of the support, so that no derivative is NaN. */
function supported(z: NDArray, isOutside: NDArray, inside: number, value: number, f: (z: NDArray) => NDArray): NDArray {
  return np.where(isOutside, value, f(np.where(isOutside, inside, z)));
}

/** A formula for the points from `start` on, which gives `value` before them. */
function from(start: number, value: number, formula: Formula): Formula {
  return (z, ...parameters) => supported(z, z.lt(start), start + 1, value, (z) => formula(z, ...parameters));
}

/** A formula for the points from 0 to 1, which gives `before` and `after` beyond them. */
function onUnitInterval(before: number, after: number, formula: Formula): Formula {
  const upToOne: Formula = (z, ...parameters) => supported(z, z.gt(1), 0.5, after, (z) => formula(z, ...parameters));
  return (z, ...parameters) => supported(z, z.lt(0), 0.5, before, (z) => upToOne(z, ...parameters));
}

/** The tails of a distribution from `start` on, whose survival function is `exp(-hazard)`. */
function tailsOfHazard(start: number, hazard: Formula): Record<Tails, Formula> {
  const logsf = from(start, 0, (...args) => hazard(...args).neg());
  return {
    cdf: from(start, 0, (...args) => np.expm1(hazard(...args).neg()).neg()),
    logcdf: from(start, -Infinity, (...args) => log1mexp(hazard(...args))),
    sf: expOf(logsf),
    logsf,
  };
}

/** The uniform distribution from `loc` to `loc + scale`. */
export const uniform: Distribution<["loc", "scale"], Density | "cdf" | "ppf"> = locationScale("uniform", [], {
  logpdf: onUnitInterval(-Infinity, -Infinity, (z) => np.zerosLike(z)),
  cdf: onUnitInterval(0, 1, (z) => z),
  ppf: (q) => forProbability(q, q),
}, { endsAtOne: true });

/** The exponential distribution, whose mean is `loc + scale`. */
export const expon: Distribution<["loc", "scale"], Density | Tails | "ppf"> = locationScale("expon", [], {
  logpdf: from(0, -Infinity, (z) => z.neg()),
  ...tailsOfHazard(0, (z) => z),
  ppf: (q) => forProbability(q, np.log1p(q.neg()).neg()),
});

/** The Pareto distribution, with the standard density `b / x^(b + 1)` from 1 on. */
export const pareto: Distribution<["b", "loc", "scale"], Density | Tails | "ppf"> = locationScale("pareto", ["b"], {
  logpdf: from(1, -Infinity, (z, b) => np.log(b).sub(np.log(z).mul(b.add(1)))),
  ...tailsOfHazard(1, (z, b) => np.log(z).mul(b)),
  ppf: (q, b) => forProbability(q, np.exp(np.log1p(q.neg()).div(b).neg())),
}, { endsAtOne: true });

/** The logarithm of the standard gamma density at `z`, for the shape `a`. */
export const gammaLogDensity: Formula = from(0, -Infinity, (z, a) => {
  const plain = special.xlogy(a.sub(1), z).sub(z).sub(lax.lgamma(a));
  return whereLarge([a], [z], (a, z) => logPoisson(a, z).add(np.log(a.div(z))), plain);
});

/** The tails of a gamma variable that has `unit` times the shape `a` as its parameter, and `unit` as its scale. */
function tailsOfGamma(unit: number): Record<Tails | Quantiles, Formula> {
  return tailsOfBeta({
    end: Infinity,
    shapes: (mean) => [mean.div(unit), np.fullLike(mean, Infinity)],
    toW: logRatio,
    fromW: (w, mean) => np.exp(w).mul(mean),
  });
}

/** The gamma distribution with the shape `a`. */
export const gamma: Distribution<["a", "loc", "scale"], Density | Tails | Quantiles> = locationScale("gamma", ["a"], {
  logpdf: gammaLogDensity,
  ...tailsOfGamma(1),
});

/** The chi-square distribution with `df` degrees of freedom. */
export const chi2: Distribution<["df", "loc", "scale"], Density | Tails | Quantiles> = locationScale("chi2", ["df"], {
  logpdf: (z, df) => gammaLogDensity(z.mul(0.5), df.mul(0.5)).sub(Math.LN2),
  ...tailsOfGamma(2),
});

const fLogDensity = from(0, -Infinity, (z, dfn, dfd) => {
  const [a, b] = [dfn.mul(0.5), dfd.mul(0.5)];
  const ratio = dfn.div(dfd);
  const powers = special.xlogy(a.sub(1), z).sub(np.log1p(z.mul(ratio)).mul(a.add(b)));
  const plain = powers.add(np.log(ratio).mul(a)).sub(special.betaln(a, b));
  // The terms of that cancel for large shapes, but it holds at 0, where the inverse of the odds overflows.
  const odds = z.mul(ratio);
  const isInside = np.isfinite(odds).and(odds.gt(TINY));
  const [point, safeOdds] = [z, odds].map((x) => np.where(isInside, x, 1));
  return np.where(isInside, logBetaKernelAt(a, b, safeOdds).sub(np.log(point)), plain);
});

/** The F distribution, with `dfn` degrees of freedom in the numerator and `dfd` in the denominator. */
export const f: Distribution<["dfn", "dfd", "loc", "scale"], Density | Tails | Quantiles> = locationScale(
  "f",
  ["dfn", "dfd"],
  {
    logpdf: (z, dfn, dfd) =>
      np.where(dfn.le(0).or(dfd.le(0)), NaN, np.where(z.eq(Infinity), -Infinity, fLogDensity(z, dfn, dfd))),
    ...tailsOfBeta({
      end: Infinity,
      shapes: (dfn, dfd) => [dfn.mul(0.5), dfd.mul(0.5)],
      toW: (z) => np.log(z),
      fromW: (w) => np.exp(w),
    }),
  },
  { negativeScale: "invalid" },
);

const betaLogDensity = onUnitInterval(-Infinity, -Infinity, (z, a, b) => {
  const plain = special.xlogy(a.sub(1), z).add(special.xlog1py(b.sub(1), z.neg())).sub(special.betaln(a, b));
  return whereLarge([a, b], [z, complement(z)], (a, b, p, q) => logBetaKernel(a, b, p, q).sub(np.log(p.mul(q))), plain);
});

/** The beta distribution, with a standard density proportional to `x^(a - 1) (1 - x)^(b - 1)`. */
export const beta: Distribution<["a", "b", "loc", "scale"], Density | Tails | Quantiles> = locationScale("beta", [
  "a",
  "b",
], {
  logpdf: (z, a, b) => np.where(a.le(0).or(b.le(0)), NaN, betaLogDensity(z, a, b)),
  ...tailsOfBeta({
    end: 1,
    shapes: (a, b) => [a, b],
    toW: (z, a, b) => logRatio(z.div(complement(z)), a.div(b)),
    fromW: (w, a, b) => probabilityOf(w.add(logRatio(a, b))),
  }),
}, { endsAtOne: true });

/** The logarithm of the standard normal probability from `a` to `b`. */
function logMassBetween(a: NDArray, b: NDArray): NDArray {
  // Only the left tail keeps its precision, so an interval that lies mostly on the right is mirrored.
  const isRight = a.gt(b.neg()), low = np.where(isRight, b.neg(), a), high = np.where(isRight, a.neg(), b);
  // An infinite bound is kept out of the derivative, where it would make NaN.
  const upToHigh = supported(high, high.eq(Infinity), 0, 0, (x) => special.logNdtr(x));
  const isOpen = low.eq(-Infinity), gap = upToHigh.sub(special.logNdtr(np.where(isOpen, 0, low)));
  return upToHigh.add(supported(gap, isOpen, 1, 0, log1mexp));
}

const truncatedLogCdf: Formula = (z, a, b) => {
  const total = logMassBetween(a, b), isAfter = z.ge(b), isBefore = z.le(a);
  const inner = np.where(np.isfinite(a), np.minimum(a.add(1), a.add(b).mul(0.5)), np.minimum(b.sub(1), 0));
  const x = np.where(isAfter.or(isBefore), lax.stopGradient(inner), z);
  const below = logMassBetween(a, x).sub(total), above = logMassBetween(x, b).sub(total);
  // Near 1 the probability is known better from its complement.
  const isHigh = below.gt(-Math.LN2), inside = np.where(isHigh, log1mexp(np.where(isHigh, above.neg(), 1)), below);
  return np.where(a.ge(b), NaN, np.where(isAfter, 0, np.where(isBefore, -Infinity, inside)));
};

const truncatedLogSf: Formula = (z, a, b) => truncatedLogCdf(z.neg(), b.neg(), a.neg());

/** The normal distribution restricted to lie from `a` to `b`, which count in standard deviations from `loc`. */
export const truncnorm: Distribution<["a", "b", "loc", "scale"], Density | Tails> = locationScale(
  "truncnorm",
  ["a", "b"],
  {
    logpdf: (z, a, b) =>
      np.where(a.ge(b), NaN, np.where(z.lt(a).or(z.gt(b)), -Infinity, normalLogDensity(z).sub(logMassBetween(a, b)))),
    cdf: expOf(truncatedLogCdf),
    logcdf: truncatedLogCdf,
    sf: expOf(truncatedLogSf),
    logsf: truncatedLogSf,
  },
);

const vonMisesLogDensity: Formula = (x, kappa) =>
  np.where(kappa.gt(0), np.cos(x).sub(1).mul(kappa).sub(np.log(lax.besselI0e(kappa).mul(2 * Math.PI))), NaN);

/** The von Mises distribution of angles around 0, with the concentration `kappa`. */
export const vonmises: Distribution<["kappa"], Density> = univariate("vonmises", ["kappa"], {
  logpdf: vonMisesLogDensity,
  pdf: expOf(vonMisesLogDensity),
});

const wrappedCauchyLogDensity: Formula = (x, c) => {
  const square = c.mul(c), spread = square.add(1).sub(np.cos(x).mul(c).mul(2));
  const inside = np.log(complement(square).div(spread.mul(2 * Math.PI)));
  return np.where(c.gt(0).and(c.lt(1)), np.where(x.ge(0).and(x.le(2 * Math.PI)), inside, -Infinity), NaN);
};

/** The wrapped Cauchy distribution of angles from 0 to 2π, with a concentration `c` between 0 and 1. */
export const wrapcauchy: Distribution<["c"], Density> = univariate("wrapcauchy", ["c"], {
  logpdf: wrappedCauchyLogDensity,
  pdf: expOf(wrappedCauchyLogDensity),
});
