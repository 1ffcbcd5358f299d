/**
 * The probe of `solveIvp`. Steps that suit the solution can be far too long for its derivatives, as when it rests at an
 * equilibrium, so its tangent along one direction has its error controlled too.
 */
import type { NDArray } from "../../../core/array.ts";
import { isComplex, realOf } from "../../../core/dtype.ts";
import { arePresent, type Flags, merge, omit, pick, present } from "../../../core/lists.ts";
import type { Tangent } from "../../../core/primitive.ts";
import * as np from "../../../numpy/mod.ts";
import { complex } from "../../../primitives/complex.ts";
import { stopGradient } from "../../../primitives/convert.ts";
import { instantiate } from "../../../transforms/arguments/placement.ts";
import { callWithRule } from "../../../transforms/autodiff/closure.ts";
import { vjp } from "../../../transforms/autodiff/vjp.ts";
import { jvpFlat } from "../../../transforms/interpreters/forward.ts";
import { vmap } from "../../../transforms/mapping/vmap.ts";
import type { Point } from "../../solvers/dormand_prince.ts";
import { hasForwardMode } from "../../solvers/problem.ts";
import type { Equation } from "./radau.ts";

/** Where a probe points. */
export interface Probing {
  readonly consts: readonly NDArray[];
  /** Its direction in each of the constants. */
  readonly seeds: readonly Tangent[];
  /** Its direction in the arrays that change along the solution. */
  readonly probe: readonly NDArray[];
}

/** A direction in which to move the `seed`th array `x`, with no pattern that a problem is likely to share. */
export function probeDirection(x: NDArray, seed: number): NDArray {
  const wave = np.sin(np.arange(x.size, { dtype: realOf(x.dtype) }).add(seed + 1).mul(2.4)).reshape(x.shape);
  return np.maximum(np.abs(stopGradient(x)), 1).mul(wave.div(2).add(1)).astype(x.dtype);
}

/**
 * The tangents of the results of `f`, when its constants move in the directions `seeds` and its arrays along `probe`.
 */
export function alongProbe(
  { consts, seeds, probe }: Probing,
  arrays: NDArray[],
  f: (consts: NDArray[], arrays: NDArray[]) => NDArray[],
): NDArray[] {
  const primals = [...consts, ...arrays].map((x) => stopGradient(x));
  const run = (all: NDArray[]): NDArray[] => f(all.slice(0, consts.length), all.slice(consts.length));
  const [results, changes] = jvpFlat("solveIvp", "forward", primals, [...seeds, ...probe], run);
  return instantiate(changes, results);
}

/** A rate as a function of the state, the time and the constants, in one list. */
type Rate = (operands: NDArray[]) => NDArray;

/**
 * The tangent of `rate`, from reverse mode. If it `isExact`, that takes a pass for each element of the state. Otherwise
 * two passes give a stand-in that asks as much of a step: the transposed Jacobian has the same eigenvalues, and a
 * weighted sum of what the constants add changes as fast as its terms do.
 */
function tangentByReverse(rate: Rate, operands: NDArray[], tangents: Tangent[], isExact: boolean): NDArray {
  const [y] = operands;
  const directions = [tangents[0] ?? np.zerosLike(y), ...present(tangents.slice(1))];
  const isMoved = arePresent(tangents).with(0, true);
  const moving = (...moved: NDArray[]): NDArray => rate(merge(isMoved, moved, omit(operands, isMoved)));
  const [, pull] = vjp(moving, ...pick(operands, isMoved));
  const terms = (weights: NDArray): NDArray[] =>
    pull(weights).map((cotangent, i) => cotangent.mul(directions[i]).sum().real.astype(y.dtype));
  if (isExact) return vmap((row: NDArray) => np.stack(terms(row)).sum())(np.eye(y.size, { dtype: y.dtype }));
  const wave = probeDirection(np.zerosLike(y.real), 0).div(Math.sqrt(y.size));
  const weights = isComplex(y.dtype) ? complex(wave, wave.mul(0.6)) : wave;
  return terms(weights).slice(1).reduce((sum, term) => sum.add(weights.mul(term)), pull(directions[0])[0]);
}

/**
 * `equation`, with a forward mode for the probe if a `customVjp` leaves it none in the state and the constants that are
 * `moved`. A method that `isImplicit` filters the probe's error with the Jacobian, and so needs the true tangent.
 */
export function probedEquation(
  equation: Equation,
  consts: readonly NDArray[],
  moved: Flags,
  start: Point,
  isImplicit: boolean,
): Equation {
  const rate: Rate = ([y, t, ...given]) => equation.rate(given, t, y);
  if (hasForwardMode(rate, [start.y, start.t, ...consts], [true, false, ...moved])) return equation;
  return {
    ...equation,
    rate: (given, t, y) =>
      callWithRule("rate", [y, t, ...given], (operands) => [rate(operands)], (operands, tangents, results) => {
        return [results, [tangentByReverse(rate, operands, tangents, isImplicit)]];
      })[0],
  };
}
