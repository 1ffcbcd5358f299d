/**
 * The program of `solveIvp`: it steps through a problem, and reads outputs and events from the steps that were filed.
 */
import type { NDArray } from "../../../core/array.ts";
import type { Jaxpr } from "../../../core/jaxpr.ts";
import { arePresent, type Flags } from "../../../core/lists.ts";
import { flatten, unflatten } from "../../../core/tree.ts";
import { fused } from "../../../numpy/arguments.ts";
import * as np from "../../../numpy/mod.ts";
import { stopGradient } from "../../../primitives/convert.ts";
import { callWithRule } from "../../../transforms/autodiff/closure.ts";
import { callClosed } from "../../../transforms/interpreters/call.ts";
import { currentMode, jvpFlat } from "../../../transforms/interpreters/forward.ts";
import { vmap } from "../../../transforms/mapping/vmap.ts";
import { narrow } from "../../solvers/bracket.ts";
import { interpolate } from "../../solvers/dormand_prince.ts";
import { evaluate, implicitRoot } from "../../solvers/problem.ts";
import { orNan, type Report } from "../../solvers/result.ts";
import { type Course, IVP_ENDINGS, type Progress, stepThrough, type Table, type Watch, withValue } from "./stepping.ts";

/** The static part of a problem. */
export interface Plan extends Pick<Course, "method" | "maxSteps" | "capacity"> {
  readonly rate: Jaxpr;
  /** The Jacobian of the rate, for a method that needs it. */
  readonly jacobian: Jaxpr | null;
  readonly events: readonly (Omit<Watch, "value"> & { readonly jaxpr: Jaxpr })[];
  /** Where to give the solution: at `tEval`, at the two ends of the solve, or after every step. */
  readonly outputs: "tEval" | "ends" | "steps";
  /**
   * What fills the samples past their count. It is NaN unless they will be cut off, where `debugNans` must not see one.
   */
  readonly padding: number;
}

/** The arrays of a problem. */
export interface Operands extends Pick<Course, "t0" | "t1" | "y0" | "firstStep" | "maxStep" | "tEval"> {
  readonly rtol: NDArray;
  readonly atol: NDArray;
  readonly rateConsts: readonly NDArray[];
  readonly jacobianConsts: readonly NDArray[];
  readonly eventConsts: readonly (readonly NDArray[])[];
}

/** Times in a vector, and the solution at them in columns. Those past the first `count` are padding. */
export interface Samples {
  readonly t: NDArray;
  readonly y: NDArray;
  readonly count: NDArray;
}

/** Steps from `start` to `end`, from which the solution can be read anywhere between. */
export interface Dense {
  readonly table: Table;
  readonly start: NDArray;
  readonly end: NDArray;
}

/** What the program gives. */
export interface Solved extends Pick<Progress, "attempts" | "nfev"> {
  readonly samples: Samples;
  readonly events: readonly Samples[];
  readonly dense: Dense;
  /** How often each event occurred, whether or not there was room. */
  readonly crossings: readonly NDArray[];
  /** The time at which the solver stopped. */
  readonly reached: NDArray;
  readonly report: Report;
}

/** The solution at the vector of `times`, in columns, with NaN for those outside the solve. */
function read({ table, start, end }: Dense, times: NDArray): Samples {
  const isInside = times.ge(np.minimum(start, end)).and(times.le(np.maximum(start, end)));
  const direction = np.sign(stopGradient(table.times.get(0, 2)));
  const isFiled = np.arange(table.times.shape[0]).lt(table.count);
  const ends = np.where(isFiled, table.times.get(":", 3).mul(direction), Infinity);
  const sought = np.where(isInside, times, start);
  const rows = np.minimum(np.searchsorted(ends, sought.mul(direction)), table.count.sub(1));
  const [begin, lag, h] = table.times.get(rows).T;
  // Steps may be shorter than the spacing of the times, and the table may lack the step of `start`.
  const fraction = np.where(isInside, sought.sub(begin).sub(lag).div(h), 0);
  const y = interpolate([...table.terms.get(rows).transpose([1, 2, 0])], withValue(fraction, np.clip(fraction, 0, 1)));
  return { t: np.where(isInside, times, NaN), y: np.where(isInside, y, NaN), count: isInside.sum() };
}

/** The dense output at `times` of any shape, whose axes follow that of the state. */
export const readDense: (_: null, dense: Dense, times: NDArray) => NDArray = fused(function sol(_, dense, times) {
  const { y } = read(dense, times.ravel());
  return orNan(np.isnan(dense.end).not(), y).reshape([y.shape[0], ...times.shape]);
});

/** Where in each step of `table` the event function `jaxpr` is zero. Rows past its count repeat the first. */
function locate(jaxpr: Jaxpr, consts: readonly NDArray[], table: Table): Omit<Samples, "count"> {
  const pointAt = (s: NDArray, [[begin, lag, h], terms]: NDArray[]): NDArray[] => [
    begin.add(lag.add(h.mul(s))),
    interpolate([...terms], s),
  ];
  // The search also runs in rows that hold no step, so it is the library's code to checkify.
  const level = (s: NDArray, operands: NDArray[]): NDArray =>
    callClosed({ jaxpr, consts: operands.slice(2) }, pointAt(s, operands), "event")[0];
  // With no event at all the rows are zeros, at which a derivative may be NaN.
  const guarded = consts.map((x) => np.where(table.count.gt(0), x, stopGradient(x)));
  const inStep = (times: NDArray, terms: NDArray): NDArray[] => {
    const operands = [times, terms, ...guarded];
    const fixed = operands.map((x) => stopGradient(x));
    const ends = [0, 1].map((s) => np.array(s, { dtype: times.dtype })).map((x) => ({ x, value: level(x, fixed) }));
    const { x } = narrow((s) => level(s, fixed), ends, { xtol: 2 * np.finfo(times).eps, rtol: 0, maxiter: 200 });
    return pointAt(implicitRoot(x, operands, level), operands);
  };
  const slots = np.arange(table.times.shape[0]);
  const rows = np.where(slots.lt(table.count), slots, 0);
  const [t, y] = vmap(inStep)(table.times.get(rows), table.terms.get(rows));
  return { t, y: y.T };
}

function courseOf(plan: Plan, operands: Operands, isMoved: Flags | null): Course {
  const { t0, y0, rateConsts, jacobianConsts, eventConsts } = operands;
  const [start, t1, tEval, rtol, atol, maxStep] = [
    t0,
    operands.t1,
    operands.tEval,
    operands.rtol,
    operands.atol,
    operands.maxStep,
  ]
    .map((x) => stopGradient(x));
  const firstStep = operands.firstStep && stopGradient(operands.firstStep);
  const { eps } = np.finfo(t0);
  const isEmpty = t1.eq(start);
  const direction = np.where(t1.lt(start), -1, np.onesLike(start));
  const times = np.concatenate([start.get(null), tEval, t1.get(null)]).mul(direction);
  return {
    ...plan,
    equation: {
      rate: (consts, t, y) => evaluate(plan.rate, consts.slice(0, rateConsts.length), t, y),
      jacobian: (consts, t, y) => evaluate(plan.jacobian!, consts.slice(rateConsts.length), t, y),
    },
    consts: [...rateConsts, ...jacobianConsts.map((x) => stopGradient(x))],
    t0,
    // An empty span gets one short step, whose interpolant has the derivative in the end time.
    t1: np.where(isEmpty, start.add(np.maximum(np.abs(start).mul(16 * eps), Math.sqrt(eps))), t1),
    y0,
    tolerance: { rtol: np.maximum(rtol, 16 * eps), atol },
    firstStep,
    maxStep,
    tEval: plan.outputs === "ends" ? np.stack([start, t1]) : tEval,
    watches: plan.events.map((event, i) => ({
      ...event,
      value: (t, y) => np.where(isEmpty, NaN, evaluate(event.jaxpr, eventConsts[i], t, y)),
    })),
    isMoved,
    refusal: IVP_ENDINGS.first({
      times: times.get("1:").ge(times.get(":-1")).all().and(np.isfinite(start)).not(),
      limits: rtol.ge(0).and(atol.ge(0).all()).and(maxStep.gt(0)).and(firstStep?.gt(0) ?? true).not(),
    }),
  };
}

function solveOnce(plan: Plan, operands: Operands, isMoved: Flags | null): Solved {
  const { t0, t1, tEval, eventConsts } = operands;
  const { outputs, steps, crossings, attempts, nfev, point, ending } = stepThrough(courseOf(plan, operands, isMoved));
  const isBefore = (a: NDArray, b: NDArray): NDArray => np.where(t1.lt(t0), a.ge(b), a.le(b));
  const located = plan.events.map(({ jaxpr }, i) => locate(jaxpr, eventConsts[i], crossings[i]));
  const end = plan.events.reduce((earliest, { terminal }, i) => {
    if (terminal === 0) return earliest;
    const time = located[i].t.get(terminal - 1);
    return np.where(crossings[i].count.ge(terminal).and(isBefore(time, earliest)), time, earliest);
  }, t1);
  const events = located.map(({ t, y }, i): Samples => {
    const isReal = np.arange(t.size).lt(crossings[i].count).and(isBefore(t, end).or(IVP_ENDINGS.is(ending, "end")));
    return { t: np.where(isReal, t, NaN), y, count: isReal.sum() };
  });

  const isCrowded = plan.events.reduce(
    (any, { capacity }, i) => any.or(crossings[i].count.gt(capacity)),
    np.array(false),
  );
  const report = IVP_ENDINGS.describe(
    IVP_ENDINGS.first({ maxEvents: isCrowded.and(IVP_ENDINGS.describe(ending).success) }, ending),
  );
  const dense = { table: steps, start: t0, end };
  const stepTimes = (): NDArray => {
    const slots = np.arange(1, plan.capacity + 1);
    const later = np.where(slots.lt(steps.count), steps.times.get(":", 3), np.where(slots.eq(steps.count), end, NaN));
    return np.concatenate([t0.get(null), later]);
  };
  const samples = plan.outputs === "steps"
    ? read(dense, stepTimes())
    : read({ ...dense, table: outputs }, plan.outputs === "ends" ? np.stack([t0, end]) : tEval);
  const honest = ({ t, y, count }: Samples): Samples => {
    const [times, states] = [t, y].map((x) => orNan(report.success, np.where(np.isnan(t), plan.padding, x)));
    return { t: times, y: states, count };
  };
  return {
    samples: honest(samples),
    events: events.map(honest),
    dense: {
      ...dense,
      table: { ...steps, terms: orNan(report.success, steps.terms) },
      end: orNan(report.success, end),
    },
    crossings: crossings.map((table) => table.count),
    reached: stopGradient(point.t),
    attempts,
    nfev,
    report,
  };
}

/**
 * Solves a problem. Derivatives come from a second solve, which controls their error too. Values stay those of the
 * first, apart from the steps of the dense output, which must be the ones that their tangents belong to.
 */
export const solvePlan: (plan: Plan, operands: Operands) => Solved = fused(function solveIvp(plan, operands) {
  const [arrays, def] = flatten(operands);
  let resultDef = def;
  const run = (given: readonly NDArray[], isMoved: Flags | null): NDArray[] => {
    const flat = flatten(solveOnce(plan, unflatten(def, given) as Operands, isMoved));
    resultDef = flat[1];
    return flat[0] as NDArray[];
  };
  const results = callWithRule(
    "solveIvp",
    arrays as NDArray[],
    (given) => run(given, null),
    (primals, tangents, plain) => {
      const { t0, y0, rateConsts, jacobianConsts } = unflatten(def, arePresent(tangents)) as Record<
        keyof Operands,
        never
      >;
      const isMoved = [t0 || y0, ...rateConsts as Flags, ...(jacobianConsts as Flags).map(() => false)];
      const [probed, changes] = jvpFlat("solveIvp", currentMode(), primals, tangents, (given) => run(given, isMoved));
      const [first, second] = [plain, probed].map((leaves) => unflatten(resultDef, leaves) as Solved);
      return [flatten({ ...first, dense: second.dense })[0] as NDArray[], changes];
    },
  );
  return unflatten(resultDef, results) as Solved;
});
