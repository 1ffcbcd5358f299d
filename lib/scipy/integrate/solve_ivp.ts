/** `solveIvp`: reads a problem as SciPy states it, and gives the result SciPy's form. */
import type { NDArray } from "../../../core/array.ts";
import { Aval } from "../../../core/aval.ts";
import { checkArguments, isAbsent } from "../../../core/declaration.ts";
import { realOf } from "../../../core/dtype.ts";
import { currentTrace } from "../../../core/trace.ts";
import { flatten, type NodeType, registerNodeType, unflatten } from "../../../core/tree.ts";
import * as np from "../../../numpy/mod.ts";
import { checkFunction } from "../../../transforms/arguments/functions.ts";
import type { AnyFunction, OrNumbers, Tree } from "../../../transforms/arguments/types.ts";
import { splitArrays } from "../../ravel.ts";
import {
  listAsVector,
  type Numbers,
  type Solution,
  toArrayOf,
  traceJacobian,
  traceUser,
  traceWidening,
  type Unknowns,
  type UserFunction,
} from "../../solvers/problem.ts";
import type { Outcome } from "../../solvers/result.ts";
import { type Dense, type Operands, type Plan, readDense, type Samples, type Solved, solvePlan } from "./readout.ts";
import { IVP_ENDINGS } from "./stepping.ts";

/** A function whose zeros along the solution are events. Give it fields with `Object.assign`. */
export interface OdeEvent<Y = NDArray, Args extends unknown[] = []> {
  /** The scalar that is zero at the event. */
  (t: NDArray, y: Y, ...args: Args): NDArray;
  /** Whether the event ends the solve, or after how many times it does. */
  terminal?: boolean | number;
  /** If positive, only rising crossings count, and if negative only falling ones. */
  direction?: number;
}

/** The options of {@linkcode solveIvp}, for states of the type `Y`. */
export interface SolveIvpOptions<Y, Args extends unknown[]> {
  /** Dormand and Prince's explicit pair, as by default, or the implicit method for stiff problems. */
  method?: "RK45" | "Radau";
  /**
   * The times at which to give the solution. By default they are those of the steps or, under a transform, the two
   * ends.
   */
  tEval?: Numbers | null;
  /** Whether to return `sol`, which gives the solution at any time. */
  denseOutput?: boolean;
  /** The events to find. */
  events?: NoInfer<OdeEvent<Y, Args> | readonly OdeEvent<Y, Args>[]> | null;
  /** The further arguments of the function, of `jac` and of the events. */
  args?: readonly [...Args] | null;
  /** The relative error allowed in a step; 1e-3 by default. It is at least 3.6e-15, or 1.9e-6 in float32. */
  rtol?: NDArray | number;
  /** The absolute error allowed in a step, for all elements or for each; 1e-6 by default. */
  atol?: Numbers;
  /** The length of the first step. By default it is estimated. */
  firstStep?: NDArray | number | null;
  /** The longest step; by default there is no limit. */
  maxStep?: NDArray | number;
  /**
   * For `"Radau"`, the Jacobian of the function in the state, or a function for it. By default it is derived.
   */
  jac?: NDArray | NoInfer<(t: NDArray, y: Y, ...args: Args) => Tree> | null;
  /** The most steps: 10 million by default, or 4096 for `denseOutput` under a transform, which stores that many. */
  maxSteps?: number;
  /** How often an event that is not terminal may occur: by default without limit, or 64 times under a transform. */
  maxEvents?: number;
}

/** The solution at a time, or at an array of times, whose axes follow the state's. It is NaN outside the solve. */
export type OdeSolution<Y = NDArray> = (t: Numbers) => Y;

/**
 * What {@linkcode solveIvp} found. Its `status` is 0 at the end of the span, 1 after a terminal event and -1 for a
 * failure. Under a transform shapes are fixed, so times after a terminal event, and room for events that did not occur,
 * hold NaN.
 */
export interface OdeResult<Y = NDArray> extends Outcome {
  /** The times. */
  readonly t: NDArray;
  /** The solution, with a last axis for the times. */
  readonly y: Y;
  /** The solution at any time, if `denseOutput` is set. It is a tree, so a transform can return it. */
  readonly sol: OdeSolution<Y> | null;
  /** The times of each event, if there are `events`. */
  readonly tEvents: NDArray[] | null;
  /** The solution at those, with a first axis for the times. */
  readonly yEvents: Y[] | null;
  /** How often the function was evaluated. */
  readonly nfev: NDArray;
  /** How often its Jacobian was. */
  readonly njev: NDArray;
  /** How many matrices were factored. */
  readonly nlu: NDArray;
}

const CALLER = "solveIvp";
const MOST_STEPS = 10_000_000;
/** What is stored by default where the counts cannot be read. */
const ROOM = { steps: 4096, events: 64 };
/**
 * Where they can be, the first try has room for about this many elements of states, and a second as much as it needs.
 */
const FIRST_ROOM = 2 ** 16;

/** Dense output, with its steps and with a tree like the state that holds the aval of each leaf. */
type DenseFunction = OdeSolution<unknown> & { dense: Dense; types: unknown };

/** The prototype that makes dense output a tree. */
const DENSE_PROTOTYPE: object = Object.create(Function.prototype);
const DENSE_NODE: NodeType = {
  name: "OdeSolution",
  split: ({ dense, types }: DenseFunction) => [[dense], types],
  build: (types, [dense]) => denseFunction(dense as Dense, types),
};

function denseFunction(dense: Dense, types: unknown): DenseFunction {
  registerNodeType(DENSE_PROTOTYPE, DENSE_NODE);
  function sol(t: Numbers): unknown {
    checkArguments("sol", { t }, arguments);
    if (dense.end.ndim > 0) throw new TypeError("sol: this holds a batch of solutions; call it inside vmap");
    const [avals, def] = flatten(types);
    return unflatten(def, splitArrays(avals as Aval[], readDense(null, dense, toArrayOf(t, dense.end.dtype))));
  }
  Object.defineProperties(sol, { dense: { value: dense }, types: { value: types } });
  return Object.setPrototypeOf(sol, DENSE_PROTOTYPE);
}

function readEvent(
  { terminal = false, direction = 0 }: OdeEvent<never, never>,
  i: number,
): { terminal: number; direction: number } {
  const count = typeof terminal === "boolean" ? Number(terminal) : terminal;
  if (Number.isInteger(count) && count >= 0 && typeof direction === "number") return { terminal: count, direction };
  throw new TypeError(
    `${CALLER}: events[${i}] has terminal ${terminal} and direction ${direction}; terminal must be ` +
      `true, false or a count, and direction a number`,
  );
}

/** The arrays of the problem, apart from the constants of its functions. */
function readArrays(
  state: Unknowns,
  tSpan: Numbers,
  options: SolveIvpOptions<never, unknown[]>,
): Omit<Operands, `${string}Consts`> {
  const { tEval, rtol = 1e-3, atol = 1e-6, firstStep, maxStep = Infinity } = options;
  const y0 = state.vector;
  const real = (value: Numbers): NDArray => toArrayOf(value, realOf(y0.dtype));
  const [span, times, floors] = [tSpan, tEval ?? [], atol].map(real);
  if (span.ndim !== 1 || span.size !== 2) {
    throw new TypeError(`${CALLER}: tSpan is ${span.aval}; pass [t0, t1], and other times as tEval`);
  }
  if (times.ndim !== 1) throw new TypeError(`${CALLER}: tEval is ${times.aval}, but must be a vector of times`);
  if (floors.size !== 1 && floors.size !== y0.size) {
    throw new TypeError(
      `${CALLER}: atol has ${floors.size} elements, but y0 has ${y0.size}; pass one for all, or one for each`,
    );
  }
  const [t0, t1] = span;
  const first = isAbsent(firstStep) ? null : real(firstStep);
  return { t0, t1, y0, tEval: times, rtol: real(rtol), atol: floors.ravel(), firstStep: first, maxStep: real(maxStep) };
}

/** Solves where counts can be read: again with more room, if the steps or the events that `plan` stores did not fit. */
function solveWithRoom(plan: Plan, operands: Operands, mayGrow: boolean): Solved {
  const solved = solvePlan(plan, operands);
  const { ending, success } = solved.report;
  if (!success.item() && !IVP_ENDINGS.is(ending, "maxEvents").item()) return solved;
  // Powers of two keep the number of programs small.
  const roomFor = (count: NDArray, capacity: number): number =>
    capacity && Math.max(capacity, 2 ** Math.ceil(Math.log2(count.item())));
  const capacity = roomFor(solved.dense.table.count, plan.capacity);
  const events = plan.events.map((event, i) =>
    event.terminal || !mayGrow ? event : { ...event, capacity: roomFor(solved.crossings[i], event.capacity) }
  );
  const fits = capacity === plan.capacity && events.every((event, i) => event.capacity === plan.events[i].capacity);
  return fits ? solved : solvePlan({ ...plan, capacity, events }, operands);
}

/**
 * Solves `dy/dt = fun(t, y, ...args)` from `y0`, which may be a tree, over `tSpan`, forwards or backwards. Results have
 * derivatives in the start, the times, `args` and whatever the functions close over; a gradient's memory does not grow
 * with the number of steps. A failure throws a `SolverError` or, under a transform, gives NaN.
 *
 * @example
 * ```ts
 * import { type NDArray, scipy } from "@x/jaxts";
 *
 * const lands = Object.assign((_: NDArray, [height]: NDArray) => height, { terminal: true });
 * const { tEvents } = scipy.integrate.solveIvp((_, [, speed]) => [speed, -9.8], [0, 10], [4.9, 0], { events: lands });
 * console.log(tEvents![0]); // [1]
 * ```
 */
export function solveIvp<Y extends Tree, Args extends unknown[] = []>(
  fun: (t: NDArray, y: NoInfer<Solution<Y>>, ...args: Args) => NoInfer<OrNumbers<Solution<Y>>> | Numbers,
  tSpan: Numbers,
  y0: Y,
  ...rest: [options?: SolveIvpOptions<NoInfer<Solution<Y>>, Args>]
): OdeResult<Solution<Y>>;
export function solveIvp(fun: AnyFunction, tSpan: Numbers, y0: unknown, ...rest: unknown[]): OdeResult<unknown> {
  const list = "*, method: 'RK45' | 'Radau', tEval: array | null, denseOutput: flag, events: function | list | null, " +
    "args: list | null, rtol: number, atol: array, firstStep: number | null, maxStep: number, " +
    "jac: function | array | null, maxSteps: count, maxEvents: count";
  const options = checkArguments<SolveIvpOptions<never, unknown[]>>(CALLER, { fun, tSpan, y0 }, rest, list);
  const { method = "RK45", denseOutput, jac, maxEvents } = options;
  checkFunction(CALLER, fun);
  const calling = (space: Unknowns, f: AnyFunction): Omit<UserFunction, "read"> => ({
    f,
    args: options.args ?? [],
    inputs: [new Aval([], realOf(space.vector.dtype)), space.vector],
    present: (t, y) => [t, space.unravel(y)],
  });
  const [state, rate] = traceWidening(CALLER, "y0", listAsVector(y0), (space) => {
    return traceUser(CALLER, { ...calling(space, fun), read: (result) => space.ravel("fun's result", result) });
  });
  const isImplicit = method === "Radau";
  if (isImplicit) state.refuseComplex(`${CALLER} with "Radau"`);
  const given = isAbsent(jac) ? null : calling(state, typeof jac === "function" ? jac : () => jac);
  const jacobian = isImplicit ? traceJacobian(state, rate, given) : null;
  const arrays = readArrays(state, tSpan, options);
  const events = ([options.events ?? []].flat() as OdeEvent<never, never>[]).map((event, i) => {
    checkFunction(CALLER, event, `events[${i}]`);
    const read = (level: unknown): NDArray =>
      state.readScalar(`events[${i}]'s result`, level).real.astype(arrays.t0.dtype);
    return { ...readEvent(event, i), ...traceUser(CALLER, { ...calling(state, event), read }) };
  });

  const isEager = !currentTrace();
  const outputs = !isAbsent(options.tEval) ? "tEval" : isEager ? "steps" : "ends";
  const { maxSteps = denseOutput && !isEager ? ROOM.steps : MOST_STEPS } = options;
  const firstRoom = 2 ** Math.min(Math.max(Math.floor(Math.log2(FIRST_ROOM / state.vector.size)), 1), 10);
  const plan: Plan = {
    method,
    rate: rate.jaxpr,
    jacobian: jacobian?.jaxpr ?? null,
    events: events.map(({ jaxpr, terminal, direction }) => ({
      jaxpr,
      terminal,
      direction,
      capacity: terminal || Math.max(maxEvents ?? ROOM.events, 1),
    })),
    outputs,
    padding: isEager ? 0 : NaN,
    maxSteps: Math.min(maxSteps, 2 ** 31 - 1),
    capacity: !denseOutput && outputs !== "steps" ? 0 : isEager ? firstRoom : Math.max(maxSteps, 1),
  };
  const operands = {
    ...arrays,
    rateConsts: rate.consts,
    jacobianConsts: jacobian?.consts ?? [],
    eventConsts: events.map((event) => event.consts),
  };
  const solved = isEager ? solveWithRoom(plan, operands, maxEvents === undefined) : solvePlan(plan, operands);
  IVP_ENDINGS.refuseFailure(
    CALLER,
    solved.report.ending,
    () => ` stopped at t = ${Number(solved.reached.item().toPrecision(7))}`,
  );

  const trimmed = ({ t, y, count }: Samples): NDArray[] =>
    isEager ? [t, y].map((x) => x.get("...", `:${count.item()}`)) : [t, y];
  const [t, y] = trimmed(solved.samples);
  const found = solved.events.map(trimmed);
  const timesFirst = (columns: NDArray): unknown =>
    unflatten(state.def, splitArrays(state.avals, columns).map((x) => np.moveaxis(x, -1, 0)));
  return IVP_ENDINGS.result({
    t,
    y: state.unravel(y),
    sol: denseOutput ? denseFunction(solved.dense, unflatten(state.def, state.avals)) : null,
    tEvents: isAbsent(options.events) ? null : found.map(([times]) => times),
    yEvents: isAbsent(options.events) ? null : found.map(([, columns]) => timesFirst(columns)),
    nfev: solved.nfev,
    njev: solved.attempts.mul(isImplicit ? 1 : 0),
    nlu: solved.attempts.mul(isImplicit ? 2 : 0),
  }, solved.report);
}
