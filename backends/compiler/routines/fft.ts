/**
 * The discrete Fourier transform in O(n log n) for every length: Stockham passes for lengths with small prime
 * factors, and Bluestein's convolution for the rest. Real and imaginary parts are kept apart, so that passes vectorize.
 */
import { affine, clamped, flatten, scaled } from "../../../core/ir/affine.ts";
import * as ir from "../../../core/ir/build.ts";
import type { Expr, ScalarType } from "../../../core/ir/expr.ts";
import type { Node, Pair, Position, Reader } from "../../../core/ir/graph.ts";
import { newAxis } from "../../../core/ir/intern.ts";
import type { Store } from "../../../core/ir/program.ts";
import { range, type Shape, sizeOf } from "../../../core/shape.ts";
import { real, scalarType } from "../elements.ts";
import { elementwise, formula, reshaped } from "../nodes.ts";
import { custom } from "../opaque.ts";
import { currentTarget } from "../session.ts";
import { butterfly, rootOfUnity, times } from "./fourier_arithmetic.ts";
import { partsOf } from "./parts.ts";

/** The largest prime that gets a pass of its own; its code grows with the square. */
const MAX_PRIME = 19;
/** Up to this length, a float32 estimate of `j * j / (2 * n)` leaves a remainder that fits int32. */
const MAX_CHIRP_LENGTH = 2 ** 26;

/** The real and the imaginary parts of an array. */
type Planes = readonly Node[];

function planes(
  shape: Shape,
  like: Planes,
  operands: readonly Node[],
  cost: number,
  at: (position: Position, read: Reader) => Pair,
): Planes {
  return (["re", "im"] as const).map((part) =>
    formula(shape, like[0].dtype, operands, (position, read) => at(position, read)[part], cost)
  );
}

function readPlanes([re, im]: Planes, position: Position, read: Reader): Pair {
  return { re: real(read(re, position)), im: real(read(im, position)) };
}

/** The radix of each pass, or `null` if `length` has a large prime factor. */
function radicesOf(length: number): number[] | null {
  const radices: number[] = [];
  for (const radix of [currentTarget().kind === "gpu" ? 8 : 4, 4, ...range(MAX_PRIME - 1).map((i) => i + 2)]) {
    for (; length % radix === 0; length /= radix) radices.push(radix);
  }
  return length === 1 ? radices : null;
}

/**
 * One pass over `x`, seen as `[outer, radix, count, stride]`: transforms along the second axis, multiplies output `k`
 * of column `p` by the twiddle `w^(k p)`, and writes `[outer, count, radix, stride]`.
 */
function stockhamPass(x: Planes, radix: number, count: number, stride: number): Planes {
  const { shape, dtype } = x[0], outer = shape[0], type = scalarType(dtype);
  const twiddles = count === 1
    ? []
    : planes([radix - 1, count], x, [], 30, ([k, p]) =>
      rootOfUnity(ir.mul(ir.add(ir.index(k), 1), ir.index(p)), radix * count, type));
  return custom([...x, ...twiddles], [{ shape, dtype }, { shape, dtype }], (inputs, outputs) => {
    const axes = [outer, count, stride].map(newAxis), [row, p, q] = axes;
    const load = (first: number, position: Parameters<typeof flatten>[0], sizes: Shape): Pair => {
      const [re, im] = [0, 1].map((part) => ir.load(inputs[first + part], flatten(position, sizes)));
      return { re, im };
    };
    const column = butterfly(range(radix).map((j) => load(0, [row, j, p, q], [outer, radix, count, stride])));
    const stores = column.flatMap((value, k) => {
      const { re, im } = k === 0 || count === 1 ? value : times(value, load(2, [k - 1, p], [radix - 1, count]));
      const address = flatten([row, p, k, q], [outer, count, radix, stride]);
      return [re, im].map((part, i): Store => ({ buffer: outputs[i], address, value: part, axes: [] }));
    });
    return [{ kind: "kernel", axes: axes.filter((axis) => axis.size > 1), inner: [], stores, collisions: [] }];
  });
}

/** `exp(-i pi j^2 / n)`. The square is reduced in integers, where it may wrap, since a float would lose the angle. */
function chirp(j: Expr, n: number, type: ScalarType): Pair {
  const estimate = ir.convert(j, "float32");
  const turns = ir.convert(ir.mul(ir.mul(estimate, estimate), 0.5 / n), "int32");
  const rest = ir.sub(ir.mul(j, j), ir.mul(turns, 2 * n));
  return rootOfUnity(ir.sub(rest, ir.mul(ir.div(rest, 2 * n), 2 * n)), 2 * n, type);
}

/** Since `2 j k = j^2 + k^2 - (k - j)^2`, the transform is a convolution with a chirp, of any length from `2 n - 1`. */
function bluestein(x: Planes): Planes {
  const { shape, dtype } = x[0], n = shape[1], type = scalarType(dtype);
  if (n > MAX_CHIRP_LENGTH) {
    throw new RangeError(`fft: the length ${n} has a large prime factor and is above 2^26; pad it to a power of two`);
  }
  const length = Math.min(...[1, 3, 5].map((odd) => odd * 2 ** Math.ceil(Math.log2((2 * n - 1) / odd))));
  const longer = shape.with(1, length), origin = affine(0);
  const chirps = planes([n], x, [], 40, ([j]) => chirp(ir.index(j), n, type));
  const within = (j: Expr, { re, im }: Pair): Pair => ({
    re: ir.select(ir.lt(j, n), re, 0),
    im: ir.select(ir.lt(j, n), im, 0),
  });
  const signal = transformed(planes(longer, x, [...x, ...chirps], 6, (at, read) => {
    const j = clamped(at[1], 0, n - 1);
    return within(ir.index(at[1]), times(readPlanes(x, at.with(1, j), read), readPlanes(chirps, [j], read)));
  }));
  const filter = transformed(planes([1, length, 1], x, chirps, 6, (at, read) => {
    const distance = ir.min(ir.index(at[1]), ir.index(scaled(at[1], -1, length)));
    const { re, im } = readPlanes(chirps, [clamped(distance, 0, n - 1)], read);
    return within(distance, { re: ir.div(re, length), im: ir.div(im, -length) });
  }));
  const spectrum = planes(
    longer,
    x,
    [...signal, ...filter],
    4,
    (at, read) => times(readPlanes(signal, at, read), readPlanes(filter, [origin, at[1], origin], read)),
  );
  const convolution = inverted(spectrum);
  return planes(
    shape,
    x,
    [...convolution, ...chirps],
    4,
    (at, read) => times(readPlanes(convolution, at, read), readPlanes(chirps, [at[1]], read)),
  );
}

/** The transform of `x`, shaped `[outer, length, inner]`, along its second axis. */
function transformed(x: Planes): Planes {
  let [, count, stride] = x[0].shape;
  const radices = radicesOf(count);
  if (!radices) return bluestein(x);
  for (const radix of radices) {
    x = stockhamPass(x, radix, count /= radix, stride);
    stride *= radix;
  }
  return x;
}

/** Exchanging the two parts before and after turns the transform into its unscaled inverse. */
function inverted(x: Planes): Planes {
  return transformed(x.toReversed()).toReversed();
}

/** The unscaled transform of the complex `z` along `axis`, with a positive exponent if `inverse`. */
export function fourierTransform(z: Node, axis: number, inverse: boolean): Node {
  const { shape, dtype } = z;
  if (sizeOf(shape) === 0 || shape[axis] === 1) return z;
  const grouped = reshaped(z, [sizeOf(shape.slice(0, axis)), shape[axis], sizeOf(shape.slice(axis + 1))]);
  const parts = (inverse ? inverted : transformed)(partsOf(grouped));
  return reshaped(elementwise(dtype, parts, (re, im) => ({ re: real(re), im: real(im) }), { cost: 0 }), shape);
}
