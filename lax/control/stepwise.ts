/** Runs loops as JavaScript loops on real values, for `disableJit`. */
import type { NDArray } from "../../core/array.ts";
import { Aval } from "../../core/aval.ts";
import { type ConcreteArray, scalar } from "../../core/concrete.ts";
import { settings } from "../../core/config.ts";
import { defaultFloat, type DType } from "../../core/dtype.ts";
import { isWeakNumber, numberAs, TracedNumber } from "../../core/numbers.ts";
import type { Primitive } from "../../core/primitive.ts";
import { runsEagerly, Trace, withTrace } from "../../core/trace.ts";
import { unflatten } from "../../core/tree.ts";
import { bind } from "../../primitives/bind.ts";
import { flattenValues, ownResults, type Value, valueToArray } from "../../transforms/leaves.ts";
import { keepingType, readCarry } from "./carry.ts";

/** Whether control flow should run in JavaScript. */
export function runsStepwise(): boolean {
  return settings.disableJit && runsEagerly();
}

/** A number in a carry: an array to the body, but one that still takes the dtype that it meets. */
class KnownNumber extends TracedNumber {
  readonly #value: number;

  constructor(owner: Trace, value: number) {
    super(owner, new Aval([], defaultFloat()));
    this.#value = value;
  }

  override as(dtype: DType): NDArray {
    return numberAs(this.#value, dtype);
  }

  override isWhole(): boolean {
    return Number.isInteger(this.#value);
  }

  override check(check: (value: number) => void): void {
    check(this.#value);
  }

  override concrete(): ConcreteArray {
    return scalar(this.#value, this.dtype);
  }
}

class KnownNumberTrace extends Trace {
  override readonly stages = false;

  override process<P>(primitive: Primitive<P>, args: readonly NDArray[], params: P): NDArray[] {
    return withTrace(this.parent, () => bind(primitive, args.map((arg) => valueToArray(arg)), params));
  }
}

/** The carry of a loop that runs in JavaScript. */
export interface Stepper {
  /** The carry now. */
  current(): unknown;
  /** Replaces the carry, which must keep its types. */
  advance(next: unknown): void;
}

/** Calls `loop` to advance a carry that starts as `init`, and returns the last one. */
export function runStepwise(caller: string, init: unknown, loop: (stepper: Stepper) => void): unknown {
  const [initial, def] = flattenValues(caller, "init", init);
  const trace = new KnownNumberTrace(caller);
  let carry: Value[] = initial;
  const stepper: Stepper = {
    current: () => unflatten(def, carry.map((x) => typeof x === "number" ? new KnownNumber(trace, x) : x)),
    advance(next) {
      carry = readCarry(caller, def, next).map((value, i) => {
        const previous = carry[i];
        return isWeakNumber(previous) ? value : keepingType(caller, def, i, previous.aval, value);
      });
    },
  };
  if (initial.some(isWeakNumber)) trace.run(() => loop(stepper));
  else loop(stepper);
  return unflatten(def, ownResults(carry.map((value) => valueToArray(value)), initial));
}
