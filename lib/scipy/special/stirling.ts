/** Stirling's series, and ratios of gamma functions that keep their digits by it. */
import type { NDArray } from "../../../core/array.ts";
import { pick } from "../../../numpy/comparison.ts";
import { abs, roundToEven } from "../../../primitives/arithmetic.ts";
import { lgamma } from "../../../primitives/special.ts";
import { log, log1p, sin } from "../../../primitives/transcendental.ts";
import { horner, isPole } from "./define.ts";

/** `B(2k) / (2k (2k - 1))`, the coefficients of Stirling's series. */
export const STIRLING = [1 / 12, -1 / 360, 1 / 1260, -1 / 1680, 1 / 1188, -691 / 360360, 1 / 156, -3617 / 122400];

/** Where Stirling's series, to the power -9, has float64's precision. */
export const STIRLING_START = 16;

/** `log(Γ(end) / Γ(z))` for large `z` and `end = z + m`, with the terms that would cancel subtracted in closed form. */
function logRisingFactorial(z: NDArray, m: NDArray, end: NDArray): NDArray {
  const correction = (x: NDArray): NDArray => horner(x.pow(-2), STIRLING.slice(0, 5)).div(x);
  return z.sub(0.5).mul(log1p(m.div(z))).sub(m).add(m.mul(log(end))).add(correction(end).sub(correction(z)));
}

/** `|sin(πx)|`, exact near its zeros. */
function sineSize(x: NDArray): NDArray {
  return abs(sin(x.sub(roundToEven(x)).mul(Math.PI)));
}

/**
 * `log |Γ(end) / Γ(z)|`, where `end` is `z + m`. If both are negative it reflects them, which at two poles gives the
 * ratio of the residues.
 */
export function logGammaRatio(z: NDArray, m: NDArray, end: NDArray): NDArray {
  const reflects = z.le(0).and(end.le(0));
  const top = pick(reflects, z.neg().add(1), end);
  const bottom = pick(reflects, end.neg().add(1), z);
  const isFar = top.gt(STIRLING_START).and(bottom.gt(STIRLING_START)).and(top.lt(Infinity));
  const size = pick(isFar, logRisingFactorial(bottom, m, top), lgamma(top).sub(lgamma(bottom)));
  // A large `end` has lost the fraction that its sine depends on.
  const fraction = pick(abs(end).gt(abs(m)), z.sub(roundToEven(z)).add(m.sub(roundToEven(m))), end);
  const hasSines = reflects.and(isPole(z).and(isPole(end)).not());
  return size.add(pick(hasSines, log(sineSize(z).div(sineSize(fraction))), 0));
}
