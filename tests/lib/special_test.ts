/** Identities of the special functions, in ranges where JAX gives no answer or a rough one, and their refusals. */
import { assertEquals, assertThrows } from "@std/assert";
import { describe, it } from "@std/testing/bdd";
import { grad, lax, numpy as np, scipy, vmap } from "../../mod.ts";
import { assertClose } from "../support/arrays.ts";
import { describeOnDevices } from "../support/devices.ts";

// Recorded values of the hypergeometric functions are mpmath's, at 50 digits.
const { special } = scipy;
const relative = (rtol) => ({ rtol, atol: 0 });

describeOnDevices("scipy.special", (it) => {
  it("gives the incomplete gamma function for shapes of any size", () => {
    const shapes = [1e3, 1e5, 9e5, 1e7, 1e30], a = np.array(shapes);
    assertClose(special.gammainc(a, a), shapes.map((a) => 0.5 + 1 / (3 * Math.sqrt(2 * Math.PI * a))), { atol: 5e-5 });
  });

  it("gives hyp1f1 for large parameters of either sign", () => {
    const [a, b, x, expected] = np.array([
      [-50.5, 2, 30, 3610.29211],
      [60.25, 1.5, -40, 1.09286885e-11],
      [-100, 1, 50, 4.84742087e9],
      [2, 1e5, -5e4, 0.444442963],
      [3, -20.5, 12, -4.54656021e12],
      [0.5, 1000, -1e6, 0.0315951464],
      [1, -20000.5, 1, 0.999950004],
    ]).T;
    assertClose(special.hyp1f1(a, b, x), expected, relative(1e-4));
  });

  it("keeps betaln accurate when one argument is huge", () => {
    assertClose(special.betaln(1, np.array([1e3, 1e9, 1e30])), [1e3, 1e9, 1e30].map((b) => -Math.log(b)));
  });

  it("gives the even values of Riemann's zeta function", () => {
    assertClose(special.zeta(np.array([2, 4, 200])), [Math.PI ** 2 / 6, Math.PI ** 4 / 90, 1]);
  });

  it("ends its loops on hopeless input", () => {
    const x = np.array([NaN, -1e30]);
    assertClose(special.zeta(2, x.add(0.5)), [NaN, Infinity]);
    assertClose(special.gammainc(x, 1), [NaN, NaN]);
    assertClose(special.expi(x), [NaN, 0]);
  });
});

describe("scipy.special", () => {
  it("continues hyp2f1 to large negative arguments and close to 1", () => {
    const xs = [-1000, -3, -0.5, 0.75, 0.875, 0.99999].map(Math.fround);
    assertClose(special.hyp2f1(1, 1, 2, np.array(xs)), xs.map((x) => -Math.log1p(-x) / x), relative(1e-5));
  });

  it("gives hyp1f1 where its series would cancel or overflow", () => {
    const xs = [-5000, -75, -30, 20, 80];
    assertClose(special.hyp1f1(1, 2, np.array(xs)), xs.map((x) => Math.expm1(x) / x), relative(2e-5));
  });

  it("gives hyp2f1 for large parameters of either sign", () => {
    const [a, b, c, x, expected] = np.array([
      [-40.5, 41.5, 1, 0.375, -0.12519901],
      [-200, 201, 1, 0.25, -0.015650531],
      [30.5, 20.25, 3, -2, -5.73326535e-16],
      [25, 30.5, 4.5, -0.125, 1.43268426e-5],
      [2, 3, 1e5, 1, 1.00006],
      [1.75, -25.625, -25.5, 1 - 2 ** -12, 1005885.58],
      [6.5, 9, -12.25, -0.75, -44.311682],
      [-30, 2.5, 4, 1.5, 0.00042181178],
    ]).T;
    assertClose(special.hyp2f1(a, b, c, x), expected, relative(1e-4));
  });

  it("differentiates hyp1f1 in the parameter that makes it a polynomial", () => {
    assertClose(grad((a) => special.hyp1f1(a, 2, 30))(-20), 14001.38, relative(1e-4));
  });

  it("gives hypergeometric functions at their zeros, poles and limits, and NaN where it has no digits", () => {
    const [a, b, x, expected] = np.array([
      [-1, 1, 1, 0],
      [-1, -2, 3, 2.5],
      [-3, -2, 1, Infinity],
      [1, -2, 0, 1],
      [1, Infinity, 1, 1],
      [-0.5, 2, 1e7, -Infinity],
      [-149, -108.5, 40.25, NaN],
    ]).T;
    assertClose(special.hyp1f1(a, b, x), expected);
    assertClose(special.hyp2f1(1, 1, 2, np.array([-Infinity, 0, 1, 2, NaN, -1])), [
      0,
      1,
      Infinity,
      Infinity,
      NaN,
      Math.LN2,
    ]);
  });

  it("keeps the precision of ratios of large gamma functions, and of their derivatives", () => {
    const [z, m] = [np.array([-100000.5, -100000.25, -1e5]), np.array([2, 0.5, 2])];
    assertClose(special.poch(z, m), [100000.5 * 99999.5, -316.22856, 1e5 * 99999], relative(1e-5));
    assertClose(grad((z) => special.poch(z, 0.5))(1e6), 5e-4, relative(1e-5));
    assertClose(grad((a) => special.betaln(a, 2))(1e6), -1 / 1e6 - 1 / (1e6 + 1), relative(1e-5));
  });

  it("differentiates hyp2f1 where one Taylor step meets the next", () => {
    const xs = [-3, 0.75, 0.875], slopes = xs.map((x) => 1 / (x * (1 - x)) + Math.log1p(-x) / x ** 2);
    assertClose(vmap(grad((x) => special.hyp2f1(1, 1, 2, x)))(np.array(xs)), slopes, relative(2e-5));
  });

  it("gives the Bessel functions at 0, where their derivatives have limits", () => {
    assertClose(special.besselJn(0, { v: 2 }), [1, 0, 0]);
    assertEquals([grad(special.i0)(0).item(), grad(special.i1)(0).item()], [0, 0.5]);
  });

  it("refuses what it cannot do", () => {
    assertThrows(() => special.ndtr(lax.complex(1, 2)), TypeError, "ndtr: expected real values");
    assertThrows(() => special.xlogy(1), TypeError, "xlogy");
    assertThrows(() => special.logNdtr(1, 31), RangeError, "seriesOrder");
    assertThrows(() => special.besselJn(1), TypeError, "v is missing");
    assertThrows(() => special.sphHarmY(1, 0, 1, 1, { diffN: 1 }), RangeError, "diffN");
    assertThrows(() => special.multigammaln(2, -1), RangeError, "multigammaln");
  });
});
