/** `checkpoint`: recomputes a function's intermediate values in the backward pass instead of storing them. */
import { checkArguments, checkVariadic } from "../../core/declaration.ts";
import { describeValue } from "../../core/describe.ts";
import { inlineCalls } from "../../core/hoist.ts";
import { type Equation, holdsIo, Jaxpr } from "../../core/jaxpr.ts";
import { avalsOf, cut, type Flags, merge, omit, pick } from "../../core/lists.ts";
import { checkKind, parseKinds } from "../../core/option_kinds.ts";
import type { PrimitiveOf } from "../../core/primitive.ts";
import type { CheckpointParams, CheckpointPolicy, DotParams } from "../../core/primitive_params.ts";
import { unflatten } from "../../core/tree.ts";
import { bind } from "../../primitives/bind.ts";
import { alias, ownResults } from "../../runtime/ownership.ts";
import { withAuthors } from "../interpreters/authors.ts";
import { callClosed, callRules, transformingRules } from "../interpreters/call.ts";
import { deriveFrom, intern } from "../interpreters/jaxpr_cache.ts";
import { checkFunction, readArgnums } from "../arguments/functions.ts";
import { flattenArrays } from "../arguments/leaves.ts";
import { liftingFor } from "../interpreters/lifted_constants.ts";
import { splitJaxpr, withoutResiduals } from "../interpreters/partial.ts";
import { liveEquations, restrict, usedInputs } from "../interpreters/prune.ts";
import { Signature, traceWithNumbers } from "../arguments/signature.ts";
import { operandsFor } from "../arguments/staged_numbers.ts";
import { evalJaxpr, stage } from "../interpreters/staging.ts";
import type { Argnums, Arrays, Tree } from "../arguments/types.ts";

/** An `ioCallback` must not run twice, so its results are stored whatever the policy says. */
function isSaved({ primitive, inputs, params }: Equation, policy?: CheckpointPolicy): boolean {
  if (primitive.name === "ioCallback" || holdsIo(params)) return true;
  const answer = policy ? policy(primitive, avalsOf(inputs), params) : false;
  if (typeof answer === "boolean") return answer;
  throw new TypeError(`checkpoint: the policy must return true or false, but returned ${describeValue(answer)}`);
}

/**
 * The halves of a program that stores what `policy` allows. `first` goes from the constants and the known inputs to the
 * known results and the stored values. `second` goes from those values and the unknown inputs to the other results.
 */
function savingHalves({ jaxpr, policy }: CheckpointParams, unknown: Flags): { first: Jaxpr; second: Jaxpr } {
  const split = splitJaxpr(jaxpr, unknown);
  const { inputs, equations, outputs } = inlineCalls(split.jaxpr);
  const [known, residuals] = cut(outputs, split.knownCount);
  const saved = equations.map((equation) => isSaved(equation, policy));
  const [repeated, read] = liveEquations(omit(equations, saved), residuals);
  const stored = inputs.concat(pick(equations, saved).flatMap((step) => step.outputs)).filter((x) => read.has(x));
  const recover = withAuthors(new Jaxpr(stored, repeated, residuals));
  const second = stage("grad", avalsOf(stored.concat(pick(jaxpr.inputs, unknown))), (args) => {
    return evalJaxpr(split.rest, evalJaxpr(recover, args).concat(args.slice(stored.length)));
  });
  const results = known.concat(stored);
  const first = withAuthors(new Jaxpr(inputs, liveEquations(equations, results)[0], results));
  return { first: intern(first), second: intern(second.jaxpr) };
}

const rematerialized: PrimitiveOf<"checkpoint"> = {
  name: "checkpoint",
  ...callRules,
  ...transformingRules<CheckpointParams>(({ jaxpr, consts }, args, params) =>
    bind(rematerialized, consts.concat(args), { ...params, jaxpr })
  ),
  split(args, unknown, params, defer) {
    const split = splitJaxpr(params.jaxpr, unknown), { flags } = split;
    if (params.policy || holdsIo(params)) {
      const { first, second } = deriveFrom(params, `saving ${unknown}`, () => savingHalves(params, unknown));
      const results = callClosed({ jaxpr: first, consts: split.consts }, omit(args, unknown), params.name);
      const [known, stored] = cut(results, split.knownCount);
      const again = { ...params, jaxpr: second, recomputes: true };
      return merge(flags, defer(rematerialized, stored.concat(pick(args, unknown)), again), known);
    }
    // The known half keeps no residuals. The other half is the whole program, with its operands as the residuals.
    const known = callClosed(withoutResiduals(split), omit(args, unknown), params.name);
    const used = usedInputs(params.jaxpr, flags);
    const again = { ...params, jaxpr: restrict(params.jaxpr, used, flags), recomputes: true };
    return merge(flags, defer(rematerialized, pick(args, used), again), known);
  },
};

/** The options of {@linkcode checkpoint}. */
export interface CheckpointOptions {
  /** The arguments that the function sees as they are. */
  staticArgnums?: Argnums;
  /** Keeps the compiler from merging the recomputation with the forward pass; true by default. A scan needs none. */
  preventCse?: boolean;
  /** Which intermediate values may be stored; see {@linkcode checkpointPolicies}. By default, none. */
  policy?: CheckpointPolicy | null;
}

/**
 * Makes a function that computes `f`, but whose reverse-mode derivative stores only its arguments and computes the rest
 * again, trading time for memory. A `policy` lets it store some values as well.
 *
 * @example
 * ```ts
 * import { checkpoint, checkpointPolicies, grad, type NDArray, numpy as np } from "@x/jaxts";
 *
 * const layer = checkpoint((w: NDArray) => np.tanh(w.matmul(w)).sum(), { policy: checkpointPolicies.dotsSaveable });
 * console.log(grad(layer)(np.eye(2))); // computes tanh again, but not the product
 * ```
 */
export function checkpoint<Args extends unknown[], Result extends Tree>(
  f: (...args: Args) => Result,
  ...rest: [options?: CheckpointOptions]
): (...args: Args) => Arrays<Result> {
  const list = "*, staticArgnums: integers, preventCse: flag, policy: function | null";
  const options = checkArguments("checkpoint", { f }, rest, list);
  checkFunction("checkpoint", f);
  const staticArgnums = readArgnums("checkpoint", "staticArgnums", options.staticArgnums);
  const { preventCse = true } = options;
  const policy = options.policy ?? undefined;
  return (...args) => {
    const signature = new Signature("checkpoint", args, staticArgnums);
    const [traced] = liftingFor(signature.values, () => traceWithNumbers(f, signature));
    const operands = operandsFor(traced, signature.values);
    const params = { name: f.name, jaxpr: intern(traced.jaxpr), preventCse, recomputes: false, policy };
    return unflatten(traced.resultDef, ownResults(bind(rematerialized, operands, params), operands)) as Arrays<Result>;
  };
}

const named: PrimitiveOf<"checkpointName"> = {
  name: "checkpointName",
  shape: ([x]) => [x],
  jvp: (primals, [tangent], name) => [bind(named, primals, name), [tangent]],
  transpose: ([cotangent]) => [cotangent],
  batch: (args, _, name) => [bind(named, args, name), [true]],
  execute: ([x]) => [alias(x.concrete("name it"))],
};

/** The tree `x`, with a `name` on its arrays by which a policy of {@linkcode checkpoint} can choose to store them. */
export function checkpointName<T extends Tree>(x: T, name: string): Arrays<T> {
  checkArguments("checkpointName", { x, name }, arguments);
  checkKind("checkpointName", "name", name, parseKinds("string"));
  const [leaves, def] = flattenArrays("checkpointName", "x", x);
  return unflatten(def, leaves.map((leaf) => bind(named, [leaf], name)[0])) as Arrays<T>;
}

function makePolicy(caller: string, saves: (name: string, params: unknown) => boolean): CheckpointPolicy {
  return function (primitive, operands, params): boolean {
    checkArguments(`checkpointPolicies.${caller}`, { primitive, operands, params }, arguments);
    return saves(primitive.name, params);
  };
}

function byNames(
  caller: string,
  saves: (isNamed: boolean, isListed: boolean) => boolean,
): (...names: string[]) => CheckpointPolicy {
  return (...given) => {
    const [names] = checkVariadic(`checkpointPolicies.${caller}`, {}, given, "names: string");
    return makePolicy(caller, (name, params) => {
      const isNamed = name === "checkpointName";
      return saves(isNamed, isNamed && names.includes(params));
    });
  };
}

const dotsSaveable = makePolicy("dotsSaveable", (name) => ["dotGeneral", "convolution", "attention"].includes(name));
const dotsWithNoBatchDimsSaveable = makePolicy(
  "dotsWithNoBatchDimsSaveable",
  (name, params) => name === "dotGeneral" && (params as DotParams).dimensionNumbers[1][0].length === 0,
);

/** JAX's policies for {@linkcode checkpoint}. */
export interface CheckpointPolicies {
  /** Stores all that the backward pass needs, as if there were no `checkpoint`. */
  readonly everythingSaveable: CheckpointPolicy;
  /** Stores only the arguments, which is the default. */
  readonly nothingSaveable: CheckpointPolicy;
  /** Stores the results of products, convolutions and attention. */
  readonly dotsSaveable: CheckpointPolicy;
  /** The same as `dotsSaveable`. */
  readonly checkpointDots: CheckpointPolicy;
  /** Stores the results of products that have no batch axes, such as those of dense layers. */
  readonly dotsWithNoBatchDimsSaveable: CheckpointPolicy;
  /** The same as `dotsWithNoBatchDimsSaveable`. */
  readonly checkpointDotsWithNoBatchDims: CheckpointPolicy;
  /** Stores only the values to which {@linkcode checkpointName} gave one of `names`. */
  saveOnlyTheseNames(...names: string[]): CheckpointPolicy;
  /** Stores only the values that have a name, other than these. */
  saveAnyNamesButThese(...names: string[]): CheckpointPolicy;
  /** Stores any value but those with one of `names`. */
  saveAnythingExceptTheseNames(...names: string[]): CheckpointPolicy;
  /** Stores what either policy does. */
  saveFromBothPolicies(policy1: CheckpointPolicy, policy2: CheckpointPolicy): CheckpointPolicy;
}

/** The choices of what {@linkcode checkpoint} stores. */
export const checkpointPolicies: CheckpointPolicies = {
  everythingSaveable: makePolicy("everythingSaveable", () => true),
  nothingSaveable: makePolicy("nothingSaveable", () => false),
  dotsSaveable,
  checkpointDots: dotsSaveable,
  dotsWithNoBatchDimsSaveable,
  checkpointDotsWithNoBatchDims: dotsWithNoBatchDimsSaveable,
  saveOnlyTheseNames: byNames("saveOnlyTheseNames", (_, isListed) => isListed),
  saveAnyNamesButThese: byNames("saveAnyNamesButThese", (isNamed, isListed) => isNamed && !isListed),
  saveAnythingExceptTheseNames: byNames("saveAnythingExceptTheseNames", (_, isListed) => !isListed),
  saveFromBothPolicies(policy1, policy2) {
    const caller = "checkpointPolicies.saveFromBothPolicies";
    checkArguments(caller, { policy1, policy2 }, arguments);
    checkFunction(caller, policy1, "policy1");
    checkFunction(caller, policy2, "policy2");
    return (...operation) => policy1(...operation) || policy2(...operation);
  },
};
