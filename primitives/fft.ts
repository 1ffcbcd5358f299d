/** The discrete Fourier transform along one axis, and the transforms of real signals that are built on it. */
import { fourierTransform } from "../backends/compiler/routines/fft.ts";
import type { NDArray } from "../core/array.ts";
import { scalar } from "../core/concrete.ts";
import { isComplex, isWide } from "../core/dtype.ts";
import { mul } from "./arithmetic.ts";
import { bind } from "./bind.ts";
import { complex, conj, imag, real } from "./complex.ts";
import { convertElementType } from "./convert.ts";
import { rev } from "./shape.ts";
import { concatenate, sliceInDim } from "./slicing.ts";
import { checkAxes, linearPrimitive } from "./structural.ts";

const fftPrimitive = linearPrimitive<{ axis: number; inverse: boolean }>("fft", {
  shape(z, { axis }) {
    checkAxes("fft", z, [axis]);
    if (isComplex(z.dtype)) return z;
    throw new TypeError(`fft: cannot transform ${z}; convert it to a complex dtype with astype`);
  },
  // The matrix of the transform is symmetric.
  transpose: (cotangent, _z, { axis, inverse }) => fft(cotangent, axis, inverse),
  batch: (z, { axis, inverse }) => fft(z, axis + 1, inverse),
  lower: (z, { axis, inverse }) => fourierTransform(z, axis, inverse),
});

function fft(z: NDArray, axis: number, inverse: boolean): NDArray {
  return bind(fftPrimitive, [z], { axis, inverse })[0];
}

/** A transform over several axes. */
export interface FourierPlan {
  /** The axes. The last is the one that a real signal's spectrum has only half of. */
  readonly axes: readonly number[];
  /** Whether the exponent is positive. */
  readonly inverse: boolean;
  /** Which side is real, if either is. The other then holds only the frequencies from 0 up. */
  readonly real: "input" | "output" | null;
  /** The length of the signal along the last of `axes`. */
  readonly length: number;
  /** The factor that the result is multiplied by. */
  readonly scale: number;
}

/** The transform of `x`, which has the lengths that `plan` calls for. */
export function fourier(x: NDArray, { axes, inverse, real: side, length, scale }: FourierPlan): NDArray {
  const last = axes.at(-1)!,
    factor = (part: NDArray): NDArray => scale === 1 ? part : mul(part, scalar(scale, part.dtype));
  const overOthers = (z: NDArray): NDArray => axes.slice(0, -1).reduce((result, axis) => fft(result, axis, inverse), z);
  const z = convertElementType(x, isWide(x.dtype) ? "complex128" : "complex64");
  if (length === 0) return side === "output" ? real(sliceInDim(z, 0, 0, 1, last)) : z;
  if (side === "output") {
    const half = overOthers(z), mirrored = conj(rev(sliceInDim(half, 1, Math.ceil(length / 2), 1, last), [last]));
    return factor(real(fft(concatenate([half, mirrored], last), last, inverse)));
  }
  const whole = fft(z, last, inverse);
  const result = overOthers(side ? sliceInDim(whole, 0, Math.floor(length / 2) + 1, 1, last) : whole);
  return scale === 1 ? result : complex(factor(real(result)), factor(imag(result)));
}
