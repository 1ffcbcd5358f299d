/**
 * Reaches a hypergeometric function whose series cancels, or converges too slowly, from one whose series does not. Each
 * step multiplies the pair `F`, `z (1 - p z) F'` by a matrix. The covariance of the pair's rounding errors goes through
 * the same matrices, so it shows where a walk is unstable.
 */
import type { NDArray } from "../../../core/array.ts";
import { whileLoop } from "../../../lax/control_flow.ts";
import { pick } from "../../../numpy/comparison.ts";
import { onesLike, zerosLike } from "../../../numpy/creation.ts";
import { abs, floor, max, min } from "../../../primitives/arithmetic.ts";
import { stopGradient } from "../../../primitives/convert.ts";
import { like } from "../../../primitives/elementwise.ts";
import { sqrt } from "../../../primitives/transcendental.ts";
import { type Hypergeometric, MOST_TERMS, powerSeries, RESCALE, type Scaled } from "./hypergeometric_series.ts";

/** The four entries of a 2 by 2 matrix, row by row. */
type Matrix = NDArray[];

/** The equation is `z gap F'' + drift F' = a b F`. */
function driftOf({ p, a, b, c, z, gap }: Hypergeometric): NDArray {
  return p ? c.mul(gap).add(c.sub(a).sub(b).sub(1).mul(z)) : c.sub(z);
}

/** `z gap` times the fastest rate at which a solution of the equation grows, decays or turns near `z`. */
function rateOf(f: Hypergeometric): NDArray {
  const { p, a, b, z, gap } = f;
  const stiffness = abs(a).add(1).mul(abs(b).add(p));
  return abs(driftOf(f)).add(sqrt(stiffness.mul(abs(z.mul(gap)))));
}

/** Moves `z` on by `h`, with Taylor's series. They converge fast if `h` is at most a third of `z` and of the gap. */
function taylorStep(f: Hypergeometric, h: NDArray, nextWeight: NDArray, runs: NDArray): Matrix {
  const { p, a, b, z, gap } = f;
  const stride = h.div(z.mul(gap));
  const drift = driftOf(f);
  const [zero, one] = [zerosLike(z), onesLike(z)];
  const terms = pick(runs.any(), like(z, z.dtype === "float64" ? 44 : 22), 0);
  // For each column: the last two terms, the sum, and the sum of each term times its order.
  const [, , , first, firstMoment, , , second, secondMoment] = whileLoop(
    ([n]: NDArray[]) => n.lt(terms),
    ([n, ...columns]: NDArray[]) => {
      const order = n.add(2);
      const onOlder = a.add(n).mul(p ? b.add(n) : b).mul(h).mul(stride).div(n.add(1).mul(order));
      const onNewer = (p ? gap.sub(z) : gap).mul(n).add(drift).mul(stride).div(order);
      const advance = ([older, newer, sum, moment]: NDArray[]): NDArray[] => {
        const next = older.mul(onOlder).sub(newer.mul(onNewer));
        return [newer, next, sum.add(next), moment.add(next.mul(order))];
      };
      return [n.add(1), ...advance(columns.slice(0, 4)), ...advance(columns.slice(4))];
    },
    [like(z, 0), one, zero, zero, zero, zero, stride, stride, stride],
  );
  const toSlope = nextWeight.div(h);
  return [first, second, firstMoment.mul(toSlope), secondMoment.mul(toSlope).sub(1)];
}

/** Takes 1 from `a`. */
function lowerA({ a, b, c, z, gap }: Hypergeometric): Matrix {
  const onSlope = c.sub(a).pow(-1);
  const onValue = b.mul(z).mul(onSlope).neg();
  const toSlope = a.neg().add(1).mul(gap);
  return [onValue, onSlope, onValue.mul(toSlope), onSlope.mul(toSlope).sub(1)];
}

/** Arrives at `c` from `c + 1`. */
function lowerC({ p, a, b, c, z, gap }: Hypergeometric): Matrix {
  const onSlope = gap.mul(c).pow(-1);
  const coupling = p ? a.add(b).sub(c) : b;
  return [zerosLike(z), onSlope, a.mul(b).mul(z).div(c), coupling.mul(z).mul(onSlope).sub(1)];
}

/** Adds `change` times the pair to the pair. The state is the pair, its covariance and the exponent of its scale. */
function applyStep(
  change: Matrix,
  [value, slope, valueNoise, sharedNoise, slopeNoise, exponent]: NDArray[],
): NDArray[] {
  const size = abs(value).add(abs(slope));
  const isHuge = size.gt(2 ** (RESCALE / 2));
  const isTiny = size.lt(2 ** (-RESCALE / 2));
  const scale = pick(isHuge, like(value, 2 ** -RESCALE), pick(isTiny, like(value, 2 ** RESCALE), 1));
  const [f, g] = [value, slope].map((x) => x.mul(scale));
  const [ff, fg, gg] = [valueNoise, sharedNoise, slopeNoise].map((x) => x.mul(scale).mul(scale));
  const top = [change[0].add(1), change[1]];
  const bottom = [change[2], change[3].add(1)];
  const covariance = ([s, t]: NDArray[], [u, v]: NDArray[]): NDArray =>
    s.mul(ff).add(t.mul(fg)).mul(u).add(s.mul(fg).add(t.mul(gg)).mul(v));
  const rounding = (x: NDArray, s: NDArray, t: NDArray): NDArray =>
    abs(s.mul(f)).add(abs(t.mul(g))).mul(2).add(abs(x)).pow(2);
  return [
    change[0].mul(f).add(change[1].mul(g)).add(f),
    change[2].mul(f).add(change[3].mul(g)).add(g),
    abs(covariance(top, top)).add(rounding(f, change[0], change[1])),
    covariance(top, bottom),
    abs(covariance(bottom, bottom)).add(rounding(g, change[2], change[3])),
    pick(isHuge, exponent.add(RESCALE), pick(isTiny, exponent.sub(RESCALE), exponent)),
  ];
}

/** Where the next Taylor step from `at` ends, as `z` and its gap, of which the smaller is exact. */
function nextPoint(at: Hypergeometric, goal: NDArray, goalGap: NDArray): [z: NDArray, gap: NDArray, h: NDArray] {
  const { p, z, gap } = at;
  const room = (p ? min(z, gap) : z).div(3);
  const length = stopGradient(min(z.mul(gap).mul(2).div(rateOf(at)), room));
  const next = min(z.add(length), goal);
  if (!p) return [next, gap, next.sub(z)];
  const isLeft = z.lt(0.5);
  const nextGap = pick(isLeft, next.neg().add(1), max(gap.sub(length), goalGap));
  return [pick(isLeft, next, nextGap.neg().add(1)), nextGap, pick(isLeft, next.sub(z), gap.sub(nextGap))];
}

/** A point `z`, the number of times that `a` or `c` must be lowered from there, and the function's series there. */
type Start = [z: NDArray, lowerings: NDArray, series: Scaled];

/**
 * A polynomial starts from degree 0. Any other function starts where its series has no large terms of opposite sign,
 * and with a positive `c`, since the equation magnifies errors by `z^-c`.
 */
function safeStart(f: Hypergeometric, turn: NDArray, wanted: NDArray): Start {
  const { p, a, b, c, z, isPolynomial } = f;
  const lowerings = stopGradient(pick(isPolynomial, a.neg(), pick(c.lt(0), floor(c.neg()).add(2), 0)));
  const lifted = pick(isPolynomial, c, c.add(lowerings));
  const harmless = max(lifted, like(z, 1)).div(abs(a).add(1).mul(abs(b).add(p)));
  const start = stopGradient(pick(isPolynomial, z, pick(a.lt(0).or(b.lt(0)), min(harmless, turn), turn)));
  const first = { ...f, a: pick(isPolynomial, 0, a), c: lifted, z: start };
  return [start, lowerings, powerSeries(first, wanted.and(lowerings.le(MOST_TERMS)))];
}

/** For a negative `c`, a start so near to 1 that `z^-c` grows little is better than `safe`, if its series is accurate. */
function lateStart(f: Hypergeometric, safe: Start, wanted: NDArray): Start {
  const { c, z, isPolynomial } = f;
  const start = stopGradient(c.sub(4).div(c.sub(8)));
  const series = powerSeries({ ...f, z: start }, wanted.and(c.lt(0)).and(start.lt(z)).and(isPolynomial.not()));
  const isAccurate = series.error.lt(series.amplitude.mul(1024));
  const either = (field: keyof Scaled): NDArray => pick(isAccurate, series[field], safe[2][field]);
  return [pick(isAccurate, start, safe[0]), pick(isAccurate, 0, safe[1]), {
    value: either("value"),
    moment: either("moment"),
    amplitude: either("amplitude"),
    error: either("error"),
    exponent: either("exponent"),
  }];
}

/**
 * `f`, where it is `wanted`. A polynomial gains a degree at a time. Any other function needs a positive `z`, and follows
 * its differential equation; a `c` that was lifted is lowered on arrival, or half way to the singularity at 1.
 */
export function walk(f: Hypergeometric, wanted: NDArray): Scaled {
  const { p, a, c, z, gap, isPolynomial } = f;
  const zero = zerosLike(z);
  const turn = p ? min(z, like(z, 0.5)) : z;
  const isFeasible = wanted.and(isPolynomial.or(z.gt(0).and(gap.gt(0))));
  const safe = safeStart(f, turn, isFeasible);
  const [start, lowerings, first] = p ? lateStart(f, safe, isFeasible) : safe;
  const startGap = p ? pick(start.eq(z), gap, start.neg().add(1)) : gap;
  const isStarted = first.error.lt(Infinity);

  const isShort = (point: NDArray, left: NDArray): NDArray =>
    p ? pick(point.lt(0.5), point.lt(z), left.gt(gap)) : point.lt(z);
  const isUnderWay = (point: NDArray, left: NDArray, toLower: NDArray): NDArray =>
    isShort(point, left).or(toLower.gt(0));
  const slope = first.moment.mul(startGap);
  const slopeError = first.error.mul(abs(slope)).div(first.amplitude);
  const [, point, left, toLower, value, endSlope, noise, , , exponent] = whileLoop(
    ([n, point, left, toLower]: NDArray[]) =>
      isUnderWay(point, left, toLower).and(isStarted).any().and(n.lt(MOST_TERMS)),
    ([n, point, left, toLower, ...state]: NDArray[]) => {
      const runs = isUnderWay(point, left, toLower).and(isStarted);
      const isLifted = toLower.gt(0);
      const lowers = runs.and(isLifted).and(point.ge(turn));
      const moves = runs.and(lowers.not());
      const at = { ...f, c: c.add(toLower), z: point, gap: left };
      const [next, nextGap, h] = nextPoint(at, pick(isLifted, turn, z), gap);
      const inZ = taylorStep(at, h, next.mul(nextGap), moves);
      const inA = lowerA({ ...f, a: a.add(toLower) });
      const inC = lowerC({ ...at, c: c.add(toLower.sub(1)) });
      const change = inZ.map((entry, i) => pick(moves, entry, pick(isPolynomial, inA[i], inC[i])));
      return [
        n.add(1),
        pick(moves, next, point),
        pick(moves, nextGap, left),
        pick(lowers, toLower.sub(1), toLower),
        ...applyStep(change, state).map((x, i) => pick(runs, x, state[i])),
      ];
    },
    [
      like(z, 0),
      start,
      startGap,
      lowerings,
      first.value,
      slope,
      first.error.pow(2),
      zero,
      slopeError.pow(2),
      first.exponent,
    ],
  );
  const hasArrived = isStarted.and(isUnderWay(point, left, toLower).not());
  return {
    value,
    moment: endSlope.div(gap),
    amplitude: abs(value).add(abs(endSlope).div(rateOf(f).add(1))),
    error: pick(hasArrived, sqrt(noise).mul(2), Infinity),
    exponent,
  };
}
