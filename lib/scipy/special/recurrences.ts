/** Bessel functions of integer order and spherical harmonics, by their three-term recurrences. */
import type { ArrayLike, NDArray } from "../../../core/array.ts";
import { readOptions } from "../../../core/options.ts";
import { refuseOptions } from "../../../core/stray_options.ts";
import type { Args } from "../../../core/keywords.ts";
import { foriLoop, scan } from "../../../lax/control_flow.ts";
import { fused, isAbsent, keywords, required, toCount } from "../../../numpy/arguments.ts";
import { pick } from "../../../numpy/comparison.ts";
import { arange, onesLike, zerosLike } from "../../../numpy/creation.ts";
import { checkReal } from "../../../numpy/elementwise.ts";
import { cast, expandAll, joinTypes, promoteInexact, promoteIntegral } from "../../../numpy/promotion.ts";
import { abs } from "../../../primitives/arithmetic.ts";
import { complex } from "../../../primitives/complex.ts";
import { concatenate } from "../../../primitives/slicing.ts";
import { cos, sin, sqrt } from "../../../primitives/transcendental.ts";

/**
 * Miller's backward recurrence on the ratios `J(k) / J(k - 1)`, which cannot overflow. `evens` is the sum of the even
 * orders from `k` on, over `J(k - 1)`, and `J(0) + 2 J(2) + 2 J(4) + ... = 1` fixes the scale.
 */
const besselOrders = fused(([order, start]: [number, number], z: NDArray): NDArray => {
  const [[, evens], ratios] = scan(
    ([above, evens]: NDArray[], k: NDArray) => {
      const divisor = k.astype(z.dtype).mul(2).sub(z.mul(above)), ratio = z.div(pick(divisor.eq(0), 1e-15, divisor));
      return [[ratio, ratio.mul(evens.add(k.mod(2).eq(0)))], ratio];
    },
    [zerosLike(z), zerosLike(z)],
    arange(1, start + 1),
    { reverse: true },
  );
  const first = evens.mul(2).add(1).pow(-1).reshape([1, ...z.shape]);
  return concatenate([first, ratios.get(`:${order}`)], 0).cumprod(0);
});

/** The options of {@linkcode besselJn}. */
export interface BesselOptions {
  /** The highest order. */
  v: number;
  /** The order that the recurrence starts from, 50 by default. It must be well above both `v` and `|z|`. */
  nIter?: number;
}

/** The Bessel functions of the first kind of the orders 0 to `v`, stacked along a new first axis. */
export function besselJn(z: ArrayLike, options: BesselOptions): NDArray {
  refuseOptions("besselJn", arguments, 2);
  const { v, nIter = 50 } = readOptions<BesselOptions>("besselJn", [options], [], ["v", "nIter"]);
  const order = toCount("besselJn", "v", required("besselJn", "v", v)), start = toCount("besselJn", "nIter", nIter);
  if (order > start) throw new RangeError(`besselJn: the order v = ${order} is above nIter = ${start}; raise nIter`);
  return besselOrders([order, start], checkReal("besselJn", promoteInexact("besselJn", z)[0]));
}

/** Each element climbs the diagonal of the normalized Legendre functions to its order, and then goes up in degree. */
const harmonics = fused((highest: number, n: NDArray, m: NDArray, theta: NDArray, phi: NDArray): NDArray => {
  const order = abs(m), x = cos(theta), across = abs(sin(theta));
  const coupling = (k: NDArray): NDArray =>
    sqrt(pick(k.gt(order), k.mul(k).sub(order.mul(order)), 0).div(abs(k.mul(k).mul(4).sub(1))));
  const [legendre] = foriLoop(1, highest + 1, (i: NDArray, [value, before]: NDArray[]) => {
    const k = i.astype(x.dtype), isDiagonal = k.le(order);
    const diagonal = value.mul(across).mul(sqrt(k.add(0.5).div(k))).neg();
    const upwards = value.mul(x).sub(before.mul(coupling(k.sub(1)))).div(pick(isDiagonal, 1, coupling(k)));
    return [pick(k.gt(n), value, pick(isDiagonal, diagonal, upwards)), value];
  }, [onesLike(x).div(Math.sqrt(4 * Math.PI)), zerosLike(x)]);
  const signed = pick(m.lt(0).and(order.mod(2).eq(1)), legendre.neg(), legendre);
  const size = pick(n.gt(highest), NaN, pick(order.gt(n), 0, signed));
  return complex(size.mul(cos(m.mul(phi))), size.mul(sin(m.mul(phi))));
});

/** The options of {@linkcode sphHarmY}. */
export interface HarmonicOptions {
  /** Holds SciPy's place among the arguments. Use `grad` for derivatives. */
  diffN?: null;
  /** The highest degree, which is needed under `jit`. A degree above it gives NaN. */
  nMax?: number | null;
}

/** The spherical harmonics of degree `n` and order `m`, at the polar angle `theta` and the azimuth `phi`. */
export function sphHarmY(
  n: ArrayLike,
  m: ArrayLike,
  theta: ArrayLike,
  phi: ArrayLike,
  ...rest: Args<["diffN", "nMax"], never, HarmonicOptions>
): NDArray {
  const { diffN, nMax } = keywords("sphHarmY", rest, ["diffN", "nMax"]);
  if (!isAbsent(diffN)) throw new RangeError("sphHarmY: diffN is not supported; use grad or jacfwd for derivatives");
  const indices = promoteIntegral("sphHarmY", n, m), angles = promoteInexact("sphHarmY", theta, phi);
  const highest = toCount("sphHarmY", "nMax", nMax ?? (typeof n === "number" ? n : indices[0].max()));
  const dtype = joinTypes(checkReal("sphHarmY", angles[0]).dtype, "float32");
  const [degree, order, polar, azimuth] = expandAll(
    "sphHarmY",
    [...indices, ...angles].map((x) => cast("sphHarmY", x, dtype)),
  );
  return harmonics(highest, degree, order, polar, azimuth);
}
