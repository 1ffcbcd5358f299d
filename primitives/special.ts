/** The primitives for special functions: the error, gamma, beta and Bessel families, and exponential integrals. */
import type { NDArray } from "../core/array.ts";
import type { PlainElementwiseName } from "../core/primitive_list.ts";
import { abs, add, div, max, mul, neg, rem, sign, square, sub } from "./arithmetic.ts";
import { type Binary, binary, iterative, like, noDerivative, type Unary, unary, type Variadic } from "./elementwise.ts";
import { eq, gt, select } from "./logic.ts";
import { exp, log, log1p, logistic, rsqrt, tanh } from "./transcendental.ts";

const TWO_OVER_SQRT_PI = 2 / Math.sqrt(Math.PI);

/** A function of one float. Its derivative may use the result `y`. */
function special(name: PlainElementwiseName, derivative: Binary): Unary {
  return unary(name, { domain: "float", jvp: (t, x, y) => mul(t, derivative(x, y)) });
}

/** Terms of an asymptotic series: enough for the full precision of each dtype from where the series takes over. */
const ASYMPTOTIC_TERMS = 8;

/** The sum of `first / x`, `first ratio(1) / x²`, `first ratio(1) ratio(2) / x³` and so on. */
function asymptoticSeries(x: NDArray, first: number, ratio: (k: number) => number): NDArray {
  let sum = like(x, 1);
  for (let k = ASYMPTOTIC_TERMS - 1; k > 0; k--) sum = add(like(x, 1), mul(sum, div(like(x, ratio(k)), x)));
  return mul(sum, div(like(x, first), x));
}

/** A slope whose closed form `near` cancels for a large `x`: `far(x)` beyond the limit for float64, or for the rest. */
function withAsymptote(near: NDArray, x: NDArray, [wide, narrow]: [number, number], far: Unary): NDArray {
  const limit = like(x, x.dtype === "float64" ? wide : narrow);
  const isFar = gt(x, limit);
  return select(isFar, far(select(isFar, x, limit)), near);
}

const erfSlope: Unary = (x) => mul(like(x, TWO_OVER_SQRT_PI), exp(neg(square(x))));

/** The error function. */
export const erf: Unary = special("erf", erfSlope);
/** `1 - erf(x)`. */
export const erfc: Unary = special("erfc", (x) => neg(erfSlope(x)));
/** `exp(x²) erfc(x)`. */
export const erfcx: Unary = special("erfcx", (x, y) =>
  withAsymptote(
    sub(mul(add(x, x), y), like(x, TWO_OVER_SQRT_PI)),
    x,
    [25, 6],
    (far) => asymptoticSeries(square(far), -TWO_OVER_SQRT_PI / 2, (k) => -k - 0.5),
  ));
/** The inverse of `erf`. */
export const erfInv: Unary = special("erfInv", (x, y) => mul(like(x, 1 / TWO_OVER_SQRT_PI), exp(square(y))));
/** The quantile function of the standard normal distribution. */
export const ndtri: Unary = special(
  "ndtri",
  (x, y) => mul(like(x, Math.sqrt(2 * Math.PI)), exp(mul(like(x, 0.5), square(y)))),
);

/** `log |Γ(x)|`. */
export const lgamma: Unary = special("lgamma", (x) => digamma(x));
/** The derivative of `lgamma`. */
export const digamma: Unary = special("digamma", (x) => zeta(like(x, 2), x));

/** `B(2k) / 2k`: `digamma(x)` tends to `log(x) - 1 / 2x` less these times the powers of `1 / x²`. */
const DIGAMMA_SERIES = [1 / 12, -1 / 120, 1 / 252, -1 / 240, 1 / 132, -691 / 32760];

/** `digamma(x + m) - digamma(x)`. For a large `x` and a smaller `m`, terms that would cancel do so in closed form. */
export function digammaRise(x: NDArray, m: NDArray): NDArray {
  const end = add(x, m);
  const start = like(x, 16);
  const isFar = gt(x, max(start, mul(abs(m), like(m, 8))));
  const from = select(isFar, x, start);
  const to = select(isFar, end, start);
  const series = (y: NDArray): NDArray =>
    DIGAMMA_SERIES.reduceRight((sum, term) => div(div(add(sum, like(y, term)), y), y), like(y, 0));
  const ratio = div(select(isFar, m, like(m, 0)), from);
  const far = add(add(log1p(ratio), div(ratio, add(to, to))), sub(series(from), series(to)));
  return select(isFar, far, sub(digamma(end), digamma(x)));
}

/** `log |Γ(a) Γ(b) / Γ(a + b)|`. */
export const logBeta: Binary = binary("logBeta", {
  domain: "float",
  partials: [
    (t, a, b) => mul(t, neg(digammaRise(a, b))),
    (t, a, b) => mul(t, neg(digammaRise(b, a))),
  ],
});

/** The Hurwitz zeta function, the sum of `(q + n)^-s` over `n` from 0. */
export const zeta: Binary = iterative("zeta", [
  (s, q) => zetaSlope(s, q),
  (s, q) => mul(neg(s), zeta(add(s, like(s, 1)), q)),
]);

const zetaSlope: Binary = iterative("zetaSlope", [
  noDerivative("The derivative of zeta", "its exponent"),
  (s, q) => neg(add(zeta(add(s, like(s, 1)), q), mul(s, zetaSlope(add(s, like(s, 1)), q)))),
]);

/** Its operand. The formula for `polygamma` holds only at whole orders, so its slope between them means nothing. */
const wholeOrder: Unary = unary("polygammaOrder", {
  domain: "float",
  jvp: noDerivative("polygamma", "its order"),
});

/** The derivative of `digamma` of the whole order `m`. */
export function polygamma(m: NDArray, x: NDArray): NDArray {
  const order = add(wholeOrder(m), like(m, 1));
  const size = mul(exp(lgamma(order)), zeta(select(eq(m, like(m, 0)), like(m, 2), order), x));
  const parity = rem(m, like(m, 2));
  const even = select(eq(parity, like(m, 0)), neg(size), like(x, NaN));
  return select(eq(m, like(m, 0)), digamma(x), select(eq(parity, like(m, 1)), size, even));
}

/** The slope of `exp(-|x|) I(x)` of `order` 0 or 1: `near`, or far out the derivative of Hankel's expansion. */
function scaledBesselSlope(order: 0 | 1, x: NDArray, near: NDArray): NDArray {
  const ratio = (k: number): number => ((2 * k - 1) ** 2 - 4 * order) / (8 * k) * (2 * k + 1) / (2 * k - 1);
  return withAsymptote(near, abs(x), [200, 20], (far) => {
    const slope = mul(asymptoticSeries(far, -0.5 / Math.sqrt(2 * Math.PI), ratio), rsqrt(far));
    return order === 0 ? mul(sign(x), slope) : slope;
  });
}

/** `exp(-|x|) I0(x)`. */
export const besselI0e: Unary = special(
  "besselI0e",
  (x, y) => scaledBesselSlope(0, x, sub(besselI1e(x), mul(sign(x), y))),
);
/** `exp(-|x|) I1(x)`. */
export const besselI1e: Unary = special(
  "besselI1e",
  (x, y) => scaledBesselSlope(1, x, sub(sub(besselI0e(x), overArgument(y, x)), mul(sign(x), y))),
);
/** The modified Bessel function of order 0. */
export const besselI0: Unary = special("besselI0", (x) => besselI1(x));
/** The modified Bessel function of order 1. */
export const besselI1: Unary = special("besselI1", (x, y) => sub(besselI0(x), overArgument(y, x)));

/** `y / x` for a Bessel function `y` of order 1, with its limit at 0. */
function overArgument(y: NDArray, x: NDArray): NDArray {
  const isClearOf0 = gt(abs(x), like(x, x.dtype === "float64" ? 2 ** -52 : 2 ** -23));
  return select(isClearOf0, div(y, select(isClearOf0, x, like(x, 1))), like(x, 0.5));
}

function gammaDensity(a: NDArray, x: NDArray): NDArray {
  return exp(sub(sub(mul(sub(a, like(a, 1)), log(x)), x), lgamma(a)));
}

/** The regularized lower incomplete gamma function. */
export const igamma: Binary = iterative("igamma", [
  (a, x) => igammaGradA(a, x),
  gammaDensity,
]);

/** The regularized upper incomplete gamma function. */
export const igammac: Binary = iterative("igammac", [
  (a, x) => neg(igammaGradA(a, x)),
  (a, x) => neg(gammaDensity(a, x)),
]);

/** The derivative of `igamma` in `a`. */
export const igammaGradA: Binary = iterative("igammaGradA", [
  noDerivative("igammaGradA", "a"),
  (a, x) => mul(gammaDensity(a, x), sub(log(x), digamma(a))),
]);

/** The derivative in `a` of a sample `x` from the gamma distribution of shape `a`. */
export const randomGammaGrad: Binary = iterative("randomGammaGrad", [
  noDerivative("randomGammaGrad", "a"),
  noDerivative("randomGammaGrad", "x"),
]);

function betaDensity(a: NDArray, b: NDArray, x: NDArray): NDArray {
  const powers = add(mul(sub(a, like(a, 1)), log(x)), mul(sub(b, like(b, 1)), log1p(neg(x))));
  return exp(sub(powers, logBeta(a, b)));
}

/** The regularized incomplete beta function of `a`, `b` and `x`. */
export const betainc: Variadic = iterative("betainc", [
  noDerivative("betainc", "a"),
  noDerivative("betainc", "b"),
  betaDensity,
]);

/**
 * `log(P / (1 - P))`, where `P` is the probability that the logarithm of an F variable with `2a` and `2b` degrees of
 * freedom is below `w`. Swapping the shapes mirrors it.
 */
export const betaLogOdds: Variadic = iterative("betaLogOdds", [
  (a, b, w) => betaLogOddsGradA(a, b, w),
  (a, b, w) => neg(betaLogOddsGradA(b, a, neg(w))),
  (a, b, w) => betaLogOddsSlope(a, b, w),
]);

/** The derivative of `f` in its operand `i`, a shape, by central differences. They keep 2/3 of the digits at best. */
function differenceIn(i: number, f: Variadic): Variadic {
  return (...args) => {
    const step = mul(args[i], like(args[i], args[i].dtype === "float64" ? 2 ** -16 : 2 ** -6));
    const [above, below] = [add(args[i], step), sub(args[i], step)];
    return div(sub(f(...args.with(i, above)), f(...args.with(i, below))), sub(above, below));
  };
}

const slopeGradA = differenceIn(0, (...args) => betaLogOddsSlope(...args));

/** The derivative of `betaLogOdds` in `w`: the density over `P (1 - P)`. */
const betaLogOddsSlope: Variadic = iterative("betaLogOddsSlope", [
  slopeGradA,
  (a, b, w) => slopeGradA(b, a, neg(w)),
  (a, b, w) => {
    const halfTanh = (x: NDArray): NDArray => tanh(mul(x, like(x, 0.5)));
    const slope = betaLogOddsSlope(a, b, w);
    const logDensityFall = div(halfTanh(w), add(div(logistic(neg(w)), a), div(logistic(w), b)));
    return mul(slope, sub(mul(slope, halfTanh(betaLogOdds(a, b, w))), logDensityFall));
  },
]);

/** The derivative of `betaLogOdds` in `a`. */
const betaLogOddsGradA: Variadic = iterative("betaLogOddsGradA", [
  differenceIn(0, (...args) => betaLogOddsGradA(...args)),
  differenceIn(1, (...args) => betaLogOddsGradA(...args)),
  slopeGradA,
]);

/** The derivative in `a` of the `w` at which `betaLogOdds` stays the same. */
function quantileGradA(a: NDArray, b: NDArray, w: NDArray): NDArray {
  return neg(div(betaLogOddsGradA(a, b, w), betaLogOddsSlope(a, b, w)));
}

/** The inverse of `betaLogOdds` in its last operand. */
export const betaQuantile: Variadic = iterative("betaQuantile", [
  (a, b, odds) => quantileGradA(a, b, betaQuantile(a, b, odds)),
  (a, b, odds) => neg(quantileGradA(b, a, neg(betaQuantile(a, b, odds)))),
  (a, b, odds) => div(like(odds, 1), betaLogOddsSlope(a, b, betaQuantile(a, b, odds))),
]);

/** The integral of `exp(-x t) / t^n` for `t` from 1 on. */
export const expn: Binary = iterative("expn", [
  noDerivative("expn", "n"),
  (n, x) => neg(expn(sub(n, like(n, 1)), x)),
]);

/** The principal value of the integral of `exp(t) / t` up to `x`. */
export const expi: Unary = iterative("expi", [(x) => div(exp(x), x)]);
