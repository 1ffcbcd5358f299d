/** `leastSquares` and `curveFit`: nonlinear fits, whose solutions are differentiated through their optimality. */
import type { NDArray } from "../../../core/array.ts";
import { checkArguments, isAbsent, type Rest } from "../../../core/declaration.ts";
import type { Jaxpr } from "../../../core/jaxpr.ts";
import { cut } from "../../../core/lists.ts";
import { toNumber } from "../../../core/option_kinds.ts";
import { sameShape, showShape } from "../../../core/shape.ts";
import { namedTuple } from "../../../core/tree.ts";
import { fused } from "../../../numpy/arguments.ts";
import * as np from "../../../numpy/mod.ts";
import { broadcastsTo } from "../../../numpy/promotion.ts";
import { stopGradient } from "../../../primitives/convert.ts";
import { solveLeft } from "../../../primitives/linalg/solve.ts";
import { checkFunction, invoke } from "../../../transforms/arguments/functions.ts";
import { grad } from "../../../transforms/autodiff/grad.ts";
import { jvp } from "../../../transforms/autodiff/jvp.ts";
import type { Closed } from "../../../transforms/interpreters/staging.ts";
import type { AnyFunction, Tree } from "../../../transforms/arguments/types.ts";
import {
  dot,
  evaluate,
  implicitRoot,
  jacobianAt,
  listAsVector,
  type Numbers,
  type Solution,
  toArrayOf,
  traceJacobian,
  traceUser,
  traceWidening,
  type Unknowns,
} from "../../solvers/problem.ts";
import { orNan, type Outcome } from "../../solvers/result.ts";
import {
  descend,
  FIT_ENDINGS,
  type FitLimits,
  length,
  type Linearized,
  type Model,
  quotient,
  verifiedEnding,
} from "./trust_region.ts";

/** What a squared residual costs. All but the first give outliers less weight. */
export type Loss = "linear" | "soft_l1" | "huber" | "cauchy" | "arctan";

const ROBUST_LOSSES: Readonly<Record<Exclude<Loss, "linear">, (z: NDArray) => NDArray>> = {
  "soft_l1": (z) => z.mul(2).div(np.sqrt(z.add(1)).add(1)),
  huber: (z) => np.where(z.le(1), z, np.sqrt(np.where(z.le(1), 1, z)).mul(2).sub(1)),
  cauchy: (z) => np.log1p(z),
  arctan: (z) => np.arctan(z),
};

/** The options that {@linkcode leastSquares} and {@linkcode curveFit} share. */
export interface FitOptions {
  /** The least and the greatest value of all variables, or of each. */
  bounds?: readonly [lower: Numbers, upper: Numbers];
  /** SciPy's choices are accepted, and all run the one method. */
  method?: "trf" | "dogbox" | "lm" | null;
  /** Stops when a step saves less than this share of the cost. By default only rounding errors stop the descent. */
  ftol?: number | null;
  /** Stops when the next step would change no variable by this share; 1e-12, or 2.4e-7 in float32, by default. */
  xtol?: number | null;
  /** Stops when no element of the gradient is larger; 0 by default. */
  gtol?: number | null;
  /** Accepted as in SciPy, but variables are always scaled by the Jacobian. */
  xScale?: "jac" | Numbers | null;
  /** The loss; `"linear"` by default. */
  loss?: Loss;
  /** The size of residual at which a robust loss begins to give way; 1 by default. */
  fScale?: NDArray | number;
  /** The most evaluations; 2000 and 100 for each variable by default. */
  maxNfev?: number | null;
}

/** The options of {@linkcode leastSquares}, for unknowns of the type `X`. */
export interface LeastSquaresOptions<X, Args extends unknown[]> extends FitOptions {
  /** The further arguments of the function. */
  args?: readonly [...Args];
  /**
   * Gives the Jacobian as a matrix. Without it, or for SciPy's names of differences, forward mode gives the exact one.
   */
  jac?: NoInfer<(x: X, ...args: Args) => Tree> | "2-point" | "3-point" | "cs" | null;
}

/**
 * What {@linkcode leastSquares} found. Its `status` is 1, 2 or 3 for `gtol`, `ftol` or `xtol`, and 0 or -1 for a
 * failure.
 */
export interface LeastSquaresResult<X = NDArray> extends Outcome {
  /** The solution. */
  readonly x: X;
  /** Half the sum of the losses. */
  readonly cost: NDArray;
  /** The residuals, as a vector. */
  readonly fun: NDArray;
  /** Their Jacobian, weighted for a robust loss so that its square approximates the Hessian of the cost. */
  readonly jac: NDArray;
  /** The gradient of the cost. */
  readonly grad: NDArray;
  /** Its largest magnitude among the variables that no bound holds. */
  readonly optimality: NDArray;
  /** For each variable, -1 at its lower bound, 1 at its upper, and 0 between. */
  readonly activeMask: NDArray;
  /** How many points were tried. Each takes two evaluations of the residuals. */
  readonly nfev: NDArray;
  /** How often their Jacobian was evaluated. */
  readonly njev: NDArray;
}

/** The static part of a fit. The constants of its two programs, and then `fScale` and the bounds, are its operands. */
interface Setup {
  readonly residuals: Jaxpr;
  readonly jacobian: Jaxpr;
  readonly loss: Loss;
  readonly limits: FitLimits;
}

/** A fit on some values of its operands. */
class Problem {
  readonly lower: NDArray;
  readonly upper: NDArray;
  /** Bolder first steps more often led to a wrong valley, from starts around those of NIST's problems. */
  readonly firstReach: number = 0.1;
  readonly #setup: Setup;
  readonly #consts: NDArray[][];
  readonly #fScale: NDArray;

  constructor(setup: Setup, operands: readonly NDArray[]) {
    this.#setup = setup;
    this.#consts = cut(operands, setup.residuals.inputs.length - 1, setup.jacobian.inputs.length - 1);
    [this.#fScale, this.lower, this.upper] = this.#consts[2];
  }

  residuals(x: NDArray): NDArray {
    return evaluate(this.#setup.residuals, this.#consts[0], x);
  }

  /** The loss of each residual, which for a small one is its square. */
  losses(residuals: NDArray): NDArray {
    const { loss } = this.#setup;
    if (loss === "linear") return np.square(residuals);
    return ROBUST_LOSSES[loss](np.square(residuals.div(this.#fScale))).mul(np.square(this.#fScale));
  }

  cost(x: NDArray): NDArray {
    return this.losses(this.residuals(x)).sum().div(2);
  }

  /**
   * A robust loss weights each row by the root of its curvature, which counts as at least the share `floor` of its
   * slope.
   */
  linearize(x: NDArray, floor: number = 0.01): Linearized {
    const residuals = this.residuals(x);
    const jacobian = evaluate(this.#setup.jacobian, this.#consts[1], x);
    if (this.#setup.loss === "linear") return { size: length(residuals), residuals, jacobian, plain: residuals };
    const size = np.sqrt(this.losses(residuals).sum());
    const slopes = grad((r: NDArray) => this.losses(r).sum().div(2));
    const [slope, curvature] = jvp(slopes, [residuals], [np.onesLike(residuals)]);
    const weights = np.sqrt(np.maximum(curvature, quotient(slope, residuals).mul(floor)));
    return {
      size,
      residuals: quotient(slope, weights),
      jacobian: jacobian.mul(weights.get(":", null)),
      plain: residuals,
      weights,
    };
  }
}

/** Up to this many variables, the derivative of a solution finds its Hessian in forward mode, which any loop has. */
const FEW_VARIABLES = 16;

/**
 * The solution in `model`, as a function of the operands: the free variables keep the gradient zero, and the others
 * follow their bounds. It moves along the singular vectors, scaled so that the Hessian is near the identity, since the
 * Hessian in the variables themselves has the square of the Jacobian's condition number.
 */
function differentiable(setup: Setup, operands: readonly NDArray[], model: Model): NDArray {
  const { x, isFree, scale, values, vectors } = model;
  const basis = np.where(isFree, quotient(quotient(vectors, values.get(":", null)), scale), 0);
  const placed = (shift: NDArray, [center, free, axes, _, ...given]: NDArray[]): NDArray => {
    const { lower, upper } = new Problem(setup, given);
    return np.where(free, center.add(dot(shift, axes)), np.where(center.le(lower), lower, upper));
  };
  const optimality = (shift: NDArray, known: NDArray[]): NDArray => {
    const [, , , isNull, ...given] = known;
    const cost = (moved: NDArray): NDArray => new Problem(setup, given).cost(placed(moved, known));
    return (shift.size <= FEW_VARIABLES ? jacobianAt(cost, shift) : grad(cost)(shift)).add(np.where(isNull, shift, 0));
  };
  const known = [x, isFree, basis, values.eq(0), ...operands];
  return placed(implicitRoot(np.zerosLike(values), known, optimality), known);
}

const solve = fused(function leastSquares(setup: Setup, operands: NDArray[], given: NDArray) {
  const x0 = stopGradient(given);
  const fixed = new Problem(setup, operands.map((x) => stopGradient(x)));
  const { lower, upper } = fixed;
  const count = setup.residuals.outputs[0].aval.size;
  const descent = descend(fixed, x0, count, setup.limits);
  const { model, nfev } = descent;
  const report = FIT_ENDINGS.describe(verifiedEnding(fixed, x0, descent));

  const problem = new Problem(setup, operands);
  const x = differentiable(setup, operands, model);
  const { residuals, jacobian } = problem.linearize(x, np.finfo(x).eps);
  const slope = dot(residuals, jacobian);
  const optimality = np.abs(np.where(model.isFree, slope, 0)).max();
  const values = [x, problem.cost(x), problem.residuals(x), jacobian, slope, optimality];
  const activeMask = model.x.ge(upper).astype("int32").sub(model.x.le(lower).astype("int32"));
  return { values: values.map((value) => orNan(report.success, value)), activeMask, nfev, report };
});

/** The limits that `options` set on a descent from `x0`. */
export function readLimits(caller: string, options: FitOptions, x0: NDArray): FitLimits {
  const [ftol, xtol, gtol] = (["ftol", "xtol", "gtol"] as const).map((name) => {
    const fallback = name === "xtol" ? Math.max(1e-12, 2 * np.finfo(x0).eps) : 0;
    const tolerance = toNumber(caller, name, options[name] ?? fallback);
    if (tolerance >= 0) return tolerance;
    throw new RangeError(`${caller}: ${name} is ${tolerance}, but must be 0 or more`);
  });
  return { ftol, xtol, gtol, maxNfev: options.maxNfev ?? 2000 + 100 * x0.size };
}

function readBounds(caller: string, bounds: FitOptions["bounds"] = [-Infinity, Infinity], x0: NDArray): NDArray[] {
  if (bounds.length !== 2) {
    throw new TypeError(
      `${caller}: bounds has ${bounds.length} entries; write [lower, upper], each a number or a vector`,
    );
  }
  return bounds.map((bound) => {
    const array = toArrayOf(bound, x0.dtype).ravel();
    if (array.size === 1 || array.size === x0.size) return np.broadcastTo(array, x0.shape);
    throw new TypeError(`${caller}: a bound has ${array.size} elements, but there are ${x0.size} variables`);
  });
}

/** The unknowns that start as `x0`, and the programs of their residuals and of those's Jacobian. */
export function traceResiduals(
  caller: string,
  f: AnyFunction,
  x0: unknown,
  { args = [], jac }: Pick<LeastSquaresOptions<never, unknown[]>, "args" | "jac">,
): [Unknowns, residuals: Closed, jacobian: Closed] {
  // As in SciPy, a lone number is a vector.
  const start = listAsVector(typeof x0 === "number" ? [x0] : x0);
  const calling = (space: Unknowns) => ({ args, inputs: [space.vector], present: (x: NDArray) => [space.unravel(x)] });
  const [unknowns, residuals] = traceWidening(caller, "x0", start, (space) => {
    return traceUser(caller, { f, ...calling(space), read: (result) => space.ravelAny("fun's result", result) });
  });
  unknowns.refuseComplex();
  if (residuals.jaxpr.outputs[0].aval.size === 0) {
    throw new RangeError(`${caller}: there are no residuals; pass some data`);
  }
  const given = typeof jac === "function" ? { f: jac, ...calling(unknowns) } : null;
  return [unknowns, residuals, traceJacobian(unknowns, residuals, given)];
}

function fit(
  caller: string,
  f: AnyFunction,
  x0: unknown,
  options: LeastSquaresOptions<never, unknown[]>,
): LeastSquaresResult<unknown> {
  const [unknowns, residuals, jacobian] = traceResiduals(caller, f, x0, options);
  const { vector } = unknowns;
  const { loss = "linear", fScale = 1, bounds } = options;
  const setup = {
    residuals: residuals.jaxpr,
    jacobian: jacobian.jaxpr,
    loss,
    limits: readLimits(caller, options, vector),
  };
  const settings = [toArrayOf(fScale, vector.dtype), ...readBounds(caller, bounds, vector)];
  const { values, activeMask, nfev, report } = solve(
    setup,
    [...residuals.consts, ...jacobian.consts, ...settings],
    vector,
  );
  FIT_ENDINGS.refuseFailure(caller, report.ending);
  const [x, cost, fun, jac, grad, optimality] = values;
  return FIT_ENDINGS.result(
    { x: unknowns.unravel(x), cost, fun, jac, grad, optimality, activeMask, nfev, njev: nfev },
    report,
  );
}

const FIT_OPTIONS = "bounds: list, method: 'trf' | 'dogbox' | 'lm' | null, " +
  "jac: function | '2-point' | '3-point' | 'cs' | null, ftol: number | null, xtol: number | null, " +
  "gtol: number | null, xScale: 'jac' | array | null, " +
  "loss: 'linear' | 'soft_l1' | 'huber' | 'cauchy' | 'arctan', fScale: number, maxNfev: count | null";

/**
 * The `x` near `x0` that minimizes the sum of the squares of `fun(x, ...args)`. Both may be trees. It goes on until
 * rounding errors stop it, where SciPy stops at 1e-8. A failure throws a `SolverError` or, under a transform, gives
 * NaN.
 *
 * @example
 * ```ts
 * import { numpy as np, scipy } from "@x/jaxts";
 *
 * const t = np.arange(4), counts = np.array([80, 40, 20, 10]);
 * const { x } = scipy.optimize.leastSquares(
 *   ({ start, halfLife }) => np.exp2(t.div(halfLife).neg()).mul(start).sub(counts),
 *   { start: 50, halfLife: 2 },
 * );
 * console.log(x.start.item(), x.halfLife.item()); // 80 1
 * ```
 */
export function leastSquares<X extends Tree, Args extends unknown[] = []>(
  fun: (x: NoInfer<Solution<X>>, ...args: Args) => Tree,
  x0: X,
  ...rest: [options?: LeastSquaresOptions<NoInfer<Solution<X>>, Args>]
): LeastSquaresResult<Solution<X>> {
  const caller = "leastSquares";
  const options = checkArguments<LeastSquaresOptions<never, unknown[]>>(
    caller,
    { fun, x0 },
    rest,
    `*, args: list, ${FIT_OPTIONS}`,
  );
  checkFunction(caller, fun);
  return fit(caller, fun, x0, options) as LeastSquaresResult<Solution<X>>;
}

/** The options of {@linkcode curveFit}, for `xdata` of the type `X`. */
export interface CurveFitOptions<X = NDArray> extends FitOptions {
  /** The first guess. By default each parameter that `f` declares starts at 1, or inside its bounds. */
  p0?: Numbers | null;
  /** The standard deviation of all or each of `ydata`, or their covariance matrix. */
  sigma?: Numbers | null;
  /** Whether `sigma` is in the units of the data. By default only its ratios count, and the residuals set the scale. */
  absoluteSigma?: boolean;
  /** Gives the Jacobian of `f` in the parameters. By default forward mode does. */
  jac?: ((x: X, ...parameters: NDArray[]) => Tree) | "2-point" | "3-point" | "cs" | null;
  /** Another name for `maxNfev`. */
  maxfev?: number | null;
}

/** What {@linkcode curveFit} found: a list of these fields, in this order, that has their names too. */
export type CurveFit = readonly [NDArray, NDArray, NDArray, NDArray, NDArray] & {
  /** The best parameters. */
  readonly popt: NDArray;
  /** Their covariance. It is infinite if the data do not determine them. */
  readonly pcov: NDArray;
  /** Their standard errors. */
  readonly perr: NDArray;
  /** Whether the fit converged. If not, the three above are NaN. */
  readonly success: NDArray;
  /** The status, as from {@linkcode leastSquares}. */
  readonly status: NDArray;
};

/**
 * The covariance of the parameters, and their standard errors. The triangular factor keeps twice the digits of `JᵀJ`.
 */
const covariance = fused(function covariance(isAbsolute: boolean, jacobian: NDArray, cost: NDArray) {
  const [count, size] = jacobian.shape;
  const scale = stopGradient(length(jacobian));
  const identity = np.eye(size, { dtype: cost.dtype });
  let pcov = np.fullLike(identity, Infinity);
  if (count > size || isAbsolute && count === size) {
    const [, factor] = np.linalg.qr(jacobian.div(scale));
    const inverse = solveLeft(factor, identity);
    const isDetermined = np.abs(inverse).max().lt(0.1 / np.finfo(cost).eps);
    const root = inverse.div(scale.get(":", null));
    pcov = np.where(isDetermined, dot(root, root.T).mul(isAbsolute ? 1 : cost.mul(2 / (count - size))), pcov);
  }
  return [pcov, np.sqrt(np.diagonal(pcov))].map((x) => orNan(np.isnan(cost).not(), x));
});

/** The function that divides rows, one for each of the data, by their uncertainty `sigma`. */
function whitening(sigma: NDArray, data: NDArray): (rows: NDArray) => NDArray {
  if (sigma.size === 1 || sameShape(sigma.shape, data.shape) || sameShape(sigma.shape, [data.size])) {
    return (rows) => rows.div(sigma.reshape([-1, 1]));
  }
  if (!sameShape(sigma.shape, [data.size, data.size])) {
    throw new TypeError(
      `curveFit: sigma is ${sigma.aval}, but ydata is ${data.aval}; pass one deviation, one for each value, or a ` +
        `covariance matrix of the shape ${showShape([data.size, data.size])}`,
    );
  }
  const factor = np.linalg.cholesky(sigma);
  return (rows) => solveLeft(factor.astype(rows.dtype), rows, { lower: true });
}

/** Ones, or where a parameter has bounds, their middle or 1 inside the only one. */
function defaultStart(f: AnyFunction, bounds: FitOptions["bounds"]): NDArray {
  if (f.length < 2) throw new TypeError("curveFit: cannot tell how many parameters f takes after x; pass p0");
  const [lower, upper] = readBounds("curveFit", bounds, np.ones([f.length - 1]));
  const [hasLower, hasUpper] = [np.isfinite(lower), np.isfinite(upper)];
  return np.select(
    [hasLower.and(hasUpper), hasLower, hasUpper],
    [np.where(hasLower, lower, 0).add(upper).div(2), lower.add(1), upper.sub(1)],
    1,
  );
}

/**
 * The parameters with which `f(xdata, ...parameters)` best fits `ydata`, with their covariance and standard errors. A
 * failure throws a `SolverError` or, under a transform, gives NaN.
 *
 * @example
 * ```ts
 * import { numpy as np, scipy } from "@x/jaxts";
 *
 * const t = np.array([0, 1, 2, 3]), counts = np.array([81, 39, 21, 10]);
 * const { popt, perr } = scipy.optimize.curveFit((t, start, rate) => np.exp(t.mul(rate).neg()).mul(start), t, counts);
 * console.log(popt, perr);
 * ```
 */
export function curveFit<X extends Tree>(
  f: (x: NoInfer<Solution<X>>, ...parameters: NDArray[]) => NDArray,
  xdata: X,
  ydata: Numbers,
  ...rest: Rest<CurveFitOptions<NoInfer<Solution<X>>>, ["p0", "sigma", "absoluteSigma"]>
): CurveFit {
  const caller = "curveFit";
  const list = `p0: array | null, sigma: array | null, absoluteSigma: flag, *, ${FIT_OPTIONS}, maxfev: count | null`;
  const options = checkArguments<CurveFitOptions>(caller, { f, xdata, ydata }, rest, list);
  const { p0, sigma, absoluteSigma = false, jac, maxfev, maxNfev = maxfev } = options;
  checkFunction(caller, f);
  const data = np.array(ydata as NDArray);
  const whiten = isAbsent(sigma) ? (rows: NDArray) => rows : whitening(np.array(sigma as NDArray), data);
  const residuals = (parameters: NDArray, x: unknown): NDArray => {
    const curve = np.asarray(invoke(f, [x, ...parameters]) as NDArray);
    if (broadcastsTo(curve.shape, data.shape)) return whiten(curve.sub(data).reshape([-1, 1]));
    throw new TypeError(`${caller}: f returns ${curve.aval}, but ydata is ${data.aval}; give both one shape`);
  };
  const jacobian = typeof jac === "function"
    ? (parameters: NDArray, x: unknown): NDArray => whiten(np.array(invoke(jac, [x, ...parameters]) as NDArray))
    : null;
  const start = isAbsent(p0) ? defaultStart(f, options.bounds) : np.array(p0 as NDArray).ravel();
  const found = fit(caller, residuals, start, {
    ...options,
    args: [listAsVector(xdata)],
    jac: jacobian as never,
    maxNfev,
  });
  const [pcov, perr] = covariance(Boolean(absoluteSigma), found.jac, found.cost);
  return namedTuple(["popt", "pcov", "perr", "success", "status"], [
    found.x as NDArray,
    pcov,
    perr,
    found.success,
    found.status,
  ]);
}
