/** What an optimizer is, and the arithmetic on trees that optimizers share. */
import type { NDArray } from "../../core/array.ts";
import * as np from "../../numpy/mod.ts";
import * as tree from "../tree.ts";

/** An optimizer's memory: a tree of arrays, which can pass through `jit` and be saved in a checkpoint. */
export type OptState = object;

/** A hyperparameter. As an array, it can be traced: differentiated, mapped, or changed without recompiling. */
export type Scalar = number | NDArray;

/** Gives a hyperparameter for a step count, which starts at 0. */
export type Schedule = (count: Scalar) => Scalar;

/** What a line search needs to know about the objective. Other transformations pass it along. */
export interface ExtraArgs<Params> {
  /** The objective at the current parameters. */
  value?: Scalar;
  /** Its gradient there. */
  grad?: Params;
  /** The objective itself. */
  valueFn?: (params: Params) => NDArray;
}

/** A pure rule that turns gradients into updates, which {@linkcode applyUpdates} adds to the parameters. */
export interface GradientTransformation {
  /** The state to start from. */
  init<Params>(params: Params): OptState;
  /** The transformed `updates`, and the next state. Weight decay and line searches need `params`. */
  update<Params>(
    updates: Params,
    state: OptState,
    params?: Params | null,
    extra?: ExtraArgs<Params>,
  ): [Params, OptState];
}

/** Any tree of arrays, as the rules below see it. */
export type Tree = unknown;

/** A transformation from functions that know the type of their own state. */
export function transformation<State extends object>(
  init: (params: Tree) => State,
  update: (updates: Tree, state: State, params: Tree, extra: ExtraArgs<Tree>) => [Tree, State],
): GradientTransformation {
  return {
    init,
    update<Params>(updates: Params, state: OptState, params?: Params | null, extra: ExtraArgs<Params> = {}) {
      if (typeof state !== "object" || state === null) {
        throw new TypeError(
          "optim: update needs the state from init or the last update, as update(grads, state, params)",
        );
      }
      return update(updates, state as State, params ?? null, extra as ExtraArgs<Tree>) as [Params, State];
    },
  };
}

/** A transformation with no state. */
export function stateless(f: (updates: Tree, params: Tree) => Tree): GradientTransformation {
  return transformation(() => ({}), (updates, state, params) => [f(updates, params), state]);
}

/** `f` on the matching arrays of trees with one structure. */
export function mapArrays(f: (...leaves: NDArray[]) => NDArray, first: Tree, ...others: Tree[]): Tree {
  const map = tree.map as (f: (...leaves: np.ArrayLike[]) => NDArray, ...trees: Tree[]) => Tree;
  return map((...leaves) => f(...leaves.map((leaf) => np.asarray(leaf))), first, ...others);
}

/** The arrays of a tree, in order. */
export function arraysOf(value: Tree): NDArray[] {
  return tree.leaves(value) as NDArray[];
}

/** Zeros shaped like `params`, in `dtype` if one is given. */
export function zerosLike(params: Tree, dtype?: np.DType | null): Tree {
  return mapArrays((x) => np.zerosLike(x, { dtype: dtype ?? x.dtype }), params);
}

/** `x` in `dtype`, if one is given. */
export function castTo(x: NDArray, dtype?: np.DType | null): NDArray {
  return dtype && dtype !== x.dtype ? x.astype(dtype) : x;
}

/** `x * factor`, in the dtype of `x`. */
export function times(x: NDArray, factor: Scalar): NDArray {
  return castTo(x.mul(factor), x.dtype);
}

/** `1 - x`. A number stays one, and so keeps its full precision. */
export function complement(x: Scalar): Scalar {
  return typeof x === "number" ? 1 - x : np.subtract(1, x);
}

/** The real inner product of two trees. */
export function innerProduct(a: Tree, b: Tree): NDArray {
  const terms = arraysOf(mapArrays((x, y) => np.real(np.conj(x).mul(y)).sum(), a, b));
  return terms.length > 0 ? terms.reduce((total, term) => total.add(term)) : np.array(0);
}

/** `a + factor * b`, in the dtypes of `a`. */
export function addScaled(a: Tree, factor: Scalar, b: Tree): Tree {
  return mapArrays((x, y) => castTo(x.add(y.mul(factor)), x.dtype), a, b);
}

/** `condition ? a : b` on whole trees. */
export function choose<T>(condition: NDArray, a: T, b: T): T {
  return mapArrays((x, y) => np.where(condition, x, y), a, b) as T;
}

/** A step count of 0. */
export function zeroCount(): NDArray {
  return np.array(0, { dtype: np.int32 });
}

/** `count + 1`, stopping at the largest int32 so that it never turns negative. */
export function incremented(count: NDArray): NDArray {
  return np.minimum(count, 2 ** 31 - 2).add(1);
}

/** Returns `params`, and throws on behalf of `caller` if the user left them out. */
export function requireParams(caller: string, params: Tree): Tree {
  if (params !== null) return params;
  throw new TypeError(`optim.${caller} needs the parameters; call update(grads, state, params)`);
}

/** Throws unless each of `values` is a number in `[low, high]` or an array. */
export function checkRange(
  caller: string,
  values: Record<string, unknown>,
  low: number,
  high: number = Infinity,
): void {
  for (const [name, value] of Object.entries(values)) {
    const isArray = typeof value === "object" && value !== null && "dtype" in value;
    if (isArray || typeof value === "number" && value >= low && value <= high) continue;
    const range = high < Infinity ? ` from ${low} to ${high}` : low > -Infinity ? ` of at least ${low}` : "";
    throw new RangeError(`optim.${caller}: ${name} is ${String(value)}; use a number${range}`);
  }
}
