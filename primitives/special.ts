/** The primitives for the special functions of statistics: the error, gamma, beta and Bessel families. */
import * as bessel from "../backends/compiler/math/bessel.ts";
import * as error from "../backends/compiler/math/error_function.ts";
import * as gamma from "../backends/compiler/math/gamma.ts";
import * as incomplete from "../backends/compiler/math/incomplete.ts";
import type { NDArray } from "../core/array.ts";
import type { Expr } from "../core/ir/expr.ts";
import { abs, add, div, mul, neg, rem, sign, square, sub } from "./arithmetic.ts";
import { type Binary, iterative, like, noDerivative, type Unary, unary, type Variadic } from "./elementwise.ts";
import { eq, gt, select } from "./logic.ts";
import { exp, log, log1p } from "./transcendental.ts";

const TWO_OVER_SQRT_PI = 2 / Math.sqrt(Math.PI);

/** A function of one float that costs about `cost` instructions. Its derivative may use the result `y`. */
export function special(name: string, cost: number, real: (x: Expr) => Expr, derivative: Binary): Unary {
  return unary(name, { domain: "float", cost, real, jvp: (t, x, y) => mul(t, derivative(x, y)) });
}

const erfSlope: Unary = (x) => mul(like(x, TWO_OVER_SQRT_PI), exp(neg(square(x))));

/** The error function. */
export const erf: Unary = special("erf", 48, error.erf, erfSlope);
/** `1 - erf(x)`. */
export const erfc: Unary = special("erfc", 60, error.erfc, (x) => neg(erfSlope(x)));
/** `exp(x²) erfc(x)`. */
export const erfcx: Unary = special(
  "erfcx",
  50,
  error.erfcx,
  (x, y) => sub(mul(add(x, x), y), like(x, TWO_OVER_SQRT_PI)),
);
/** The inverse of `erf`. */
export const erfInv: Unary = special(
  "erfInv",
  40,
  error.erfInv,
  (x, y) => mul(like(x, 1 / TWO_OVER_SQRT_PI), exp(square(y))),
);
/** The quantile function of the standard normal distribution. */
export const ndtri: Unary = special(
  "ndtri",
  40,
  error.ndtri,
  (x, y) => mul(like(x, Math.sqrt(2 * Math.PI)), exp(mul(like(x, 0.5), square(y)))),
);

/** `log |Γ(x)|`. */
export const lgamma: Unary = special("lgamma", 80, gamma.lgamma, (x) => digamma(x));
/** The derivative of `lgamma`. */
export const digamma: Unary = special("digamma", 100, gamma.digamma, (x) => zeta(like(x, 2), x));

/** The Hurwitz zeta function, the sum of `(q + n)^-s` over `n` from 0. */
export const zeta: Binary = iterative("zeta", gamma.hurwitzZeta, [
  noDerivative("zeta", "its exponent"),
  (s, q) => mul(neg(s), zeta(add(s, like(s, 1)), q)),
]);

/** The derivative of `digamma` of the whole order `m`. */
export function polygamma(m: NDArray, x: NDArray): NDArray {
  const order = add(m, like(m, 1)),
    size = mul(exp(lgamma(order)), zeta(select(eq(m, like(m, 0)), like(m, 2), order), x));
  const parity = rem(m, like(m, 2));
  const even = select(eq(parity, like(m, 0)), neg(size), like(x, NaN));
  return select(eq(m, like(m, 0)), digamma(x), select(eq(parity, like(m, 1)), size, even));
}

/** `exp(-|x|) I0(x)`. */
export const besselI0e: Unary = special(
  "besselI0e",
  50,
  bessel.besselI0e,
  (x, y) => sub(besselI1e(x), mul(sign(x), y)),
);
/** `exp(-|x|) I1(x)`. */
export const besselI1e: Unary = special("besselI1e", 50, bessel.besselI1e, (x, y) => {
  const isClearOf0 = gt(abs(x), like(x, x.dtype === "float64" ? 2 ** -52 : 2 ** -23));
  const safe = select(isClearOf0, x, like(x, 1));
  return select(isClearOf0, sub(besselI0e(safe), mul(y, add(sign(safe), div(like(x, 1), safe)))), like(x, 0.5));
});

function gammaDensity(a: NDArray, x: NDArray): NDArray {
  return exp(sub(sub(mul(sub(a, like(a, 1)), log(x)), x), lgamma(a)));
}

/** The regularized lower incomplete gamma function. */
export const igamma: Binary = iterative("igamma", (code, a, x) => incomplete.incompleteGamma(code, a, x, "lower"), [
  (a, x) => igammaGradA(a, x),
  gammaDensity,
]);

/** The regularized upper incomplete gamma function. */
export const igammac: Binary = iterative("igammac", (code, a, x) => incomplete.incompleteGamma(code, a, x, "upper"), [
  (a, x) => neg(igammaGradA(a, x)),
  (a, x) => neg(gammaDensity(a, x)),
]);

/** The derivative of `igamma` in `a`. */
export const igammaGradA: Binary = iterative("igammaGradA", incomplete.incompleteGammaSlope, [
  noDerivative("igammaGradA", "a"),
  (a, x) => mul(gammaDensity(a, x), sub(log(x), digamma(a))),
]);

/** The derivative in `a` of a sample `x` from the gamma distribution of shape `a`. */
export const randomGammaGrad: Binary = iterative("randomGammaGrad", incomplete.gammaQuantileSlope, [
  noDerivative("randomGammaGrad", "a"),
  noDerivative("randomGammaGrad", "x"),
]);

function betaDensity(a: NDArray, b: NDArray, x: NDArray): NDArray {
  const powers = add(mul(sub(a, like(a, 1)), log(x)), mul(sub(b, like(b, 1)), log1p(neg(x))));
  return exp(add(powers, sub(lgamma(add(a, b)), add(lgamma(a), lgamma(b)))));
}

/** The regularized incomplete beta function of `a`, `b` and `x`. */
export const betainc: Variadic = iterative("betainc", incomplete.incompleteBeta, [
  noDerivative("betainc", "a"),
  noDerivative("betainc", "b"),
  betaDensity,
]);
