/** The gamma, beta and zeta functions, and counts that are made from them. */
import type { ArrayLike, NDArray } from "../../../core/array.ts";
import { checkArguments } from "../../../core/declaration.ts";
import { isComplex, isInexact } from "../../../core/dtype.ts";
import type { Args } from "../../../core/keywords.ts";
import { isWeakNumber, isWhole } from "../../../core/numbers.ts";
import { toInteger } from "../../../core/option_kinds.ts";
import { range } from "../../../core/shape.ts";
import { fused } from "../../../numpy/arguments.ts";
import { pick } from "../../../numpy/comparison.ts";
import { binary, type BinaryFunction, unary, type UnaryFunction } from "../../../numpy/elementwise.ts";
import { signbit } from "../../../numpy/floating_point.ts";
import { asArray, promoteInexact } from "../../../numpy/promotion.ts";
import { roundToEven } from "../../../primitives/arithmetic.ts";
import { complex, conj, imag, real } from "../../../primitives/complex.ts";
import { like } from "../../../primitives/elementwise.ts";
import { iota } from "../../../primitives/shape.ts";
import * as primitive from "../../../primitives/special.ts";
import { exp, expm1, log } from "../../../primitives/transcendental.ts";
import { horner, isPole, signOfGamma, special, withDerivatives } from "./define.ts";
import { logGammaRatio, STIRLING } from "./stirling.ts";

const { lgamma } = primitive;

/** `log |Γ(x)|`. */
export const gammaln: UnaryFunction = unary("gammaln", lgamma, promoteInexact);
/** The derivative of `gammaln`. */
export const digamma: UnaryFunction = unary("digamma", primitive.digamma, promoteInexact);
/** `gammainc(a, x)` is the regularized lower incomplete gamma function. */
export const gammainc: BinaryFunction = binary("gammainc", primitive.igamma, promoteInexact);
/** `gammaincc(a, x)` is `1 - gammainc(a, x)`, accurate for large `x`. */
export const gammaincc: BinaryFunction = binary("gammaincc", primitive.igammac, promoteInexact);
/** `log |beta(a, b)|`, accurate also when one argument is much the larger. */
export const betaln: BinaryFunction = binary("betaln", primitive.logBeta, promoteInexact);
/** The regularized incomplete beta function. As in JAX, it is differentiable in `x` only. */
export const betainc: (a: ArrayLike, b: ArrayLike, x: ArrayLike) => NDArray = special("betainc", 3, primitive.betainc);

function signWithPoles(x: NDArray): NDArray {
  return pick(x.ne(x).or(isPole(x).and(x.ne(0))), NaN, pick(x.eq(0).and(signbit(x)), -1, signOfGamma(x)));
}

/** The sign of `Γ(x)`; NaN at the negative integers. */
export const gammasgn: UnaryFunction = special("gammasgn", 1, signWithPoles);

/** The principal branch, for a real part of at least 1/2: Stirling's series, `shift` steps to the right. */
function rightLogGamma(z: NDArray): NDArray {
  const shift = z.dtype === "complex64" ? 2 : 8, far = z.add(shift), inverse = far.pow(-1);
  const series = horner(inverse.pow(2), shift === 2 ? STIRLING.slice(0, 5) : STIRLING).mul(inverse);
  const stirling = far.sub(0.5).mul(log(far)).sub(far).add(series).add(Math.log(2 * Math.PI) / 2);
  // The angles of two factors add up to less than π, so one logarithm serves both.
  return range(shift / 2).reduce((sum, k) => sum.sub(log(z.add(2 * k).mul(z.add(2 * k + 1)))), stirling);
}

/** In the upper half plane, `log sin(πz)` is `log(1 - exp(2πiz)) - iπz + iπ/2 - log 2`, with no cut and no overflow. */
function complexLogGamma(z: NDArray): NDArray {
  const isBelow = signbit(imag(z)), upper = pick(isBelow, conj(z), z), x = real(upper), y = imag(upper);
  const isLeft = x.lt(0.5), right = rightLogGamma(pick(isLeft, upper.neg().add(1), upper));
  const turn = pick(isLeft, complex(y.neg(), x.sub(roundToEven(x))), -1).mul(2 * Math.PI);
  const logSine = log(expm1(turn).neg()).add(complex(y, x.neg().add(0.5)).mul(Math.PI));
  const value = pick(isLeft, logSine.add(right).neg().add(Math.log(2 * Math.PI)), right);
  return pick(isPole(x).and(y.eq(0)), complex(like(x, NaN), like(x, NaN)), pick(isBelow, conj(value), value));
}

/** The principal branch of `log Γ(x)`. It is NaN for a real `x` up to 0; {@linkcode gammaln} takes the magnitude. */
export const loggamma: UnaryFunction = special(
  "loggamma",
  1,
  (x) => isComplex(x.dtype) ? complexLogGamma(x) : pick(x.le(0), NaN, lgamma(x)),
  { takesComplex: true },
);

/** The gamma function. */
export const gamma: UnaryFunction = special(
  "gamma",
  1,
  (x) => isComplex(x.dtype) ? exp(complexLogGamma(x)) : signWithPoles(x).mul(exp(lgamma(x))),
  { takesComplex: true },
);

/** `beta(a, b)` is `Γ(a) Γ(b) / Γ(a + b)`. */
export const beta: BinaryFunction = special("beta", 2, (a, b) => {
  const sign = signWithPoles(a).mul(signWithPoles(b)).mul(signWithPoles(a.add(b)));
  return sign.mul(exp(primitive.logBeta(a, b)));
});

const floatFactorial = special("factorial", 1, (n) => pick(n.lt(0), 0, exp(lgamma(n.add(1)))));

/** `Γ(n + 1)`, as a float, and 0 for negative `n`. As in JAX, `exact` can only be false. */
export function factorial(n: ArrayLike, ...rest: Args<["exact"], never, { exact?: false }>): NDArray {
  if (!checkArguments("factorial", { n }, rest, "exact: flag").exact) return floatFactorial(n);
  throw new RangeError("factorial: exact results overflow every integer dtype; leave the option out to get a float");
}

function binomial(n: NDArray, k: NDArray): NDArray {
  const isValid = k.ge(0).and(k.le(n)), total = pick(isValid, n, 0), taken = pick(isValid, k, 0);
  return pick(isValid, exp(primitive.logBeta(taken.add(1), total.sub(taken).add(1)).neg()).div(total.add(1)), 0);
}

const combinations = special("comb", 2, binomial);
const multisets = special("comb", 2, (n, k) => pick(k.eq(0).and(n.ge(0)), 1, binomial(n.add(k).sub(1), k)));

/** The number of ways to take `k` of `n` things, as a float. */
export function comb(n: ArrayLike, k: ArrayLike, ...rest: Args<[], never, { repetition?: boolean }>): NDArray {
  return (checkArguments("comb", { n, k }, rest, "*, repetition: flag").repetition ? multisets : combinations)(n, k);
}

function risingFactorial(z: NDArray, m: NDArray): NDArray {
  const end = z.add(m);
  const sign = pick(isPole(end).and(isPole(z).not()), 1, signOfGamma(z).mul(signOfGamma(end)));
  return pick(m.eq(0), 1, sign.mul(exp(logGammaRatio(z, m, end))));
}

const pochhammer: typeof risingFactorial = withDerivatives(
  risingFactorial,
  (z, m) => primitive.digammaRise(z, m).mul(pochhammer(z, m)),
  (z, m) => primitive.digamma(z.add(m)).mul(pochhammer(z, m)),
);

/** The rising factorial: `poch(z, m)` is `Γ(z + m) / Γ(z)`. */
export const poch: BinaryFunction = special("poch", 2, pochhammer);

const sumOfLogGammas = fused((d: number, a: NDArray) => {
  const offsets = iota(a.dtype, [...a.shape, d], a.ndim).mul(0.5);
  return lgamma(a.reshape([...a.shape, 1]).sub(offsets)).sum(-1).add(d * (d - 1) / 4 * Math.log(Math.PI));
});

/** The logarithm of the multivariate gamma function of dimension `d`. */
export function multigammaln(a: ArrayLike, d: number): NDArray {
  checkArguments("multigammaln", { a, d }, arguments);
  const dimension = toInteger("multigammaln", "d", d);
  if (dimension < 0) throw new RangeError(`multigammaln: the dimension d cannot be ${dimension}; use 0 or more`);
  return sumOfLogGammas(dimension, promoteInexact("multigammaln", a)[0]);
}

const floatPolygamma = special("polygamma", 2, primitive.polygamma);

/** The derivative of `digamma` of the integer order `n`. */
export function polygamma(n: ArrayLike, x: ArrayLike): NDArray {
  checkArguments("polygamma", { n, x }, arguments);
  if (isWeakNumber(n) ? isWhole(n) : !isInexact(asArray("polygamma", n).dtype)) return floatPolygamma(n, x);
  throw new TypeError("polygamma: the order n must be a whole number or an integer array; convert it with astype");
}

const hurwitz = binary("zeta", primitive.zeta, promoteInexact);

/** The sum of `(q + n)^-s` over `n` from 0, for `s` above 1. Without `q` it is Riemann's zeta function. */
export function zeta(s: ArrayLike, ...rest: Args<["q"], never, { q?: ArrayLike | null }>): NDArray {
  return hurwitz(s, checkArguments("zeta", { s }, rest, "q: array | null").q ?? 1);
}
