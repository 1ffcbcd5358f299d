/** The rules of calls, which are inlined, and of loops, branches and checks. */
import type { NDArray } from "../../../core/array.ts";
import { hoistInvariants } from "../../../core/hoist.ts";
import { allEquations, type Jaxpr } from "../../../core/jaxpr.ts";
import { cut } from "../../../core/lists.ts";
import type { CollectiveName, ControlName } from "../../../core/primitive_list.ts";
import type { CallParams, NamedAxis, ScanParams, WhileParams } from "../../../core/primitive_params.ts";
import { range } from "../../../core/shape.ts";
import { add, clamp, mul, sub } from "../../../primitives/arithmetic.ts";
import { outsideAxis } from "../../../primitives/collectives.ts";
import { convertElementType } from "../../../primitives/convert.ts";
import { bitwiseAnd, eq, select } from "../../../primitives/logic.ts";
import { reduceOr } from "../../../primitives/reduce.ts";
import { reshape, zeros } from "../../../primitives/shape.ts";
import { held } from "./hidden.ts";
import { branch, int, loop, repeat, sliceAt, updatedAt } from "./loops.ts";
import { type Rule, type Rules, writer } from "./writer.ts";

/** Whether `jaxpr` makes a check as it runs. */
export function hasChecks(jaxpr: Jaxpr): boolean {
  return allEquations(jaxpr).some(({ primitive }) => primitive.name === "check");
}

const inlined: Rule<CallParams> = (args, { jaxpr }) => writer().inline(jaxpr, args);

const whileLoop: Rule<WhileParams> = (args, { test, body, names }) => {
  const [consts, initial] = cut(args, args.length - names.length);
  const isGoing = (carry: readonly NDArray[]): NDArray => writer().inline(test, [...consts, ...carry])[0];
  const step = (carry: readonly NDArray[]): NDArray[] => writer().inline(body, [...consts, ...carry]);
  if (!writer().fault || !hasChecks(test)) return loop(initial, isGoing, step);
  // A loop's condition cannot hand on a failed check, so the test moves to the end of the body.
  const tested = (carry: readonly NDArray[]): NDArray[] => [isGoing(carry), ...carry];
  return loop(tested(initial), ([going]) => going, ([, ...carry]) => tested(step(carry))).slice(1);
};

const scan: Rule<ScanParams> = (args, { jaxpr, constCount, carryCount, length, reverse, unroll }, results) => {
  const [consts, initial, xs] = cut(args, constCount, carryCount);
  const empty = [...initial, ...results.slice(carryCount).map(zeros)];
  if (length === 0) return empty;
  const { prelude, body } = hoistInvariants(jaxpr, constCount);
  const invariants = writer().inline(prelude, consts);
  const step = (state: readonly NDArray[], count: NDArray): NDArray[] => {
    const at = reverse ? sub(int(length - 1), count) : count;
    const slices = xs.map((x) => reshape(sliceAt(x, 0, at), x.shape.slice(1)));
    const outputs = writer().inline(body, [...invariants, ...state.slice(0, carryCount), ...slices]);
    return outputs.map((y, i) => i < carryCount ? y : updatedAt(state[i], 0, at, reshape(y, [1, ...y.shape])));
  };
  const steps = (state: readonly NDArray[], first: NDArray, count: number): readonly NDArray[] =>
    range(count).reduce((current, i) => step(current, i === 0 ? first : add(first, int(i))), state);
  const turns = unroll >= length ? 0 : Math.floor(length / unroll);
  const looped = repeat(
    turns,
    empty,
    (turn, state) => steps(state, unroll === 1 ? turn : mul(turn, int(unroll)), unroll),
  );
  const done = turns && turns * unroll;
  return steps(looped, int(done), length - done);
};

function collective(name: CollectiveName): Rule<NamedAxis> {
  return (_, axis) => {
    if (!axis.group) throw outsideAxis(name, axis.name);
    throw new TypeError(
      `Cannot export lax.${name} between processes as StableHLO, since MPI runs on the host; export the function ` +
        `before distributed.initialize, or use shardMap`,
    );
  };
}

/** The rules of the primitives that hold programs or functions, or that communicate. */
export const CONTROL_RULES: Rules<ControlName | CollectiveName | "check" | "customLinear"> = {
  jit: inlined,
  customCall: inlined,
  customLinearSolve: inlined,
  customLinear: "decompose",
  checkpoint(args, { jaxpr, preventCse, recomputes }) {
    return writer().inline(jaxpr, preventCse && recomputes ? held(args) : args);
  },
  cond([which, ...args], { branches }, results) {
    const index = clamp(int(0), convertElementType(which, "int32"), int(branches.length - 1));
    return branch(index, branches.map((jaxpr) => () => writer().inline(jaxpr, args)), results);
  },
  while: whileLoop,
  scan,
  check([x, failed], { message }) {
    const { fault, messages } = writer();
    if (!fault) return [x];
    const isFirst = bitwiseAnd(eq(fault, int(0)), reduceOr(failed, range(failed.ndim)));
    writer().fault = select(isFirst, int(messages.push(message)), fault);
    return [x];
  },
  pureCallback: { onHost: "pureCallback" },
  ioCallback: { onHost: "ioCallback" },
  checkError: { onHost: "a check outside checkify.checkify" },
  debugCallback: { onHost: "debug.print or debug.callback" },
  psum: collective("psum"),
  pmax: collective("pmax"),
  pmin: collective("pmin"),
  allGather: collective("allGather"),
  allToAll: collective("allToAll"),
  ppermute: collective("ppermute"),
  ifShared: collective("psum"),
  axisIndex: collective("axisIndex"),
};
