/** Traces a loop's body: settles the dtypes of numbers in the carry, and checks that the body keeps its types. */
import type { NDArray } from "../../core/array.ts";
import type { Aval } from "../../core/aval.ts";
import { defaultFloat, isInteger } from "../../core/dtype.ts";
import { Jaxpr } from "../../core/jaxpr.ts";
import { isWeakNumber } from "../../core/numbers.ts";
import { flatten, flattenUpTo, showLeaf, type TreeDef, unflatten } from "../../core/tree.ts";
import { flattenValues, toValues, type Value, valueToArray } from "../../transforms/leaves.ts";
import { cut, type Flags, omit, pick } from "../../transforms/lists.ts";
import { type Staged, stageValues } from "../../transforms/staged_numbers.ts";
import type { Closed } from "../../transforms/staging.ts";
import { toArray } from "../operands.ts";

/** One turn of a loop: from the carry and other operands to the next carry and other results. */
export type Turn = (carry: unknown, operands: NDArray[]) => [carry: unknown, results: readonly NDArray[]];

/** A body whose inputs are its constants, the carry and the operands, and the carry that it starts with. */
export interface TracedLoop extends Closed {
  readonly carry: NDArray[];
  readonly def: TreeDef;
}

/** The leaves of the `next` carry, which must have the structure `def`. */
export function readCarry(caller: string, def: TreeDef, next: unknown): Value[] {
  const [leaves, nextDef] = flatten(next);
  if (!def.equals(nextDef)) {
    flattenUpTo(def, next, { caller, expected: "the initial carry", actual: "the body's carry" });
    throw new TypeError(
      `${caller}: the carry goes in with the structure ${def}, but the body returns ${nextDef}; keep the structure`,
    );
  }
  return toValues(caller, "the body's carry", leaves, def);
}

/** `next`, which is to follow leaf number `index` of the carry, as an array of its type `aval`. */
export function keepingType(caller: string, def: TreeDef, index: number, aval: Aval, next: Value): NDArray {
  const array = toArray(caller, next, aval.dtype);
  if (array.aval.equals(aval)) return array;
  const remedy = array.dtype === aval.dtype
    ? "start with an array of the final shape, as from np.zeros, and keep that shape"
    : "start with that dtype, or convert the result with astype";
  throw new TypeError(
    `${caller}: ${showLeaf("carry", def, index)} goes in as ${aval}, but the body returns ${array.aval}; a carry ` +
      `must keep its type, so ${remedy}`,
  );
}

/** Traces `turn` on a carry that starts as `init` and on operands of the types `avals`. */
export function traceLoop(caller: string, init: unknown, avals: readonly Aval[], turn: Turn): TracedLoop {
  const [initial, def] = flattenValues(caller, "init", init);
  let next: Value[] = [];
  const trace = (carry: readonly Value[]): Staged =>
    stageValues(caller, [...carry, ...avals], (args) => {
      const [leaves, operands] = cut(args, carry.length);
      const [returned, results] = turn(unflatten(def, leaves), operands);
      next = readCarry(caller, def, returned);
      if (carry.some(isWeakNumber)) return [];
      return next.map((value, i) => keepingType(caller, def, i, leaves[i].aval, value)).concat(results);
    });
  const settle = (carry: readonly Value[]): TracedLoop => {
    const { jaxpr, consts, numbers } = trace(carry);
    if (!carry.some(isWeakNumber)) return { jaxpr, consts, carry: carry as NDArray[], def };
    // Numbers that meet only numbers give the default float, so it counts once no other dtype is left to find.
    const adapted = carry.map((value, i) => {
      const result = next[i], dtype = typeof result === "number" ? defaultFloat() : result.dtype;
      return isWeakNumber(value) && dtype !== defaultFloat() ? toArray(caller, value, dtype) : value;
    });
    if (adapted.some((value, i) => !Object.is(value, carry[i]))) return settle(adapted);
    try {
      return settle(carry.map((value) => valueToArray(value)));
    } catch (error) {
      // A counter that starts as 0 and also serves as an index works only as an integer.
      const counters = carry.map((_, i) => numbers[i]?.dtypes.some(isInteger));
      if (!counters.includes(true)) throw error;
      return settle(carry.map((value, i) => counters[i] ? toArray(caller, value, "int32") : value));
    }
  };
  return settle(initial);
}

/** Which of the `count` carried inputs, that follow the constants, a `body` returns unchanged. */
export function unchangedCarry({ jaxpr, consts }: Closed, count: number): Flags {
  return jaxpr.outputs.slice(0, count).map((output, i) => output === jaxpr.inputs[consts.length + i]);
}

/** The inputs or operands of a loop with the `unchanged` part of the carry moved in front, to join the constants. */
export function unchangedFirst<T>(operands: readonly T[], constCount: number, unchanged: Flags): T[] {
  const [consts, carry, rest] = cut(operands, constCount, unchanged.length);
  return [...consts, ...pick(carry, unchanged), ...omit(carry, unchanged), ...rest];
}

/** `body` with the `unchanged` part of its carry as constants, so that no derivative stores it for each step. */
export function withoutUnchanged(body: Jaxpr, constCount: number, unchanged: Flags): Jaxpr {
  return new Jaxpr(unchangedFirst(body.inputs, constCount, unchanged), body.equations, omit(body.outputs, unchanged));
}
