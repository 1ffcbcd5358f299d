/**
 * Keeps XLA from seeing what an array holds, so that it neither folds it nor shares work that is done on it.
 *
 * No array goes through an `optimization_barrier`, which would give its buffer a second name. When XLA's GPU compiler
 * lets a kernel overwrite an operand, it checks the uses of only one name, so a kernel that reads both may be wrong.
 */
import type { NDArray } from "../../../core/array.ts";
import { scalar } from "../../../core/concrete.ts";
import { convertElementType } from "../../../primitives/convert.ts";
import { bitwiseOr, select } from "../../../primitives/logic.ts";
import { reshape, zeros } from "../../../primitives/shape.ts";
import { sliceInDim } from "../../../primitives/slicing.ts";
import { isConstant, latest, op } from "./writer.ts";

/** XLA's evaluator takes microseconds for each element. */
const MAX_FOLDED = 2 ** 14;

function hiddenTrue(): NDArray {
  const truth = scalar(1, "bool");
  return op("optimization_barrier", [truth], truth.aval);
}

/** `x`, kept from being reduced at compile time if it is a large constant. */
export function unfolded(x: NDArray): NDArray {
  return x.size > MAX_FOLDED && isConstant(x) ? select(hiddenTrue(), x, zeros(x.aval)) : x;
}

/** Copies of `arrays` that depend on the latest of them, so that work on them is done afresh, and no sooner. */
export function held(arrays: readonly NDArray[]): readonly NDArray[] {
  const last = latest(arrays.filter(({ size }) => size > 0));
  if (!last) return arrays;
  const first = reshape(last.shape.reduce((x, _, axis) => sliceInDim(x, 0, 1, 1, axis), last), []);
  const truth = bitwiseOr(hiddenTrue(), convertElementType(first, "bool"));
  return arrays.map((x) => select(truth, x, zeros(x.aval)));
}
