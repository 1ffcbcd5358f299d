/**
 * The loop of `solveIvp`: it controls the length of the steps, and files those that an output or an event falls in.
 * What the user asked for is read from those afterwards. Derivatives are those of the accepted steps at fixed lengths.
 */
import type { NDArray } from "../../../core/array.ts";
import { isWide } from "../../../core/dtype.ts";
import type { Flags } from "../../../core/lists.ts";
import { flatten, unflatten } from "../../../core/tree.ts";
import * as np from "../../../numpy/mod.ts";
import { stopGradient } from "../../../primitives/convert.ts";
import { callWithRule } from "../../../transforms/autodiff/closure.ts";
import { currentMode, jvpFlat } from "../../../transforms/interpreters/forward.ts";
import { choose } from "../../optim/arithmetic.ts";
import {
  allowedError,
  dormandPrince,
  errorRatio,
  firstStepLength,
  idealFactor,
  type Point,
  rms,
  type Tolerance,
} from "../../solvers/dormand_prince.ts";
import { int, reversibleWhile } from "../../solvers/problem.ts";
import { Endings } from "../../solvers/result.ts";
import { alongProbe, probedEquation, probeDirection, type Probing } from "./probe.ts";
import { type Attempt, type Equation, radau, type StepInputs } from "./radau.ts";

/** The ways in which a solve ends, with SciPy's codes. */
export const IVP_ENDINGS: Endings<
  "end" | "event" | "times" | "limits" | "notFinite" | "tooShort" | "maxSteps" | "maxEvents"
> = new Endings({
  end: { status: 0, isSuccess: true, message: "The solver reached the end of the interval." },
  event: { status: 1, isSuccess: true, message: "A terminal event occurred." },
  times: {
    status: -1,
    message: "The times are wrong; tSpan must be numbers, and tEval must lie within it, in its order.",
  },
  limits: {
    status: -1,
    message: "A limit is wrong; rtol and atol cannot be negative, and maxStep and firstStep must be above 0.",
  },
  notFinite: {
    status: -1,
    message: "The state or its rate of change is not finite at the start; check y0 and the parameters.",
  },
  tooShort: {
    status: -1,
    message: "The step became too short for the precision of t. The solution may blow up there, or fun may give NaN; " +
      "if not, loosen the tolerances or use float64.",
  },
  maxSteps: {
    status: -1,
    message: 'The steps ran out; raise maxSteps or, if the problem is stiff, use the method "Radau".',
  },
  maxEvents: { status: -1, message: "An event occurred more often than there is room for; raise maxEvents." },
});

function explicit({ rate }: Equation, { consts, point, h }: StepInputs): Attempt {
  const step = dormandPrince((t, y) => rate(consts, t, y), point, h);
  return { ...step, isSolved: np.array(true), safety: np.fullLike(h, 0.9), nfev: int(6) };
}

/**
 * Each method, the power of the step with which its error estimate grows, how many terms its interpolant has, and how
 * many of those the next step reads.
 */
const METHODS = {
  RK45: { attempt: explicit, order: 5, terms: 5, carried: 0 },
  Radau: { attempt: radau, order: 4, terms: 4, carried: 4 },
};

/** Steps that were filed, in rows. */
export interface Table {
  /** How many there were, also if they did not all fit. */
  readonly count: NDArray;
  /** The start of each, what rounding took from that, its signed length and its end. */
  readonly times: NDArray;
  /** The terms of each one's interpolant. */
  readonly terms: NDArray;
}

/** A function whose zeros are sought along the solution. */
export interface Watch {
  value(t: NDArray, y: NDArray): NDArray;
  /** The sign of the crossings that count, or 0 for both. */
  readonly direction: number;
  /** After how many crossings the solve ends, or 0 if it goes on. */
  readonly terminal: number;
  readonly capacity: number;
}

/** A problem to step through. */
export interface Course {
  readonly method: keyof typeof METHODS;
  readonly equation: Equation;
  readonly consts: readonly NDArray[];
  readonly t0: NDArray;
  readonly t1: NDArray;
  readonly y0: NDArray;
  readonly tolerance: Tolerance;
  readonly firstStep: NDArray | null;
  readonly maxStep: NDArray;
  readonly maxSteps: number;
  /** The times whose steps are filed in `outputs`. */
  readonly tEval: NDArray;
  /** How many steps fit in `steps`, where all are filed. */
  readonly capacity: number;
  readonly watches: readonly Watch[];
  /** If derivatives will be taken: whether in `y0`, and whether in each of the constants. */
  readonly isMoved: Flags | null;
  /** The ending if the problem is refused, or else -1. */
  readonly refusal: NDArray;
}

/** A course, with the equation whose tangents its probe follows. */
interface ProbedCourse extends Course {
  readonly probed: Equation;
}

/** The state of a solve. */
export interface Progress {
  readonly point: Point;
  /** What rounding has taken from the time. With it, steps can be shorter than the spacing of float32 times. */
  readonly lag: NDArray;
  /** The tangents of the state and its rate along one direction, or nothing if no derivative is taken. */
  readonly probe: readonly NDArray[];
  /** The length of the next step. */
  readonly length: NDArray;
  readonly last: StepInputs["last"];
  readonly wasRejected: NDArray;
  readonly outputs: Table;
  readonly steps: Table;
  /** The value of each watched function, and the steps in which it crossed zero. */
  readonly levels: readonly NDArray[];
  readonly crossings: readonly Table[];
  readonly attempts: NDArray;
  readonly nfev: NDArray;
  readonly ending: NDArray;
}

function filed(table: Table, isFiled: NDArray, times: NDArray, terms: NDArray): Table {
  const capacity = table.times.shape[0];
  const count = table.count.add(isFiled);
  if (capacity === 0) return { ...table, count };
  // A write past the end is dropped. A sum, unlike an assignment, leaves the cotangent of the table as it is.
  const row = np.where(isFiled, table.count, capacity);
  return { count, times: table.times.at(row).add(times), terms: table.terms.at(row).add(terms) };
}

/** `x` with the value `value`, but its own derivatives. */
export function withValue(x: NDArray, value: NDArray): NDArray {
  return stopGradient(value).add(x.sub(stopGradient(x)));
}

/** An attempt at a step, the probe after it, and its error as a multiple of what is allowed. */
interface Judged extends Omit<Attempt, "error"> {
  readonly probe: readonly NDArray[];
  readonly ratio: NDArray;
  readonly isAccepted: NDArray;
}

interface Trial extends StepInputs, Probing {
  readonly isLive: NDArray;
}

function shortestStep(t: NDArray): NDArray {
  const { eps, tiny } = np.finfo(t);
  return np.maximum(np.abs(t).mul(isWide(t.dtype) ? 8 * eps : eps / 256), 16 * tiny);
}

function judge(course: ProbedCourse, trial: Trial): Judged {
  const { attempt } = METHODS[course.method];
  const { equation } = course;
  const { point, tolerance, h, probe } = trial;
  // The probe comes first, so that each of its stages runs beside that of the step and not after them all.
  const probed = probe.length > 0 && alongProbe(trial, [point.y, point.rate], (consts, [y, rate]) => {
    const moved = attempt(course.probed, { ...trial, consts, point: { t: stopGradient(point.t), y, rate } });
    return [moved.y, moved.rate, moved.error];
  });
  const { error, ...step } = attempt(equation, trial);
  let ratio = errorRatio(tolerance, point.y, { y: step.y, error });
  let next = probe;
  if (probed) {
    const [y, rate, probeError] = probed;
    // The probe's elements have no scale of their own, so its size as a whole sets theirs.
    const size = np.maximum(rms(probe[0]), rms(y));
    const probeRatio = errorRatio({ ...tolerance, atol: allowedError(tolerance, size) }, probe[0], {
      y,
      error: probeError,
    });
    // A derivative that is infinite or has overflowed must not stop the solution.
    const isGuiding = np.isfinite(rms(probe[0]).add(rms(probe[1]))).and(np.abs(h).gt(shortestStep(point.t).mul(1024)));
    ratio = np.where(isGuiding, np.maximum(ratio, probeRatio), ratio);
    next = [y, rate];
  }
  const isFinite = np.isfinite(step.y).and(np.isfinite(step.rate)).all();
  ratio = stopGradient(np.where(isFinite.and(np.isnan(ratio).not()), ratio, Infinity));
  return {
    ...step,
    probe: next.map((x) => stopGradient(x)),
    ratio,
    isAccepted: trial.isLive.and(step.isSolved).and(ratio.lt(1)),
  };
}

/**
 * {@linkcode judge}, without derivatives for a step that is rejected: it may have met a NaN, and 0 times that is NaN.
 */
function judgeSafely(course: ProbedCourse, trial: Trial): Judged {
  const [operands, def] = flatten(trial);
  let resultDef = def;
  const run = (given: NDArray[]): NDArray[] => {
    const flat = flatten(judge(course, unflatten(def, given) as Trial));
    resultDef = flat[1];
    return flat[0] as NDArray[];
  };
  const results = callWithRule("step", operands as NDArray[], run, (primals, tangents, outputs) => {
    const { isAccepted } = unflatten(resultDef, outputs) as Judged;
    const gated = tangents.map((tangent) => tangent && np.where(isAccepted, tangent, 0));
    return [outputs, jvpFlat("solveIvp", currentMode(), primals, gated, run)[1]];
  });
  return unflatten(resultDef, results) as Judged;
}

/**
 * Whether a function that went from `before` to `after` crossed zero. A zero counts once, for the step that reaches it.
 */
function crosses({ direction }: Watch, before: NDArray, after: NDArray, isFirst: NDArray): NDArray {
  const rises = before.le(0).and(after.ge(0)).and(direction >= 0);
  const falls = before.ge(0).and(after.le(0)).and(direction <= 0);
  return rises.or(falls).and(before.ne(0).or(isFirst));
}

/**
 * Whether to file the step that ends at `t` in `outputs`. Each filed step accounts for one of the `times`, so none has
 * to be searched for. A step that passes several makes the next few be filed too, and there is room for those.
 */
function isDue(times: NDArray, { count }: Table, t: NDArray, direction: NDArray): NDArray {
  if (times.size === 0) return np.array(false);
  return count.lt(times.size).and(times.get(np.minimum(count, times.size - 1)).mul(direction).le(t.mul(direction)));
}

function advance(course: ProbedCourse, direction: NDArray, seeds: Probing["seeds"], state: Progress): Progress {
  const { consts, tolerance, t1, watches } = course;
  const { point, lag, probe, last, wasRejected } = state;
  const isLive = state.ending.lt(0);
  const now = stopGradient(point.t);
  const left = t1.sub(now).sub(lag);
  const isLast = state.length.ge(np.abs(left));
  const h = np.where(isLast, left, state.length.mul(direction));
  const step = judgeSafely(course, { consts, point, h, tolerance, last, wasRejected, seeds, probe, isLive });
  const { isAccepted, ratio } = step;

  const t = np.where(isLast, t1, now.add(h.add(lag)));
  const taken = {
    point: { t: withValue(point.t, t), y: step.y, rate: step.rate },
    lag: h.add(lag).sub(t.sub(now)),
    probe: step.probe,
    last: { h, terms: step.terms.slice(0, last.terms.length).map((term) => stopGradient(term)) },
    levels: watches.map((watch) => stopGradient(watch.value(t, step.y))),
  };
  const row = [np.stack([point.t, lag, h, t]), np.stack(step.terms)] as const;
  const crossings = watches.map((watch, i) => {
    const isCrossed = crosses(watch, state.levels[i], taken.levels[i], state.steps.count.eq(0));
    return filed(state.crossings[i], isAccepted.and(isCrossed), ...row);
  });
  const isStopped = watches.reduce(
    (any, { terminal }, i) => any.or(crossings[i].count.ge(terminal).and(terminal > 0)),
    np.array(false),
  );

  const ideal = idealFactor(ratio, METHODS[course.method].order).mul(step.safety);
  const factor = np.where(step.isSolved, np.clip(ideal, 0.2, np.where(wasRejected, np.onesLike(h), 10)), 0.5);
  const length = stopGradient(np.minimum(np.abs(h).mul(factor), course.maxStep));
  const steps = filed(state.steps, isAccepted, ...row);
  const shortest = shortestStep(now);
  const ending = IVP_ENDINGS.first({
    event: isAccepted.and(isStopped),
    end: isAccepted.and(isLast.or(t.eq(t1))),
    tooShort: isAccepted.not().and(length.lt(shortest)),
    maxSteps: steps.count.ge(course.maxSteps),
  });
  const control = {
    length: np.maximum(length, shortest),
    wasRejected: isAccepted.not(),
    attempts: state.attempts.add(1),
    nfev: state.nfev.add(step.nfev),
    ending,
  };
  const kept = <Part extends Partial<Progress>>(part: Part): Part =>
    Object.fromEntries(Object.keys(part).map((key) => [key, state[key as keyof Progress]])) as Part;
  return {
    ...choose(isAccepted, taken, kept(taken)),
    ...choose(isLive, control, kept(control)),
    outputs: filed(
      state.outputs,
      isAccepted.and(isStopped.or(isDue(course.tEval, state.outputs, t, direction))),
      ...row,
    ),
    steps,
    crossings,
  };
}

/** Steps through `course`, whose two ends differ. Only `t0`, `y0` and the constants may have derivatives. */
export function stepThrough(course: Course): Progress {
  const { equation, consts, t0, t1, y0, tolerance, isMoved } = course;
  const { order, terms, carried } = METHODS[course.method];
  const point = { t: t0, y: y0, rate: equation.rate(consts, t0, y0) };
  const fixed = { t: stopGradient(t0), y: stopGradient(y0), rate: stopGradient(point.rate) };
  const span = t1.sub(fixed.t);
  const direction = np.sign(span);
  const measure = (x: NDArray): NDArray => rms(x.div(allowedError(tolerance, np.abs(fixed.y))));
  const first = course.firstStep ??
    stopGradient(firstStepLength((t, y) => equation.rate(consts, t, y), fixed, span, order, measure));

  const seeds = consts.map((x, i) => isMoved?.[i + 1] ? probeDirection(x, i + 1) : null);
  let probe: NDArray[] = [];
  let probed = equation;
  if (isMoved?.includes(true)) {
    probed = probedEquation(equation, consts, isMoved.slice(1), fixed, course.method === "Radau");
    const start = isMoved[0] ? probeDirection(y0, 0) : np.zerosLike(fixed.y);
    probe = [
      start,
      ...alongProbe({ consts, seeds, probe: [start] }, [y0], (given, [y]) => [probed.rate(given, fixed.t, y)]),
    ];
  }
  const table = (capacity: number): Table => ({
    count: int(0),
    times: np.zeros([capacity, 4], { dtype: t0.dtype }),
    terms: np.zeros([capacity, terms, y0.size], { dtype: y0.dtype }),
  });
  const isFinite = np.isfinite(fixed.y).and(np.isfinite(fixed.rate)).all();
  const step = (state: Progress): Progress => advance({ ...course, probed }, direction, seeds, state);
  return reversibleWhile<Progress>((state) => state.ending.lt(0), step, {
    point,
    lag: np.zerosLike(fixed.t),
    probe,
    length: np.maximum(np.minimum(first, course.maxStep), shortestStep(fixed.t)),
    last: { h: direction, terms: Array.from({ length: carried }, (_, i) => i === 0 ? fixed.y : np.zerosLike(fixed.y)) },
    wasRejected: np.array(false),
    outputs: table(course.tEval.size),
    steps: table(course.capacity),
    levels: course.watches.map((watch) => stopGradient(watch.value(fixed.t, fixed.y))),
    crossings: course.watches.map((watch) => table(watch.capacity)),
    attempts: int(0),
    nfev: int(course.firstStep ? 1 : 2),
    ending: IVP_ENDINGS.first({ notFinite: course.refusal.lt(0).and(isFinite.not()) }, course.refusal),
  });
}
