/**
 * Reductions, running totals, sorts and products in plain JavaScript. Their lowerings change with the shape and are the
 * same eagerly and under `jit`, so the reference uses these wherever it can read its operands exactly.
 */
import { isComplex, isFloat, isInteger, isWide } from "../../core/dtype.ts";
import { STORED_AS } from "../../core/host_data.ts";
import { invertPermutation, otherAxes, sizeOf } from "../../core/shape.ts";
import { lax, numpy as np } from "../../mod.ts";

const sizesOf = (x, axes) => axes.map((axis) => x.shape[axis]);

function arrayOf(values, shape, dtype) {
  return np.array(new (isInteger(dtype) ? STORED_AS[dtype] : Float32Array)(values), { dtype }).reshape(shape);
}

/** The elements of `x`, as a row over `axes` for each point of `kept`. */
function rowsOf(x, axes, kept = otherAxes(x.ndim, axes)) {
  const values = lax.transpose(x, [...kept, ...axes]).dataSync(), length = sizeOf(sizesOf(x, axes));
  return Array.from({ length: x.size / length }, (_, i) => values.subarray(i * length, (i + 1) * length));
}

/** `x` with each row along `axis` replaced by what `f` makes of it, which has `dtype`. */
function mapRows(x, axis, dtype, f) {
  const order = [...otherAxes(x.ndim, [axis]), axis], values = new Float64Array(x.size);
  rowsOf(x, [axis]).forEach((row, i) => values.set(f(row), i * row.length));
  return lax.transpose(arrayOf(values, sizesOf(x, order), dtype), invertPermutation(order));
}

function combinerOf(name, dtype) {
  const prod = isFloat(dtype) ? (a, b) => a * b : Math.imul;
  const logic = { and: (a, b) => a & b, or: (a, b) => a | b, xor: (a, b) => a ^ b };
  return { sum: (a, b) => a + b, prod, max: Math.max, min: Math.min, ...logic }[name.toLowerCase()];
}

const reduction = (name) => (x, axes) => {
  const combine = combinerOf(name, x.dtype), totals = rowsOf(x, axes).map((row) => row.reduce((a, b) => combine(a, b)));
  return arrayOf(totals, sizesOf(x, otherAxes(x.ndim, axes)), x.dtype);
};

const running = (name) => (x, axis, reverse) => {
  const combine = combinerOf(name, x.dtype);
  return mapRows(x, axis, x.dtype, (row) => {
    const totals = Float64Array.from(reverse ? row.toReversed() : row);
    for (let i = 1; i < totals.length; i++) totals[i] = combine(totals[i - 1], totals[i]);
    return reverse ? totals.reverse() : totals;
  });
};

const argument = (extreme) => (x, axis, dtype) => {
  const places = rowsOf(x, [axis]).map((row) => {
    const best = row.reduce((a, b) => extreme(a, b));
    return row.findIndex((value) => value === best || Number.isNaN(value));
  });
  return arrayOf(places, x.shape.toSpliced(axis, 1), dtype);
};

const OPERATIONS = {
  ...Object.fromEntries(["Sum", "Prod", "Max", "Min", "And", "Or", "Xor"].map((n) => [`reduce${n}`, reduction(n)])),
  ...Object.fromEntries(["sum", "prod", "max", "min"].map((name) => [`cum${name}`, running(name)])),
  argmax: argument(Math.max),
  argmin: argument(Math.min),
  sort: (x, axis) => mapRows(x, axis, x.dtype, (row) => row.toSorted()),
  dotGeneral(x, y, [summed, batch]) {
    const free = [x, y].map((side, i) => otherAxes(side.ndim, [...summed[i], ...batch[i]]));
    const [left, right] = [x, y].map((side, i) => rowsOf(side, summed[i], [...batch[i], ...free[i]]));
    const [m, n] = [x, y].map((side, i) => sizeOf(sizesOf(side, free[i]))), times = combinerOf("prod", x.dtype);
    const values = new Float64Array(left.length * n).map((_, at) => {
      const row = Math.floor(at / n), a = left[row], b = right[Math.floor(row / m) * n + at % n];
      let total = 0;
      for (let k = 0; k < a.length; k++) total += times(a[k], b[k]);
      return total;
    });
    return arrayOf(values, [...sizesOf(x, [...batch[0], ...free[0]]), ...sizesOf(y, free[1])], x.dtype);
  },
};

/** `lax[name](...args)`, computed on the host if this is the reference and the values allow it. */
export function apply({ rules }, name, ...args) {
  const { dtype } = args[0], isExact = !rules.isSmooth && !rules.isDifferentiated;
  const isOnHost = rules.isUnrolled && isExact && !isWide(dtype) && !isComplex(dtype) &&
    args.every((x) => x.size !== 0);
  return (isOnHost ? OPERATIONS : lax)[name](...args);
}
