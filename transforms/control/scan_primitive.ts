/**
 * The scan primitive. Its operands, like its body's inputs, are the constants, the carry and the arrays to slice; its
 * results are the carry and the stacks.
 */
import type { NDArray } from "../../core/array.ts";
import type { Aval } from "../../core/aval.ts";
import { structuralKey } from "../../core/cache.ts";
import { hoistInvariants } from "../../core/hoist.ts";
import { type Atom, Jaxpr, Literal } from "../../core/jaxpr.ts";
import {
  arePresent,
  avalsOf,
  countSet,
  cut,
  type Flags,
  merge,
  omit,
  pick,
  present,
  repeated,
  spread,
} from "../../core/lists.ts";
import type { Bind, PrimitiveOf, Tangent } from "../../core/primitive.ts";
import type { ScanParams } from "../../core/primitive_params.ts";
import { add } from "../../primitives/arithmetic.ts";
import { bind } from "../../primitives/bind.ts";
import { moveAxis, zeros } from "../../primitives/shape.ts";
import { withAuthors } from "../interpreters/authors.ts";
import { linearInputs, pullBack } from "../interpreters/backward.ts";
import { batchJaxpr, mapAlso, stackedAval } from "../interpreters/batching.ts";
import { callClosed } from "../interpreters/call.ts";
import { derive } from "../interpreters/jaxpr_cache.ts";
import { executeHolding } from "../interpreters/execute.ts";
import { jvpJaxpr, jvpKey, jvpResults, type Transformed } from "../interpreters/forward.ts";
import { splitJaxpr } from "../interpreters/partial.ts";
import { instantiate, zerosBeside } from "../arguments/placement.ts";
import { restrict, usedInputs } from "../interpreters/prune.ts";
import { literalArray, stage, withInputs } from "../interpreters/staging.ts";
import { fixpoint } from "./fixpoint.ts";
import { sliceAt, stackSteps } from "./slices.ts";

/** A list with an entry for each operand, as the constants, the carry and the slices. */
export function groups<T>(operands: readonly T[], { constCount, carryCount }: ScanParams): T[][] {
  return cut(operands, constCount, carryCount);
}

/** The body's derivative, with each group of inputs and outputs followed by its tangents. */
function jvpBody(params: ScanParams, nonzero: Flags): Transformed {
  const { jaxpr, carryCount } = params;
  return derive(jaxpr, `scan ${jvpKey(nonzero)} ${structuralKey(params)}`, () => {
    const [consts, initial, xs] = groups(nonzero, params);
    const [program, carry] = fixpoint(initial, (flags) => jvpJaxpr(jaxpr, [...consts, ...flags, ...xs], flags));
    const [leading, primals, tangents] = cut(program.jaxpr.inputs, program.consts.length, nonzero.length);
    const tangentGroups = cut(tangents, countSet(consts), countSet(carry));
    const inputs = leading.concat(groups(primals, params).flatMap((group, i) => group.concat(tangentGroups[i])));
    const [next, ys, nextTangents, yTangents] = cut(
      program.jaxpr.outputs,
      carryCount,
      jaxpr.outputs.length - carryCount,
      countSet(carry),
    );
    return {
      ...program,
      jaxpr: new Jaxpr(inputs, program.jaxpr.equations, [...next, ...nextTangents, ...ys, ...yTangents]),
    };
  });
}

/**
 * The body of the backward scan. Its constants and slices are those that are not `linear`, with the `nonzero`
 * cotangents of the stacks as more slices. It carries the sums for the linear constants and the carry's cotangents,
 * and stacks the flagged cotangents of the linear slices.
 */
function transposedBody(params: ScanParams, linear: Flags, nonzero: Flags): Transformed {
  const { jaxpr, carryCount } = params;
  return derive(jaxpr, `scan transpose ${structuralKey(params)} ${linear} ${nonzero}`, () => {
    const [linearConsts, , linearXs] = groups(linear, params),
      [consts, carry, xs] = groups(avalsOf(jaxpr.inputs), params);
    const parts = [
      omit(consts, linearConsts),
      pick(consts, linearConsts),
      carry,
      omit(xs, linearXs),
      pick(avalsOf(jaxpr.outputs.slice(carryCount)), nonzero),
    ];
    let flags: Flags = [];
    const closed = stage("grad", parts.flat(), (args) => {
      const [otherConsts, sums, next, otherXs, ys] = cut(args, ...parts.map((part) => part.length));
      const initial = [...sums, ...carry.concat(pick(xs, linearXs)).map(() => null)];
      const given = [...next, ...spread(nonzero, ys)];
      const cotangents = pullBack(jaxpr, linear, otherConsts.concat(otherXs), given, initial);
      const [totals, ofCarry, ofXs] = cut(cotangents, sums.length, carryCount);
      flags = arePresent(ofXs);
      return [...present(totals), ...instantiate(ofCarry, next), ...present(ofXs)];
    });
    return { ...closed, flags };
  });
}

function transposeScan(
  started: readonly Tangent[],
  cotangents: readonly Tangent[],
  inputs: readonly (NDArray | Aval)[],
  params: ScanParams,
): Tangent[] {
  // The whole carry is linear, even where it starts from known zeros.
  const [linearConsts, , linearXs] = groups(linearInputs(inputs)[0], params);
  const linear = [...linearConsts, ...repeated(true, params.carryCount), ...linearXs];
  const [ofLast, ofYs] = cut(cotangents, params.carryCount);
  const { jaxpr, consts: leading, flags } = transposedBody(params, linear, arePresent(ofYs));
  const [consts, , xs] = groups(inputs, params),
    [constAvals, carryAvals] = groups(avalsOf(params.jaxpr.inputs), params);
  const constants = leading.concat(omit(consts, linearConsts) as NDArray[]);
  const sums = constAvals.flatMap((aval, i) => linearConsts[i] ? [started[i] ?? zeros(aval)] : []);
  const carry = sums.concat(zerosBeside(ofLast, carryAvals, cotangents));
  const outputs = bind(
    scanPrimitive,
    [...constants, ...carry, ...omit(xs, linearXs) as NDArray[], ...present(ofYs)],
    {
      ...params,
      jaxpr,
      reverse: !params.reverse,
      constCount: constants.length,
      carryCount: carry.length,
    },
  );
  const [ofConsts, ofInitial, ofXs] = cut(outputs, sums.length, params.carryCount);
  const others = [...ofInitial, ...spread(linearXs, spread(flags, ofXs))].map((term, i) => {
    const sum = started[consts.length + i] ?? null;
    return sum && term ? add(sum, term) : sum ?? term;
  });
  return [...spread(linearConsts, ofConsts), ...others];
}

interface Plan {
  readonly consts: readonly NDArray[];
  /** Which results are unknown; the carry's flags come first. */
  readonly flags: Flags;
  /** From `consts` and the known constants to the values that are the same in every step. */
  readonly prelude: Jaxpr;
  /** The known body, with those values as constants. It stacks its known results, and then further residuals. */
  readonly known: Jaxpr;
  /** The unknown body, whose constants and slices each start with residuals. */
  readonly rest: Jaxpr;
  /** The residuals among its constants: literals, or positions among the prelude's results. */
  readonly invariant: readonly (number | Literal)[];
  /** The residuals among its slices, as positions among the known slices and then the known stacks. */
  readonly perStep: readonly number[];
}

/** A residual is stacked only if it differs from step to step and is not already a slice or a stack. */
function planSplit(params: ScanParams, unknown: Flags): Plan {
  const [unknownConsts, initial, unknownXs] = groups(unknown, params);
  const [split, unknownCarry] = fixpoint(
    initial,
    (flags) => splitJaxpr(params.jaxpr, [...unknownConsts, ...flags, ...unknownXs], flags),
  );
  const constCount = split.consts.length + params.constCount - countSet(unknownConsts);
  const carryCount = params.carryCount - countSet(unknownCarry);
  const { prelude, body } = hoistInvariants(split.jaxpr, constCount);
  const [invariants, , slices] = cut<Atom>(body.inputs, prelude.outputs.length, carryCount);
  const [next, stacks, residuals] = cut(body.outputs, carryCount, split.knownCount - carryCount);

  const invariantAt = new Map(invariants.map((atom, i) => [atom, i]));
  const stepAt = new Map(slices.concat(stacks).map((atom, i) => [atom, i]));
  const isInvariant = residuals.map((atom) => atom instanceof Literal || invariantAt.has(atom));
  const invariant = pick(residuals, isInvariant).map((atom) => atom instanceof Literal ? atom : invariantAt.get(atom)!);
  const perStep = omit(residuals, isInvariant).map((atom) => {
    if (!stepAt.has(atom)) stepAt.set(atom, slices.length + stacks.push(atom) - 1);
    return stepAt.get(atom)!;
  });

  const counts = [residuals.length, countSet(unknownConsts) + countSet(unknownCarry)];
  const [residualInputs, constsAndCarry, xs] = cut(split.rest.inputs, ...counts);
  const inputs = [...pick(residualInputs, isInvariant), ...constsAndCarry, ...omit(residualInputs, isInvariant), ...xs];
  const known = withAuthors(new Jaxpr(body.inputs, body.equations, next.concat(stacks)));
  return {
    consts: split.consts,
    flags: split.flags,
    prelude: withAuthors(prelude),
    known,
    rest: withInputs(split.rest, inputs),
    invariant,
    perStep,
  };
}

/** The `split` rule of `scan`. */
function splitScan(
  args: readonly NDArray[],
  unknown: Flags,
  params: ScanParams,
  defer: Bind,
): NDArray[] {
  const plan = derive(params.jaxpr, `scan split ${structuralKey(params)} ${unknown}`, () => planSplit(params, unknown));
  const [consts, carry, xs] = groups(args, params), [unknownConsts, , unknownXs] = groups(unknown, params);
  const invariants = callClosed({ jaxpr: plan.prelude, consts: plan.consts }, omit(consts, unknownConsts), "scan");
  const knownCarry = omit(carry, plan.flags), knownXs = omit(xs, unknownXs);
  const knownParams = { ...params, jaxpr: plan.known, constCount: invariants.length, carryCount: knownCarry.length };
  const isIdle = plan.known.outputs.length === 0 && !plan.known.hasEffects;
  const known = isIdle ? [] : bind(scanPrimitive, [...invariants, ...knownCarry, ...knownXs], knownParams);

  const stepwise = knownXs.concat(known.slice(knownCarry.length));
  const constants = plan.invariant.map((source) =>
    source instanceof Literal ? literalArray(source) : invariants[source]
  )
    .concat(pick(consts, unknownConsts));
  const unknownCarry = pick(carry, plan.flags);
  const operands = [...constants, ...unknownCarry, ...plan.perStep.map((i) => stepwise[i]), ...pick(xs, unknownXs)];
  const restParams = { ...params, jaxpr: plan.rest, constCount: constants.length, carryCount: unknownCarry.length };
  return merge(plan.flags, defer(scanPrimitive, operands, restParams), known);
}

/** Runs a body over slices. Its `length` is at least 1. */
export const scanPrimitive: PrimitiveOf<"scan"> = {
  name: "scan",
  shape: (_, { jaxpr, carryCount, length }) =>
    jaxpr.outputs.map(({ aval }, i) => i < carryCount ? aval : stackedAval(aval, length)),
  execute: (args, params) => executeHolding(scanPrimitive, args, params),
  hasEffects: ({ jaxpr }) => jaxpr.hasEffects,
  split: splitScan,

  jvp(primals, tangents, params) {
    const { jaxpr, consts: leading, flags } = jvpBody(params, arePresent(tangents));
    const [consts, carry, xs] = groups(primals, params), [ofConsts, ofCarry, ofXs] = groups(tangents, params);
    const constants = [...leading, ...consts, ...present(ofConsts)];
    const moving = instantiate(pick(ofCarry, flags), pick(carry, flags));
    const outputs = bind(scanPrimitive, [...constants, ...carry, ...moving, ...xs, ...present(ofXs)], {
      ...params,
      jaxpr,
      constCount: constants.length,
      carryCount: carry.length + moving.length,
    });
    const [last, lastTangents, ys, yTangents] = cut(outputs, carry.length, moving.length, flags.length - carry.length);
    return jvpResults([...last, ...ys, ...lastTangents, ...yTangents], flags);
  },

  transpose: (...args) => transposeScan([], ...args),
  transposeInto: transposeScan,

  // The scanned axis stays first, so slices and stacks have the mapped axis second.
  batch(args, mapped, params, axis) {
    const [mappedConsts, initial, mappedXs] = groups(mapped, params), [consts, carry, xs] = groups(args, params);
    const [program, mappedCarry] = fixpoint(
      initial,
      (flags) => batchJaxpr(params.jaxpr, [...mappedConsts, ...flags, ...mappedXs], axis, flags),
    );
    const constants = program.consts.concat(consts), slices = xs.map((x, i) => mappedXs[i] ? moveAxis(x, 0, 1) : x);
    const outputs = bind(scanPrimitive, [...constants, ...mapAlso(carry, initial, mappedCarry, axis), ...slices], {
      ...params,
      jaxpr: program.jaxpr,
      constCount: constants.length,
    });
    return [
      outputs.map((y, i) => i >= carry.length && program.flags[i] ? moveAxis(y, 1, 0) : y),
      program.flags.slice(),
    ];
  },

  prune(used, params) {
    const [initial, ys] = cut(used, params.carryCount);
    const [{ needed }, carry] = fixpoint(initial, (flags) => {
      const needed = usedInputs(params.jaxpr, [...flags, ...ys]);
      return { needed, flags: groups(needed, params)[1] };
    });
    const [consts, , xs] = groups(needed, params), inputs = [...consts, ...carry, ...xs], outputs = [...carry, ...ys];
    const jaxpr = restrict(params.jaxpr, inputs, outputs);
    return { inputs, outputs, params: { ...params, jaxpr, constCount: countSet(consts), carryCount: countSet(carry) } };
  },

  interpret(args, params) {
    const [consts, initial, xs] = groups(args, params);
    let carry = initial;
    const stacks = stackSteps(params.length, params.reverse, (position) => {
      const slices = xs.map((x) => sliceAt(x, position));
      const results = callClosed({ jaxpr: params.jaxpr, consts }, carry.concat(slices), "scan");
      carry = results.slice(0, carry.length);
      return results.slice(carry.length);
    });
    return carry.concat(stacks);
  },
};
