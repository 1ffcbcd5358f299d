/**
 * Log densities for large shapes and counts, where the textbook terms grow as `n log n` and cancel. Stirling's formula
 * cancels them beforehand (Loader, "Fast and accurate computation of binomial probabilities", 2000).
 */
import type { NDArray } from "../../../core/array.ts";
import * as np from "../../../numpy/mod.ts";
import { betaln } from "../special.ts";
import { horner } from "../special/define.ts";
import { STIRLING, STIRLING_START } from "../special/stirling.ts";
import type { Formula } from "./family.ts";

/** The series of `(atanh(v) - v) / v³` in `v²`, which has float64's precision up to `v` = 0.1. */
const ATANH = [3, 5, 7, 9, 11, 13, 15, 17].map((n) => 1 / n);

/** A ratio to less than this, or its derivative, may overflow. One term outweighs the rest there, so nothing cancels. */
export const TINY = 1e-12;

/** `k log(k / mean) + mean - k`. */
function deviance(k: NDArray, mean: NDArray): NDArray {
  const gap = k.sub(mean);
  const v = gap.div(k.add(mean));
  const series = horner(v.mul(v), ATANH).mul(v).mul(v).mul(k).mul(2).add(gap).mul(v);
  return np.where(np.abs(v).lt(0.1), series, np.log(k.div(mean)).mul(k).sub(gap));
}

/** `log(k!) - k log(k) + k`, for a large `k`. */
export function factorialExcess(k: NDArray): NDArray {
  const inverse = np.reciprocal(k);
  const correction = horner(inverse.mul(inverse), STIRLING.slice(0, 5)).mul(inverse);
  return np.log(k).add(Math.log(2 * Math.PI)).mul(0.5).add(correction);
}

/** `log(mean^k exp(-mean) / k!)`, for a large `k` that need not be whole. */
export function logPoisson(k: NDArray, mean: NDArray): NDArray {
  return deviance(k, mean).add(factorialExcess(k)).neg();
}

/** The log probability of many `successes` and many `failures`, whose chances `p` and `q` add up to 1. */
export function logBinomial(successes: NDArray, failures: NDArray, p: NDArray, q: NDArray): NDArray {
  const n = successes.add(failures);
  return logPoisson(successes, n.mul(p)).add(logPoisson(failures, n.mul(q))).add(factorialExcess(n));
}

/** `log(p^a q^b / B(a, b))`, for large shapes and for `p` and `q` that add up to 1. */
export function logBetaKernel(a: NDArray, b: NDArray, p: NDArray, q: NDArray): NDArray {
  return logBinomial(a, b, p, q).add(np.log(a.div(a.add(b)).mul(b)));
}

/** Like {@linkcode logBetaKernel}, for shapes of any size and from the `odds` of `p` to `q`. */
export function logBetaKernelAt(a: NDArray, b: NDArray, odds: NDArray): NDArray {
  const inverse = np.reciprocal(odds);
  const plain = np.log1p(inverse).mul(a).add(np.log1p(odds).mul(b)).add(betaln(a, b)).neg();
  return whereLarge([a, b], [np.reciprocal(inverse.add(1)), np.reciprocal(odds.add(1))], logBetaKernel, plain);
}

/**
 * `formula(...sizes, ...positives)` where the sizes are large, the others not tiny and all finite, and elsewhere
 * `plain`. There the formula gets harmless values, so that no derivative is NaN.
 */
export function whereLarge(sizes: NDArray[], positives: NDArray[], formula: Formula, plain: NDArray): NDArray {
  const conditions = [
    ...sizes.map((x) => x.ge(STIRLING_START)),
    ...positives.map((x) => x.gt(TINY)),
    ...[...sizes, ...positives].map((x) => x.lt(Infinity)),
  ];
  const isLarge = conditions.reduce((all, holds) => all.and(holds));
  const [first, ...others] = [...sizes, ...positives].map((x) => np.where(isLarge, x, STIRLING_START));
  return np.where(isLarge, formula(first, ...others), plain);
}
