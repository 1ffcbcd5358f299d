/**
 * The hypergeometric functions, differentiable in their parameters too. No one method suits all arguments, so each
 * estimates its own error, and the next is tried where that is large. Where the best is too rough the result is NaN.
 */
import type { ArrayLike, NDArray } from "../../../core/array.ts";
import { range } from "../../../core/shape.ts";
import { pick } from "../../../numpy/comparison.ts";
import { onesLike, zerosLike } from "../../../numpy/creation.ts";
import { expandAll } from "../../../numpy/promotion.ts";
import { abs, max, min } from "../../../primitives/arithmetic.ts";
import { like } from "../../../primitives/elementwise.ts";
import { lgamma } from "../../../primitives/special.ts";
import { exp, log, log1p } from "../../../primitives/transcendental.ts";
import { jvp } from "../../../transforms/autodiff/jvp.ts";
import { type Formula, isPole, signOfGamma, special, widened, withDerivatives } from "./define.ts";
import { logGammaRatio } from "./stirling.ts";
import {
  asymptoticSeries,
  type Hypergeometric,
  powerSeries,
  type Scaled,
  unitRoundoff,
} from "./hypergeometric_series.ts";
import { walk } from "./hypergeometric_walk.ts";

/** A value and its likely error, in multiples of the unit roundoff. */
interface Estimate {
  readonly value: NDArray;
  /** The error relative to the value or, close to a zero, to the values around it. */
  readonly error: NDArray;
  /** The logarithm of the absolute error. */
  readonly logError: NDArray;
}

/** Estimates a function, given the positions of the parameters in which a derivative is being taken. */
type Estimator = (moving: number[], ...xs: NDArray[]) => Estimate;

/** An error, in unit roundoffs, that is not worth trying another method for. */
const SMALL_ERROR = 256;
/** The start of `log 2`, whose product with an exponent is exact. */
const LN2_HIGH = 355 / 512;

/** The relative error above which a result is NaN. */
const toleranceOf = (x: NDArray): number => x.dtype === "float64" ? 1e-8 : 1e-3;

/** `scaled` times `exp(shift)`, where `shift` has an error of `shiftError` roundoffs. */
function unscale({ value, amplitude, error, exponent }: Scaled, shift: NDArray, shiftError: NDArray): Estimate {
  const power = exponent.mul(LN2_HIGH).add(shift).add(exponent.mul(Math.LN2 - LN2_HIGH));
  const root = exp(power.mul(0.5));
  // Far outside the dtype's range, a rough power still gives the right zero or infinity.
  const relative = error.div(amplitude).add(shiftError.div(max(abs(power).div(1000), like(power, 1))));
  const logError = log(error.add(amplitude.mul(shiftError))).add(power);
  const isFound = relative.lt(Infinity);
  return {
    value: value.mul(root).mul(root),
    error: pick(isFound, relative, Infinity),
    logError: pick(isFound, logError, Infinity),
  };
}

function either(condition: NDArray, x: Estimate, y: Estimate): Estimate {
  return {
    value: pick(condition, x.value, y.value),
    error: pick(condition, x.error, y.error),
    logError: pick(condition, x.logError, y.logError),
  };
}

/** The best estimate of `methods`, each of which works only where those before it have left something to gain. */
function bestOf(wanted: NDArray, ...methods: ((wanted: NDArray) => Estimate)[]): Estimate {
  return methods.slice(1).reduce((best, method) => {
    const other = method(wanted.and(best.error.gt(SMALL_ERROR)));
    return either(other.logError.lt(best.logError), other, best);
  }, methods[0](wanted));
}

/** `estimate`, except where `value` is known. */
function except(isKnown: NDArray, value: number, estimate: Estimate): Estimate {
  return { ...estimate, value: pick(isKnown, value, estimate.value), error: pick(isKnown, 0, estimate.error) };
}

/** The degree at which the upper parameter `x` ends a series: infinite if it does not, or if a derivative moves it. */
function degreeOf(x: NDArray, moves: boolean): NDArray {
  return moves ? onesLike(x).mul(Infinity) : pick(isPole(x), x.neg(), Infinity);
}

/** Whether a series of this `degree` reaches a term that divides by zero. */
function meetsPole(c: NDArray, degree: NDArray, x: NDArray): NDArray {
  return isPole(c).and(degree.gt(c.neg())).and(abs(x).gt(0));
}

function allFinite(xs: NDArray[]): NDArray {
  return xs.map((x) => abs(x).lt(Infinity)).reduce((all, holds) => all.and(holds));
}

/** Kummer's function for large `z`, times `exp(shift)`. `rest` is `c - a`. */
function farConfluent({ a, c, z }: Hypergeometric, rest: NDArray, shift: NDArray, wanted: NDArray): Estimate {
  const series = asymptoticSeries(rest, a.neg().add(1), z, wanted.and(z.gt(30)).and(isPole(a).not()));
  const logZ = log(z);
  const terms = [z.add(shift), rest.mul(logZ).neg(), logGammaRatio(a, rest, c)];
  // The expansion leaves out a second solution, with a factor of `1 / Γ(rest)`, which this bounds.
  const logFactor = pick(rest.lt(1), lgamma(rest.neg().add(2)), lgamma(rest).neg());
  const omitted = exp(lgamma(a).add(logFactor).add(rest.sub(a).mul(logZ)).sub(z));
  const value = series.value.mul(signOfGamma(a)).mul(signOfGamma(c));
  const error = series.error.add(omitted.div(unitRoundoff(z)));
  const shiftError = terms.map((x) => abs(x)).reduce((sum, x) => sum.add(x));
  return unscale({ ...series, value, error }, terms.reduce((sum, x) => sum.add(x)), shiftError);
}

/** Kummer's transformation, to `exp(x) M(c - a, c, -x)`, makes a polynomial if it can, and else `x` positive. */
const confluent: Estimator = (moving, a, c, x) => {
  const [zero, one] = [zerosLike(x), onesLike(x)];
  const isMoving = moving.length > 0;
  const degree = degreeOf(a, moving.includes(0));
  const otherDegree = degreeOf(c.sub(a), isMoving);
  const isPolynomial = degree.lt(Infinity);
  const flips = otherDegree.lt(degree).or(x.lt(0).and(isPolynomial.not())).and(isPole(c).not());
  const given: Hypergeometric = { p: 0, a, b: one, c, z: x, gap: one, isPolynomial, isMoving };
  const f = {
    ...given,
    a: pick(flips, c.sub(a), a),
    z: pick(flips, x.neg(), x),
    isPolynomial: pick(flips, otherDegree, degree).lt(Infinity),
  };
  const shift = pick(flips, x, 0);
  const isInfinite = meetsPole(c, degree, x);
  const estimate = bestOf(
    allFinite([a, min(c, zero), x]).and(isInfinite.not()),
    (wanted) => farConfluent(f, pick(flips, a, c.sub(a)), shift, wanted),
    (wanted) => unscale(powerSeries(f, wanted), shift, zero),
    (wanted) => unscale(powerSeries(given, wanted.and(flips).and(abs(x).lt(abs(c)))), zero, zero),
    (wanted) => unscale(walk(f, wanted), shift, zero),
  );
  return except(isInfinite, Infinity, estimate);
};

/** Gauss's sum, the value at 1 where the `excess` `c - a - b` is positive. */
function gaussSum(a: NDArray, b: NDArray, c: NDArray, excess: NDArray): Estimate {
  // Each ratio spans the smaller parameter, so that neither is needlessly large.
  const isSmaller = abs(a).lt(abs(b));
  const [small, large] = [pick(isSmaller, a, b), pick(isSmaller, b, a)];
  const above = logGammaRatio(c.sub(small), small, c);
  const below = logGammaRatio(excess, small, c.sub(large));
  const value = signOfGamma(c).mul(signOfGamma(c.sub(a))).mul(signOfGamma(c.sub(b)));
  const [zero, one] = [zerosLike(a), onesLike(a)];
  const sum = { value, moment: zero, amplitude: one, error: one, exponent: zero };
  return except(isPole(c.sub(a)).or(isPole(c.sub(b))), 0, unscale(sum, above.sub(below), abs(above).add(abs(below))));
}

/**
 * The transformations of Pfaff and Euler replace `a` by `c - a`, `b` by `c - b`, or both. Replacing one takes a negative
 * `x` into the unit interval. Of the two forms on each side of 0, this takes the polynomial of the least degree, or else
 * the one whose terms change sign the least.
 */
const gaussian: Estimator = (moving, a, b, c, x) => {
  const zero = zerosLike(x);
  const isMoving = moving.length > 0;
  const upper = [a, b, c.sub(a), c.sub(b)];
  const degrees = upper.map((each, i) => degreeOf(each, moving.includes(i % 2) || i > 1 && moving.includes(2)));
  const form = (
    replacesA: NDArray,
    replacesB: NDArray,
    z: NDArray,
    gap: NDArray,
  ): [Hypergeometric, degree: NDArray] => {
    const choose = (xs: NDArray[]): NDArray[] => [pick(replacesA, xs[2], xs[0]), pick(replacesB, xs[3], xs[1])];
    const [first, second] = choose(upper);
    const [firstDegree, secondDegree] = choose(degrees);
    const swaps = secondDegree.lt(firstDegree);
    const degree = pick(swaps, secondDegree, firstDegree);
    const [a, b] = [pick(swaps, second, first), pick(swaps, first, second)];
    return [{ p: 1, a, b, c, z, gap, isPolynomial: degree.lt(Infinity), isMoving }, degree];
  };
  const alternations = ({ a, b }: Hypergeometric): NDArray => max(a.neg(), zero).add(max(b.neg(), zero));

  const never = zero.ne(0);
  const base = x.neg().add(1);
  const [given, givenDegree] = form(never, never, x, base);
  const mayTransform = isPole(c).not();
  const flips = x.lt(0).and(mayTransform);
  const z = pick(flips, x.neg().div(base), x);
  const gap = pick(flips, base.pow(-1), base);
  const [kept, keptDegree] = form(never, flips, z, gap);
  const [other, otherDegree] = form(never.not(), flips.not(), z, gap);
  const isSmoother = kept.isPolynomial.not().and(alternations(other).lt(alternations(kept)));
  const replacesA = otherDegree.lt(keptDegree).or(isSmoother).and(mayTransform);
  const [f] = form(replacesA, replacesA.ne(flips), z, gap);

  const excess = c.sub(a).sub(b);
  const power = pick(flips, pick(replacesA, b, a).neg(), pick(replacesA, excess, 0));
  const shift = pick(flips.or(replacesA), power.mul(log1p(pick(x.gt(1), x.sub(2), x.neg()))), 0);
  // Beyond 1 only a polynomial is real, and then the power is whole.
  const sign = pick(x.gt(1).and(isPole(abs(power).mul(-0.5)).not()), like(x, -1), 1);
  const transformed = (scaled: Scaled): Estimate =>
    unscale({ ...scaled, value: scaled.value.mul(sign) }, shift, abs(shift));

  const isEndless = given.isPolynomial.not();
  const isAtOne = x.eq(1).and(isEndless.or(replacesA));
  const diverges = isEndless.and(x.gt(1).or(x.eq(1).and(excess.le(0))));
  const isInfinite = diverges.or(meetsPole(c, givenDegree, x));
  const estimate = bestOf(
    allFinite([a, b, min(c, zero), x]).and(isInfinite.or(isAtOne).not()),
    (wanted) => transformed(powerSeries(f, wanted)),
    (wanted) => unscale(powerSeries(given, wanted.and(flips.or(replacesA))), zero, zero),
    (wanted) => transformed(walk(f, wanted)),
  );
  const atOne = gaussSum(a, b, c, excess);
  const vanishes = x.eq(-Infinity).and(min(a, b).gt(0)).and(allFinite([c]));
  return except(isInfinite, Infinity, except(vanishes, 0, either(isAtOne, atOne, estimate)));
};

/** The derivative of the first result of `f` in each of the arguments `moving`, by forward mode, and its other results. */
function differentiate(f: (...xs: NDArray[]) => NDArray[], moving: number[], xs: NDArray[]): NDArray[] {
  if (moving.length === 0) return f(...xs);
  const [i, ...others] = moving;
  const [results, tangents] = jvp((x: NDArray) => differentiate(f, others, xs.with(i, x)), [xs[i]], [onesLike(xs[i])]);
  return results.with(0, tangents[0]);
}

/** The public function `name`. Its partial derivatives are given outright, since reverse mode cannot go through loops. */
function hypergeometric(name: string, arity: number, estimator: Estimator): (...xs: ArrayLike[]) => NDArray {
  // The derivative in `x` is a multiple of the function whose parameters are all 1 higher.
  const slope = (...xs: NDArray[]): NDArray[] => {
    const [c, x] = xs.slice(-2);
    const product = xs.slice(0, -2).reduce((all, each) => all.mul(each));
    const raised = plain(...xs.slice(0, -1).map((each) => each.add(1)), x);
    const isConstant = product.eq(0).and(allFinite([raised.div(c)]).not());
    return [pick(isConstant, 0, raised).mul(product.div(pick(isConstant, 1, c)))];
  };
  const derivative = (moving: number[]): Formula => {
    const checked: Formula = (...xs) => {
      const [value, error, logError] = differentiate(
        (...at) => {
          const { value, error, logError } = estimator(moving, ...at);
          return [value, error, logError];
        },
        moving,
        xs,
      );
      const allowed = toleranceOf(value) / unitRoundoff(value);
      // A derivative can be accurate where the value is too small to be.
      const isLarge = logError.lt(log(abs(value)).add(Math.log(allowed)));
      return pick(moving.length > 0 ? error.le(allowed).or(isLarge) : error.le(allowed), value, NaN);
    };
    const inParameters = range(arity - 1).map((i): Formula => (...xs) => derivative([...moving, i])(...xs));
    return withDerivatives(checked, ...inParameters, (...xs) => differentiate(slope, moving, xs)[0]);
  };
  const plain = derivative([]);
  return special(name, arity, widened((...xs) => plain(...expandAll(name, xs))));
}

/** Kummer's confluent hypergeometric function. It is NaN where its likely error is above 1e-3, or 1e-8 in float64. */
export const hyp1f1: (a: ArrayLike, b: ArrayLike, x: ArrayLike) => NDArray = hypergeometric("hyp1f1", 3, confluent);

/**
 * Gauss's hypergeometric function, for `x` up to 1. It is NaN where its likely error is above 1e-3, or 1e-8 in
 * float64.
 */
export const hyp2f1: (a: ArrayLike, b: ArrayLike, c: ArrayLike, x: ArrayLike) => NDArray = hypergeometric(
  "hyp2f1",
  4,
  gaussian,
);
