/**
 * What the solvers share. Each sees its unknowns as one vector, and a user's function as a program whose constants are
 * operands, so that it is compiled once and has derivatives in whatever that function closed over.
 */
import { NDArray } from "../../core/array.ts";
import { Aval } from "../../core/aval.ts";
import { describeValue } from "../../core/describe.ts";
import { defaultFloat, type DType, isComplex, isHalf, isInexact } from "../../core/dtype.ts";
import type { TypedArray } from "../../core/host_data.ts";
import { allEquations, type Jaxpr } from "../../core/jaxpr.ts";
import { avalsOf, type Flags, pick, spread } from "../../core/lists.ts";
import { sameShape, showShape } from "../../core/shape.ts";
import { flatten, flattenUpTo, showLeaf, type TreeDef, unflatten } from "../../core/tree.ts";
import { reversibleLoop } from "../../transforms/control/while_primitive.ts";
import * as np from "../../numpy/mod.ts";
import { commonType, joinTypes } from "../../numpy/promotion.ts";
import { stopGradient } from "../../primitives/convert.ts";
import { callClosed } from "../../transforms/interpreters/call.ts";
import { callWithRule, stageClosure } from "../../transforms/autodiff/closure.ts";
import { derive } from "../../transforms/interpreters/jaxpr_cache.ts";
import { currentMode, jvpFlat } from "../../transforms/interpreters/forward.ts";
import { callTraced } from "../../transforms/arguments/functions.ts";
import { jacfwd, jacrev } from "../../transforms/autodiff/jacobians.ts";
import { flattenArrays, toValues, valueToArray } from "../../transforms/arguments/leaves.ts";
import { type Closed, stage } from "../../transforms/interpreters/staging.ts";
import type { AnyFunction, Arrays } from "../../transforms/arguments/types.ts";
import { joinArrays, splitArrays } from "../ravel.ts";

/** An array, or numbers to make one from. */
export type Numbers = NDArray | number | TypedArray | readonly (NDArray | number)[];

/** A start `X` as a solver hands it to functions and returns it: a plain list of numbers has become a vector. */
export type Solution<X> = [X] extends [readonly number[]] ? NDArray : Arrays<X>;

/** `value`, a tree, with a plain list of numbers read as a vector, as SciPy would. */
export function listAsVector(value: unknown): unknown {
  return Array.isArray(value) && value.every((x) => typeof x === "number") ? np.array(value) : value;
}

/** `value` as an array of `dtype`, to which numbers are rounded only once. */
export function toArrayOf(value: Numbers, dtype: DType): NDArray {
  return value instanceof NDArray ? value.astype(dtype) : np.array(value as number[], { dtype });
}

/** The layout of a tree of unknowns in a vector. */
export class Unknowns {
  readonly def: TreeDef;
  readonly avals: readonly Aval[];
  /** The elements of the tree. */
  readonly vector: NDArray;

  /** `tree` is the argument `name` of `caller`. Its leaves become `dtype`, or else floats of at least 32 bits. */
  constructor(readonly caller: string, readonly name: string, tree: unknown, dtype?: DType) {
    const [leaves, def] = flattenArrays(caller, name, tree);
    const floating = (given: DType): DType => isHalf(given) ? "float32" : isInexact(given) ? given : defaultFloat();
    if (leaves.every((x) => x.size === 0)) {
      throw new RangeError(`${caller}: ${name} is empty; there is nothing to solve for`);
    }
    this.def = def;
    this.avals = leaves.map((x) => new Aval(x.shape, dtype ?? floating(x.dtype)));
    this.vector = joinArrays(this.avals.map((aval) => aval.dtype).reduce(joinTypes), leaves);
  }

  /** The tree whose elements are along the first axis of `joined`. Further axes follow each leaf's own. */
  unravel(joined: NDArray): unknown {
    return unflatten(this.def, splitArrays(this.avals, joined));
  }

  /**
   * The elements of `tree`, which errors call `name` and which must be shaped like the unknowns. A list of rows may
   * stand for a single array. The result may have a wider dtype than the unknowns.
   */
  ravel(name: string, tree: unknown): NDArray {
    const { caller, def, avals, vector } = this;
    const given = !def.type && Array.isArray(tree) ? stacked(tree, vector.dtype) : tree;
    const parts = flattenUpTo(def, given, { caller, expected: this.name, actual: name });
    const leaves = toValues(caller, name, parts, def).map((value, i) => {
      const x = valueToArray(value, avals[i].dtype);
      if (sameShape(x.shape, avals[i].shape) || x.size === 1 && avals[i].size === 1) return x;
      throw new TypeError(
        `${caller}: ${showLeaf(name, def, i)} is ${x.aval}, but ${showLeaf(this.name, def, i)} is ${avals[i]}; ` +
          `give both one shape`,
      );
    });
    return joinArrays(commonType(caller, [vector, ...leaves]), leaves);
  }

  /** The elements of any `tree`, which errors call `name`, in a dtype that holds the unknowns' too. */
  ravelAny(name: string, tree: unknown): NDArray {
    const [parts, def] = flatten(tree);
    const leaves = toValues(this.caller, name, parts, def).map((value) => valueToArray(value, this.vector.dtype));
    if (leaves.length > 0) return joinArrays(commonType(this.caller, [this.vector, ...leaves]), leaves);
    throw new TypeError(`${this.caller}: ${name} is ${describeValue(tree)}; return an array`);
  }

  /** Like {@linkcode ravelAny}, for a `value` that must have one element. */
  readScalar(name: string, value: unknown): NDArray {
    const elements = this.ravelAny(name, value);
    if (elements.size === 1) return elements.reshape([]);
    throw new TypeError(`${this.caller}: ${name} has ${elements.size} elements, but must be a scalar`);
  }

  /** Throws unless the unknowns are real. */
  refuseComplex(what: string = this.caller): void {
    if (!isComplex(this.vector.dtype)) return;
    throw new TypeError(`${what}: the problem is ${this.vector.dtype}; solve for the real and imaginary parts instead`);
  }
}

/** The nested list `rows` as an array, in which numbers have at least the precision of `dtype`. */
export function stacked(rows: unknown, dtype: DType): NDArray {
  if (Array.isArray(rows)) return np.stack(rows.map((row) => stacked(row, dtype)));
  return typeof rows === "number" ? np.array(rows, { dtype }) : np.asarray(rows as NDArray);
}

/** A user's function, as a solver calls it. */
export interface UserFunction {
  readonly f: AnyFunction;
  /** The arguments that follow those that the solver supplies. */
  readonly args: readonly unknown[];
  /** The types of the solver's arrays. */
  readonly inputs: readonly (NDArray | Aval)[];
  /** The arguments that `f` gets for those arrays. */
  present(...inputs: NDArray[]): unknown[];
  /** The array that the solver gets for what `f` returns. */
  read(result: unknown): NDArray;
}

/** The program of a user's function. */
export function traceUser(caller: string, { f, args, inputs, present, read }: UserFunction): Closed {
  const avals = inputs.map((input) => input instanceof Aval ? input : input.aval);
  return stageClosure(caller, avals, args, (xs, given) => [read(callTraced(caller, f, [...present(...xs), ...given]))]);
}

/**
 * The unknowns that start as `tree`, and the program that `trace` makes for them. If its result has a wider dtype, as
 * when float32 parameters meet float64 data, the unknowns take that dtype.
 */
export function traceWidening(
  caller: string,
  name: string,
  tree: unknown,
  trace: (unknowns: Unknowns) => Closed,
): [Unknowns, Closed] {
  const unknowns = new Unknowns(caller, name, tree);
  const program = trace(unknowns);
  const [{ dtype }] = avalsOf(program.jaxpr.outputs);
  if (dtype === unknowns.vector.dtype) return [unknowns, program];
  const wider = new Unknowns(caller, name, tree, dtype);
  return [wider, trace(wider)];
}

/** Whether `f` has forward mode in those of `arrays` that are `moved`. It has none through a `customVjp`. */
export function hasForwardMode(f: (arrays: NDArray[]) => NDArray, arrays: readonly NDArray[], moved: Flags): boolean {
  const { jaxpr } = stage("jvp", avalsOf(arrays), (primals) => {
    const [, [change]] = jvpFlat("jvp", "forward", primals, spread(moved, pick(primals, moved)), (xs) => [f(xs)]);
    return change ? [change] : [];
  });
  return allEquations(jaxpr).every(({ primitive }) => primitive.name !== "customLinear");
}

/** The Jacobian of `f` at `x`, by forward mode if it has that. */
export function jacobianAt(f: (x: NDArray) => NDArray, x: NDArray): NDArray {
  return hasForwardMode(([point]) => f(point), [x], [true]) ? jacfwd(f)(x) : jacrev(f)(x);
}

/**
 * The program of the Jacobian of `program` in its last input: the user's function if one is `given`, or else derived.
 */
export function traceJacobian(unknowns: Unknowns, program: Closed, given: Omit<UserFunction, "read"> | null): Closed {
  const { caller, vector } = unknowns;
  const { jaxpr, consts } = program;
  if (!given) {
    const derived = derive(jaxpr, "jacobian", () =>
      stage(caller, avalsOf(jaxpr.inputs), (inputs) => {
        return [jacobianAt((x) => evaluate(jaxpr, inputs.slice(0, -1), x), inputs.at(-1)!)];
      }));
    return { jaxpr: derived.jaxpr, consts: derived.consts.concat(consts) };
  }
  const shape = [jaxpr.outputs[0].aval.size, vector.size];
  const read = (result: unknown): NDArray => {
    const matrix = stacked(result, vector.dtype);
    const isFlat = shape.includes(1) && matrix.size === shape[0] * shape[1];
    if (isFlat || sameShape(matrix.shape, shape)) return matrix.reshape(shape).astype(vector.dtype);
    throw new TypeError(`${caller}: jac gives ${matrix.aval}, but the Jacobian has the shape ${showShape(shape)}`);
  };
  return traceUser(caller, { ...given, read });
}

/** The one result of `jaxpr`. */
export function evaluate(jaxpr: Jaxpr, consts: readonly NDArray[], ...inputs: NDArray[]): NDArray {
  return callClosed({ jaxpr, consts }, inputs, "fun", "user")[0];
}

/** Like `lax.whileLoop`, for a tree of arrays, and with a gradient. `body` must leave a finished state as it is. */
export function reversibleWhile<State>(
  test: (state: State) => NDArray,
  body: (state: State) => State,
  init: State,
): State {
  const [leaves, def] = flatten(init);
  const build = (carry: NDArray[]): State => unflatten(def, carry) as State;
  const step = (carry: NDArray[]): NDArray[] => flatten(body(build(carry)))[0] as NDArray[];
  return build(reversibleLoop((carry) => test(build(carry)), step, leaves as NDArray[]));
}

/**
 * `root`, a scalar or a vector at which `equation` is zero, with the derivatives in `operands` that keep it so. They
 * are traced only when they are asked for, so `equation` may close over no tracer.
 */
export function implicitRoot(
  root: NDArray,
  operands: readonly NDArray[],
  equation: (x: NDArray, operands: NDArray[]) => NDArray,
): NDArray {
  return callWithRule("root", [stopGradient(root), ...operands], ([x]) => [x], ([, ...given], [, ...tangents], [x]) => {
    const [, [change]] = jvpFlat("root", currentMode(), given, tangents, (moved) => [equation(x, moved)]);
    if (!change) return [[x], [null]];
    const slope = jacobianAt((point) => equation(point, given), x);
    return [[x], [(x.ndim === 0 ? change.div(slope) : np.linalg.solve(slope, change)).neg()]];
  })[0];
}

/** A matrix product that keeps all its digits, whatever the default precision is. */
export function dot(a: NDArray, b: NDArray): NDArray {
  return np.dot(a, b, { precision: "highest" });
}

/** The squares of the magnitudes of the elements. */
export function squares(x: NDArray): NDArray {
  return isComplex(x.dtype) ? np.square(x.real).add(np.square(x.imag)) : np.square(x);
}

/** An int32 scalar, for a count or a code. */
export function int(value: number): NDArray {
  return np.array(value, { dtype: "int32" });
}

/** The code of the first of `cases` that holds, or else `otherwise`. */
export function firstCode(
  cases: readonly (readonly [NDArray, NDArray | number])[],
  otherwise: NDArray | number,
): NDArray {
  const last = typeof otherwise === "number" ? int(otherwise) : otherwise;
  return cases.reduceRight((others, [holds, code]) => np.where(holds, code, others), last);
}
