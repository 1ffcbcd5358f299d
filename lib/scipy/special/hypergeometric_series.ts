/** Sums hypergeometric series, with an estimate of their rounding errors and beyond the range of the dtype. */
import type { NDArray } from "../../../core/array.ts";
import { whileLoop } from "../../../lax/control_flow.ts";
import { pick } from "../../../numpy/comparison.ts";
import { onesLike, zerosLike } from "../../../numpy/creation.ts";
import { abs, max, min } from "../../../primitives/arithmetic.ts";
import { like } from "../../../primitives/elementwise.ts";

/**
 * The series in which term `n + 1` is term `n` times `(a + n) (b + p n) z / ((c + n) (n + 1))`. That is Gauss's if `p`
 * is 1, and Kummer's if `p` is 0 and `b` is 1.
 */
export interface Hypergeometric {
  readonly p: 0 | 1;
  readonly a: NDArray;
  readonly b: NDArray;
  readonly c: NDArray;
  readonly z: NDArray;
  /** `1 - p z`, which may be known better than `z` is. */
  readonly gap: NDArray;
  /** Where `a` is a whole number that ends the series, and no derivative moves it. */
  readonly isPolynomial: NDArray;
  /** Set under a derivative in a parameter, which needs the terms that follow a factor of zero. */
  readonly isMoving: boolean;
}

/** A result whose other fields are all in units of `2^exponent`. */
export interface Scaled {
  readonly value: NDArray;
  /** `z` times the derivative. */
  readonly moment: NDArray;
  /** The magnitude of the value or, close to a zero, of the values around it. */
  readonly amplitude: NDArray;
  /** The likely error, in multiples of the unit roundoff; infinite where there is no result. */
  readonly error: NDArray;
  readonly exponent: NDArray;
}

/** How a series goes on from one term. */
interface Continuation {
  /** The next term over this one. */
  readonly ratio: NDArray;
  /** What the error of this term is multiplied by. */
  readonly growth: NDArray;
  /** The most that a later ratio can be. */
  readonly ceiling: NDArray;
}

/** No series or recurrence runs longer, whatever its input. */
export const MOST_TERMS = 10_000;
/** Values are rescaled by 2 to this power, which is exact. */
export const RESCALE = 32;

/** The largest relative error of one rounding. */
export function unitRoundoff(x: NDArray): number {
  return x.dtype === "float64" ? 2 ** -53 : 2 ** -24;
}

/** Sums a series that starts with 1. It gives no result where that takes more than `limit` terms. */
function sumSeries(limit: NDArray, continuation: (n: NDArray) => Continuation): Scaled {
  const roundoff = unitRoundoff(limit);
  // A term that underflows is off by this many roundoffs, which matters if later terms grow again.
  const underflow = limit.dtype === "float64" ? 1e-290 : 1e-30;
  const [zero, one] = [zerosLike(limit), onesLike(limit)];
  // `count` is 0 until the sum has converged, and then its number of terms.
  const [, count, , , value, moment, error, exponent] = whileLoop(
    ([n, count]: NDArray[]) => count.eq(0).and(n.lt(limit)).any(),
    ([n, count, term, termError, sum, moment, error, exponent]: NDArray[]) => {
      const { ratio, growth, ceiling } = continuation(n);
      const order = n.add(1);
      const runs = count.eq(0).and(n.lt(limit));
      const isHuge = error.gt(2 ** RESCALE);
      const scale = pick(isHuge, like(sum, 2 ** -RESCALE), 1);
      const next = pick(runs, term.mul(scale).mul(ratio), 0);
      const nextError = pick(runs, termError.mul(scale).mul(growth).add(abs(next)).add(underflow), 0);
      const total = error.mul(scale).add(nextError);
      const isDone = growth.eq(0).or(nextError.lt(total.mul(roundoff).mul(ceiling.neg().add(1))));
      return [
        order,
        pick(runs.and(isDone), order, count),
        next,
        nextError,
        sum.mul(scale).add(next),
        moment.mul(scale).add(next.mul(order)),
        total,
        pick(isHuge, exponent.add(RESCALE), exponent),
      ];
    },
    [like(limit, 0), zero, one, one, one, zero, one, zero],
  );
  const amplitude = abs(value).add(abs(moment).div(count.add(1)));
  return { value, moment, amplitude, error: pick(count.gt(0), error, Infinity), exponent };
}

const atLeastOne = (x: NDArray): NDArray => max(x, like(x, 1));

/** The series of `f` itself, where it is `wanted` and converges in a number of terms that suits its parameters. */
export function powerSeries(f: Hypergeometric, wanted: NDArray): Scaled {
  const { p, a, b, c, z, isPolynomial, isMoving } = f;
  const reach = abs(a).add(abs(b)).add(abs(c)).add(p ? 0 : abs(z));
  const canConverge = (p ? abs(z).lt(1) : abs(z).sub(atLeastOne(c)).lt(MOST_TERMS)).or(isPolynomial);
  const limit = min(reach.mul(4).add(200), like(z, MOST_TERMS));
  // Terms grow again where `c + n` passes 0, unless they have become far too small on the way.
  const fades = c.lt(-1000).and(abs(z).mul(abs(a).add(1)).mul(abs(b).sub(c.mul(p))).lt(c.div(-8)));
  const beforePole = pick(fades, like(z, 0.5), 1);
  return sumSeries(pick(wanted.and(canConverge), limit, 0), (n) => {
    const first = a.add(n);
    const second = p ? b.add(n) : b;
    const lower = c.add(n);
    const ends = isPolynomial.and(first.eq(0)).or(z.eq(0));
    // A series that has ended is not troubled by a pole.
    const common = pick(ends, 0, z.div(lower.mul(n.add(1))));
    const ratio = first.mul(common).mul(second);
    const growth = isMoving ? atLeastOne(abs(first)).mul(abs(common)).mul(atLeastOne(abs(second))) : abs(ratio);
    // A later ratio is a quotient of two quadratics, which the largest quotient of their coefficients bounds.
    const linear = abs(first).mul(p).add(abs(second)).div(lower.add(n).add(1));
    const ceiling = max(growth, max(linear, like(z, p)).mul(abs(z)));
    return { ratio, growth, ceiling: pick(lower.gt(0), ceiling, beforePole) };
  });
}

/** The divergent series with the terms `(u)ₙ (v)ₙ / (n! zⁿ)`, where it is `wanted` and they get small enough. */
export function asymptoticSeries(u: NDArray, v: NDArray, z: NDArray, wanted: NDArray): Scaled {
  return sumSeries(pick(wanted, min(z, like(z, MOST_TERMS)), 0), (n) => {
    const common = z.mul(n.add(1));
    const growth = atLeastOne(abs(u.add(n))).div(common).mul(atLeastOne(abs(v.add(n))));
    return { ratio: u.add(n).div(common).mul(v.add(n)), growth, ceiling: growth };
  });
}
