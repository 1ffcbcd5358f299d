/** What `customJvp` and `customVjp` share: taking a call apart, and choosing between the function and its rule. */
import type { NDArray } from "../core/array.ts";
import type { Aval } from "../core/aval.ts";
import { identityOf, structuralKey } from "../core/cache.ts";
import { isInexact } from "../core/dtype.ts";
import { isWeakNumber } from "../core/numbers.ts";
import { readOptions } from "../core/options.ts";
import type { Tangent } from "../core/primitive.ts";
import { Tracer } from "../core/trace.ts";
import { flatten, flattenUpTo, showLeaf, type TreeDef, treeKey, unflatten } from "../core/tree.ts";
import { bind } from "../primitives/bind.ts";
import {
  applyCustom,
  customCall,
  type CustomFunction,
  type FlatRule,
  sharedParams,
  withCaptured,
} from "./custom_call.ts";
import { intern, isReusable } from "./derive.ts";
import {
  argumentFlags,
  asValue,
  checkFunction,
  flattenArrays,
  notAnArray,
  ownResults,
  readArgnums,
  type Value,
  valueToArray,
} from "./leaves.ts";
import { avalsOf, cut, type Flags, merge, omit, pick } from "./lists.ts";
import { invoke } from "./signature.ts";
import { stage } from "./staging.ts";
import type { AnyFunction, Argnums } from "./types.ts";

/** The options of `customJvp` and `customVjp`. */
export interface CustomOptions<N extends Argnums = Argnums> {
  /** The arguments that have no derivative, and may be any value. The rule gets them first. */
  nondiffArgnums?: N;
}

/** One call, as a derivative rule sees it. */
export interface RuleCall {
  /** The leaves of the differentiable arguments, and the structure of the list of those. */
  readonly primals: readonly NDArray[];
  readonly tangents: readonly Tangent[];
  readonly def: TreeDef;
  /** Which arguments are not differentiable. */
  readonly isNondiff: Flags;
  /** The traced arrays that reach the rule otherwise, for a part of it that runs later to keep. */
  readonly context: readonly NDArray[];
  /** Calls `f` with the nondifferentiable arguments, and with any closure made good, given the `context` then. */
  within<T extends Tangent>(context: readonly NDArray[], f: (nondiff: unknown[]) => T[]): T[];
  /** Checks the rule's version of the function's result, and returns its leaves and structure. */
  readResult(name: string, result: unknown): [NDArray[], TreeDef];
}

/** The flat results and tangents for a call. */
export type Differentiate = (call: RuleCall) => [NDArray[], Tangent[]];

/** How the arguments of a call map to flat operands: first tracers among the nondifferentiable ones, then the rest. */
interface Layout {
  readonly isNondiff: Flags;
  readonly def: TreeDef;
  /** The nondifferentiable arguments, with `null` for those that are flagged in `isOperand`. */
  readonly statics: readonly unknown[];
  readonly isOperand: Flags;
}

/** What is known of the function's result: nothing until either it or its rule has run. */
interface Outcome {
  def?: TreeDef;
  avals?: readonly Aval[];
}

function readResult(caller: string, outcome: Outcome, name: string, result: unknown): [NDArray[], TreeDef] {
  if (outcome.def) flattenUpTo(outcome.def, result, { caller, expected: "the function's result", actual: name });
  const [results, def] = flattenArrays(caller, name, result);
  const odd = outcome.avals ? results.findIndex((x, i) => !outcome.avals![i]?.equals(x.aval)) : -1;
  if (odd >= 0) {
    throw new TypeError(
      `${caller}: ${showLeaf(name, def, odd)} is ${results[odd].aval}, but the function returns ` +
        `${outcome.avals![odd] ?? "fewer arrays"} there; make the rule return the same types as the function`,
    );
  }
  outcome.def ??= def;
  return [results, def];
}

/** The rule on the operands of a call that `captured` some arrays. It holds none of the call's own arrays. */
function flatRule(
  caller: string,
  differentiate: Differentiate,
  { isNondiff, def, statics, isOperand }: Layout,
  captured: readonly NDArray[],
  outcome: Outcome,
): FlatRule {
  return (operands, tangents) => {
    const contextCount = operands.length - def.numLeaves;
    const closedOver = tangents.slice(0, captured.length).findIndex(Boolean);
    if (closedOver >= 0) {
      throw new TypeError(
        `${caller}: cannot differentiate with respect to the array ${captured[closedOver].aval}, which the function ` +
          `closes over; pass it as an argument`,
      );
    }
    const [context, primals] = cut(operands, contextCount);
    return differentiate({
      primals,
      tangents: tangents.slice(contextCount),
      def,
      isNondiff,
      context,
      within(current, f) {
        const [values, traced] = cut(current, captured.length);
        const isTracer = captured.map((x) => x instanceof Tracer);
        const nondiff = merge(isOperand, traced, omit(statics, isOperand));
        return withCaptured(pick(captured, isTracer), pick(values, isTracer), () => f(nondiff));
      },
      readResult: (name, result) => readResult(caller, outcome, name, result),
    });
  };
}

function readArguments(caller: string, args: readonly unknown[], isNondiff: Flags): [Value[], TreeDef] {
  const [leaves, def] = flatten(omit(args, isNondiff));
  const values = leaves.map((leaf, i) => {
    const value = asValue(leaf);
    if (value !== undefined) return value;
    const place = showLeaf("args", flatten(args.map((arg, j) => isNondiff[j] ? null : arg))[1], i);
    throw notAnArray(caller, place, leaf, "mark the argument with nondiffArgnums");
  });
  return [values, def];
}

/** Makes `f` into a function that `differentiate` gives the derivatives of. */
export function withCustomRule(
  caller: string,
  f: AnyFunction,
  rest: readonly unknown[],
  differentiate: Differentiate,
): (...args: unknown[]) => unknown {
  checkFunction(caller, f);
  const options = readOptions<CustomOptions>(caller, rest, [], ["nondiffArgnums"]);
  const nondiffArgnums = readArgnums(caller, "nondiffArgnums", options.nondiffArgnums);
  const custom = (...args: unknown[]): unknown => {
    const isNondiff = argumentFlags(nondiffArgnums, args.length), nondiff = pick(args, isNondiff);
    const [values, def] = readArguments(caller, args, isNondiff);
    const isOperand = nondiff.map((arg) => arg instanceof Tracer);
    const layout: Layout = { isNondiff, def, isOperand, statics: nondiff.map((arg, i) => isOperand[i] ? null : arg) };
    // The rule sees a number as an array of the dtype beside it, but to the function it stays a number.
    const dtype = (values.find((x) => !isWeakNumber(x) && isInexact(x.dtype)) as NDArray | undefined)?.dtype;
    const given = (pick(nondiff, isOperand) as Value[]).concat(values);
    const outcome: Outcome = {};
    const run = (operands: readonly NDArray[]): NDArray[] => {
      const seen = operands.map((x, i) => isWeakNumber(given[i]) ? given[i] : x);
      const [traced, leaves] = cut(seen, operands.length - def.numLeaves);
      const all = merge(
        isNondiff,
        merge(isOperand, traced, omit(nondiff, isOperand)),
        unflatten(def, leaves) as unknown[],
      );
      const [results, resultDef] = flattenArrays(caller, "result", invoke(f, all));
      outcome.def = resultDef;
      return results;
    };
    const ways: CustomFunction = {
      run,
      differentiate: flatRule(caller, differentiate, layout, [], outcome),
      bindStaged(operands) {
        const { jaxpr, consts } = stage(caller, avalsOf(operands), run);
        outcome.avals = avalsOf(jaxpr.outputs);
        const params = {
          name: f.name,
          jaxpr: intern(jaxpr),
          rule: flatRule(caller, differentiate, layout, consts, outcome),
        };
        const key = `${identityOf(differentiate)} ${treeKey(def)} ${treeKey(outcome.def!)} ${
          structuralKey([isNondiff, isOperand, layout.statics])
        }`;
        return bind(customCall, consts.concat(operands), isReusable(consts) ? sharedParams(params, key) : params);
      },
    };
    const operands = given.map((value) => valueToArray(value, dtype));
    const results = applyCustom(ways, operands);
    return unflatten(outcome.def!, ownResults(results, operands.concat(nondiff as NDArray[])));
  };
  return Object.defineProperty(custom, "name", { value: f.name });
}
