/** Arithmetic on elements that may be real or complex, so that each factorization is written once for both. */
import { type DType, realOf } from "../../../core/dtype.ts";
import * as ir from "../../ir/build.ts";
import { eachPart, isPair, real } from "../../ir/elements.ts";
import type { Expr } from "../../ir/expr.ts";
import type { Value } from "../../ir/graph.ts";
import * as complex from "../math/complex.ts";

/** The gap between 1 and the next number of a 32- or 64-bit `dtype`. */
export function epsilonOf(dtype: DType): number {
  return realOf(dtype) === "float64" ? 2 ** -52 : 2 ** -23;
}

/** The real part and, if there is one, the imaginary part. */
export function partsOf(x: Value): Expr[] {
  return isPair(x) ? [x.re, x.im] : [x];
}

/** The real part. */
export function realPart(x: Value): Expr {
  return partsOf(x)[0];
}

/** The imaginary part, which is 0 for a real element. */
export function imaginaryPart(x: Value): Expr {
  return isPair(x) ? x.im : ir.constant(0, x.type);
}

/** The real `x` as an element of the same kind as `model`. */
export function like(model: Value, x: Expr | number): Value {
  const { type } = realPart(model), re = typeof x === "number" ? ir.constant(x, type) : x;
  return isPair(model) ? { re, im: ir.constant(0, type) } : re;
}

/** `a + b`. */
export function add(a: Value, b: Value): Value {
  return eachPart([a, b], ir.add);
}

/** `a - b`. */
export function sub(a: Value, b: Value): Value {
  return eachPart([a, b], ir.sub);
}

/** `-x`. */
export function neg(x: Value): Value {
  return eachPart([x], ir.neg);
}

/** The complex conjugate. */
export function conj(x: Value): Value {
  return isPair(x) ? complex.conj(x) : x;
}

/** `x` times a real `factor`. */
export function times(x: Value, factor: ir.Operand): Value {
  return eachPart([x], (part) => ir.mul(part, factor));
}

/** `x` divided by a real `divisor`. */
export function over(x: Value, divisor: ir.Operand): Value {
  return eachPart([x], (part) => ir.div(part, divisor));
}

/** `a * b`. */
export function mul(a: Value, b: Value): Value {
  return isPair(a) && isPair(b) ? complex.mul(a, b) : ir.mul(real(a), real(b));
}

/** `a * b + c`, fused where the device can. */
export function mulAdd(a: Value, b: Value, c: Value): Value {
  return isPair(a) ? add(mul(a, b), c) : ir.fma(a, real(b), real(c));
}

/** The larger of the magnitudes of the parts. */
export function largestPart(x: Value): Expr {
  return partsOf(x).map(ir.abs).reduce((a, b) => ir.max(a, b));
}

/** `a / b`, with no overflow on the way. */
export function div(a: Value, b: Value): Value {
  if (!isPair(b)) return over(a, b);
  const size = largestPart(b), unit = over(b, size);
  return over(mul(a, conj(unit)), ir.mul(size, squared(unit)));
}

/** The squared magnitude. */
export function squared(x: Value): Expr {
  return realPart(mul(x, conj(x)));
}

/** `x`, or 1 in place of 0: a safe divisor for a numerator that is 0 whenever `x` is. */
export function orOne(x: Expr): Expr {
  return ir.select(ir.eq(x, 0), 1, x);
}

/** The magnitude, with no overflow or underflow on the way. */
export function magnitude(x: Value): Expr {
  if (!isPair(x)) return ir.abs(x);
  const size = largestPart(x);
  return ir.mul(size, ir.sqrt(squared(over(x, orOne(size)))));
}

/** `sqrt(a^2 + b^2)`. */
export function hypot(a: Expr, b: Expr): Expr {
  return magnitude({ re: a, im: b });
}

/** `|re| + |im|`, the cheap measure by which LAPACK picks pivots. */
export function taxicab(x: Value): Expr {
  return partsOf(x).map(ir.abs).reduce((a, b) => ir.add(a, b));
}

/** `x`, negated if `sign` is negative. */
export function signedBy(x: Value, sign: Expr): Value {
  return eachPart([x], (part) => ir.select(ir.lt(sign, 0), ir.neg(part), part));
}

/** The principal square root. */
export function sqrt(x: Value): Value {
  if (!isPair(x)) return ir.sqrt(x);
  const larger = ir.sqrt(ir.mul(ir.add(magnitude(x), ir.abs(x.re)), 0.5));
  const smaller = ir.div(ir.abs(x.im), ir.mul(orOne(larger), 2)), isLeft = ir.lt(x.re, 0);
  return { re: ir.select(isLeft, smaller, larger), im: real(signedBy(ir.select(isLeft, larger, smaller), x.im)) };
}

/** The largest power of two not above the positive `x`, clamped to the range where its reciprocal is normal too. */
export function powerOfTwo(x: Expr): Expr {
  const [bits, exponentMask, limit] = x.type === "float64"
    ? ["uint64", 0x7ffn << 52n, 2 ** 1021] as const
    : ["uint32", 0x7f800000, 2 ** 125] as const;
  return ir.bitcast(ir.and(ir.bitcast(ir.min(ir.max(x, 1 / limit), limit), bits), exponentMask), x.type);
}

/** `value`, less each of `terms` times its weight, in order. */
export function withoutProducts(value: Value, weights: readonly Value[], terms: readonly Value[]): Value {
  return terms.reduce((total, term, i) => mulAdd(neg(weights[i]), term, total), value);
}
