/**
 * The random choices of one step of a program, and the operands that it may use.
 *
 * In an exact program every float is a whole number, an infinity or NaN, and each value carries a bound on its
 * magnitude. Operands are cut down before a result could pass 2^23, so sums are the same in any order, and comparing,
 * sorting or rounding them is safe. In a smooth program floats are fractions near 1, and never decide anything.
 */
import { isComplex, isFloat, isInexact, isWide, itemSize, kindOf, realOf } from "../../core/dtype.ts";
import { STORED_AS } from "../../core/host_data.ts";
import { sizeOf } from "../../core/shape.ts";
import { lax, numpy as np } from "../../mod.ts";

export const INTEGERS = ["signed", "unsigned"];
export const INTEGRAL = ["bool", ...INTEGERS];
export const NUMBERS = [...INTEGERS, "float", "complex"];
export const ORDERED = [...INTEGRAL, "float"];
export const ANY = [...ORDERED, "complex"];

/** Numbers in [0, 1) that depend on `seed` alone. */
function streamOf(seed) {
  let state = Math.imul(seed, 0x2c1b3c6d);
  return () => {
    let bits = state = state + 0x9e3779b9 | 0;
    for (const factor of [0x7feb352d, 0x846ca68b]) bits = Math.imul(bits ^ bits >>> 15, factor);
    return ((bits ^ bits >>> 16) >>> 0) / 2 ** 32;
  };
}

export class Draw {
  /** The greatest magnitude of the floats that this step has handled so far. */
  bound = 1;

  /** `rules` hold for the whole program. `values` are `{ array, bound }`, and `back` counts back to the first operand. */
  constructor(rules, values, seed, back = 0) {
    Object.assign(this, { rules, values, back, next: streamOf(seed) });
  }

  /** A whole number from `low` to `high`. */
  int(low, high) {
    return low + Math.floor(this.next() * (high - low + 1));
  }

  chance(probability) {
    return this.next() < probability;
  }

  pick(list) {
    return list[this.int(0, list.length - 1)];
  }

  seed() {
    return this.int(0, 2 ** 30);
  }

  /** The numbers below `count`, in any order. */
  permutation(count) {
    const order = [];
    for (let i = 0; i < count; i++) order.splice(this.int(0, i), 0, i);
    return order;
  }

  axis(x) {
    return this.int(0, x.ndim - 1);
  }

  /** Some of the axes of `x`, and at least one if it has any. */
  axes(x) {
    return this.permutation(x.ndim).slice(0, this.chance(0.6) ? 1 : this.int(1, x.ndim)).sort();
  }

  /** A length for a new axis, of at most `most`. */
  length(most = Infinity) {
    return Math.max(1, Math.min(this.pick(this.rules.lengths), Math.floor(most)));
  }

  /** A shape of `rank` axes that the program may hold. */
  shape(rank) {
    const shape = [];
    for (let i = 0; i < rank; i++) {
      shape.splice(this.int(0, i), 0, this.length(this.rules.mostElements / sizeOf(shape)));
    }
    return shape;
  }

  dtype(kinds = ANY) {
    return this.pick(this.rules.dtypes.filter((dtype) => kinds.includes(kindOf(dtype))));
  }

  /** Those of `kinds` whose values are the same on every device, and so may be compared, rounded or counted. */
  exact(kinds) {
    return this.rules.isSmooth ? kinds.filter((kind) => INTEGRAL.includes(kind)) : kinds;
  }

  /** Those of `kinds` that may meet a continuous function with a kink, whose slope rounding could change. */
  kinked(kinds) {
    return this.rules.isDifferentiated ? this.exact(kinds) : kinds;
  }

  #floats(size, dtype, next) {
    const { isSmooth, hasNonFinite, least } = this.rules, values = new Float32Array(size);
    this.bound = Math.max(this.bound, least);
    for (let i = 0; i < size; i++) values[i] = isSmooth ? 2 * next() - 1 : Math.floor(9 * next()) - 4;
    // Only a few, or every sum would be NaN.
    for (let left = hasNonFinite ? this.int(0, Math.min(size, 3)) : 0; left > 0; left--) {
      values[this.int(0, size - 1)] = this.pick([NaN, Infinity, -Infinity, -0]);
    }
    return np.array(values, { dtype });
  }

  /** Small numbers, or also some at the ends of the range and some from anywhere in it. */
  #integers(size, dtype, next) {
    const isWild = this.chance(0.4), top = 1n << BigInt(8 * itemSize(dtype) - 1);
    const word = () => BigInt(Math.floor(next() * 2 ** 32));
    const choices = new STORED_AS[dtype](Math.min(size, 257)).map(() => {
      let value = BigInt(Math.floor(9 * next()) - (kindOf(dtype) === "signed" || isWild ? 4 : 0));
      if (isWild && next() < 0.6) value = next() < 0.4 ? top + value / 3n : word() << 32n | word();
      return isWide(dtype) ? value : Number(BigInt.asIntN(32, value));
    });
    const values = new STORED_AS[dtype](size);
    for (let i = 0; i < size; i++) values[i] = choices[i < choices.length ? i : Math.floor(next() * choices.length)];
    return np.array(values);
  }

  /** A new array, made on the host so that every device gets the same bits. */
  fresh(shape, dtype) {
    const next = streamOf(this.seed()), size = sizeOf(shape);
    if (isComplex(dtype)) return lax.complex(this.fresh(shape, realOf(dtype)), this.fresh(shape, realOf(dtype)));
    if (isFloat(dtype)) return this.#floats(size, dtype, next).reshape(shape);
    if (dtype !== "bool") return this.#integers(size, dtype, next).reshape(shape);
    const density = this.pick([0.5, 0.5, 1 / (size + 1), 1 - 1 / (size + 1)]);
    return np.array(new Uint8Array(size).map(() => next() < density), { dtype }).reshape(shape);
  }

  #use(value) {
    value.isUsed = true;
    if (isInexact(value.array.dtype)) this.bound = Math.max(this.bound, value.bound);
    return value.array;
  }

  /** `x` as `dtype`, or a new array where rounding would decide the result. */
  cast(x, dtype) {
    if (x.dtype === dtype) return x;
    const { isSmooth, isDifferentiated } = this.rules;
    if (isSmooth && isInexact(x.dtype) && !isInexact(dtype)) return this.fresh(x.shape, dtype);
    if (isComplex(x.dtype) && !isComplex(dtype)) x = this.pick([lax.real, lax.imag])(x);
    if (INTEGERS.includes(kindOf(x.dtype)) && isInexact(dtype)) {
      const isWhole = !isSmooth && !isDifferentiated && this.chance(0.2);
      if (!isWhole) x = lax.rem(x, isSmooth ? 2 : 5);
      this.bound = Math.max(this.bound, isWhole ? 2 ** 64 : isSmooth ? 1 : 4);
    }
    return lax.convertElementType(x, dtype);
  }

  /** The step's first operand, made to be of one of `kinds`, to have at least `rank` axes, and perhaps not be empty. */
  operand(kinds = ANY, rank = 0, mayBeEmpty = true) {
    let x = this.#use(this.values.at(-1 - this.back % this.values.length));
    // Reductions and slices would soon leave a large program with nothing large in it.
    if (x.size < this.rules.fewestElements && this.chance(0.5)) {
      const shape = this.shape(this.int(2, 3)), join = x.dtype === "bool" ? lax.ne : lax.add;
      x = join(...this.grown((b) => 2 * b, this.fitted(x, shape), this.fresh(shape, x.dtype)));
    }
    if (!mayBeEmpty && x.size === 0) x = this.fresh(x.shape.map((size) => size || 1), x.dtype);
    if (!kinds.includes(kindOf(x.dtype))) x = this.cast(x, this.dtype(kinds));
    return x.ndim >= rank ? x : x.reshape(this.factors(x.size, rank));
  }

  /** A shape of `rank` axes that holds `size` elements. */
  factors(size, rank) {
    const shape = Array(rank).fill(1);
    for (let factor = 2; size > 1; factor++) {
      for (; size % factor === 0; size /= factor) shape[this.int(0, rank - 1)] *= factor;
    }
    return size === 0 ? shape.with(this.int(0, rank - 1), 0) : shape;
  }

  /** `x` cut or repeated to `shape`. */
  fitted(x, shape) {
    const size = sizeOf(shape);
    if (`${x.shape}` === `${shape}`) return x;
    if (x.size === 0 || size === 0) return this.fresh(shape, x.dtype);
    if (x.ndim === shape.length && x.shape.every((length, axis) => length >= shape[axis])) {
      const starts = shape.map((length, axis) => this.int(0, x.shape[axis] - length));
      return lax.slice(x, starts, starts.map((start, axis) => start + shape[axis]));
    }
    return lax.slice(lax.broadcast(x, [Math.ceil(size / x.size)]).ravel(), [0], [size]).reshape(shape);
  }

  /** An array of `shape` and `dtype`: for choice an earlier value that fits as it is, or else any, or a new one. */
  other(shape, dtype) {
    const fitting = this.values.filter(({ array }) => `${array.shape}` === `${shape}`);
    if (this.chance(fitting.length > 0 ? 0.2 : 0.5)) return this.fresh(shape, dtype);
    const value = this.pick(fitting.length > 0 && this.chance(0.8) ? fitting : this.values);
    return this.cast(this.fitted(this.#use(value), shape), dtype);
  }

  /** An array that broadcasts against `x`. */
  partner(x, dtype = x.dtype) {
    if (this.chance(0.65)) return this.other(x.shape, dtype);
    return this.other(this.chance(0.3) ? [] : x.shape.map((size) => this.chance(0.5) ? 1 : size), dtype);
  }

  /** Indices into an axis of `length`, some repeated, negative or out of range. */
  indices(shape, length) {
    if (this.chance(0.3)) return this.other(shape, this.chance(0.6) ? "int32" : this.dtype(INTEGERS));
    const next = streamOf(this.seed()), margin = this.pick([0, 2, length + 2]);
    const values = new Int32Array(sizeOf(shape)).map(() => Math.floor(next() * (length + 2 * margin)) - margin);
    const indices = np.array(values).reshape(shape);
    return this.chance(0.5) ? indices : indices.add(lax.rem(this.other(shape, "int32"), 2));
  }

  /** `x` brought within `rules.least`, in a way that keeps it varied and keeps a slope. */
  tamed(x) {
    if (isComplex(x.dtype)) return lax.complex(this.tamed(lax.real(x)), this.tamed(lax.imag(x)));
    if (!isFloat(x.dtype)) return x;
    return this.rules.isSmooth ? lax.tanh(x.mul(0.5)) : x.sub(lax.floor(x.mul(0.125).add(0.5)).mul(8));
  }

  /** `arrays`, tamed if they must be, for an operation that takes magnitudes of `b` to `growth(b)`. */
  grown(growth, ...arrays) {
    const { least, most } = this.rules;
    if (growth(this.bound) > most && this.bound > least) {
      arrays = arrays.map((x) => this.tamed(x));
      this.bound = least;
    }
    this.bound = Math.max(this.bound, growth(this.bound));
    return arrays;
  }

  /** `x`, made fit to have `count` of its elements multiplied together. */
  multiplicands(x, count) {
    if (!isFloat(x.dtype)) return count > 4 && x.dtype !== "bool" ? lax.bitwiseOr(x, 1) : x;
    if (count <= 8) return this.grown((b) => b ** count, x)[0];
    return this.rules.isSmooth ? lax.tanh(x).div(count).add(1) : lax.sign(x.add(0.5));
  }
}
