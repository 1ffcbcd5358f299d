/** Runs a loop or branch whose steps are all small in one workgroup, with its small buffers in shared memory. */
import * as ir from "../../../compiler/ir/build.ts";
import type { Buffer, Expr } from "../../../compiler/ir/expr.ts";
import type { Branch, Kernel, Loop, Routine, Step, While } from "../../../compiler/ir/program.ts";
import { bodiesOf, bufferUse, bytesOf, pointCount, reachable, storeOperands } from "../../../compiler/ir/walk.ts";
import type { Capabilities } from "../capabilities.ts";
import type { Launch, Memory } from "../ir.ts";
import { withNarrowBarriers } from "./barriers.ts";
import { LaunchBuilder, placeIn, type ScratchSource } from "./builder.ts";
import { powerOfTwo } from "./heuristics.ts";
import { asKernel } from "./matmul.ts";
import { operationsInBlock, RoutineTranslator } from "./routine.ts";
import { groupsFor, writeRows } from "./rows.ts";
import { Scope } from "./scope.ts";
import { assignment, type Region, Team, turnLimit, writeAlone } from "./team.ts";

/** One workgroup does this many points in about the time that the host takes to record a dispatch. */
const SMALL_POINTS = 2 ** 14;
/** Up to this many points in a step, one thread is faster than a team that must wait at barriers. */
const TINY_POINTS = 8;
/** The most work in one task of a routine that counts as small. */
const SMALL_ROUTINE = 1024;
/** Compile time grows faster than the length of the code, and is about a second here on a GPU. */
const MOST_OPERATIONS = 6000;
/** A software adapter compiles slowly, so each dispatch that is saved pays for only this many operations. */
const OPERATIONS_PER_DISPATCH = 4;
/** A guess at the turns of a `while`. */
const USUAL_TURNS = 64;
/** Nearly half of the least shared memory that a device may have. Reductions take the other half. */
const CACHE_BYTES = 7680;

function leavesOf(step: Step): Step[] {
  const bodies = bodiesOf(step);
  return bodies.length === 0 ? [step] : bodies.flat().flatMap(leavesOf);
}

/** The points of a step that holds no others, or infinity if it cannot run in one workgroup with others. */
function pointsIn(step: Step): number {
  if (step.kind === "kernel") return pointCount(step.axes) * pointCount(step.inner);
  if (step.kind === "matmul") return pointCount([step.batch, step.m, step.n, step.k]);
  return step.kind === "routine" && step.work <= SMALL_ROUTINE ? step.task.size * step.work : Infinity;
}

/** About how many operations the code for a small step that holds no others has, with its barriers and indexing. */
function operationsIn(step: Step): number {
  if (step.kind === "routine") return 32 + operationsInBlock(step.body);
  const roots = step.kind === "matmul" ? [step.lhs, step.rhs] : [];
  return 32 + reachable([...roots, ..."stores" in step ? step.stores.flatMap(storeOperands) : []]).length;
}

/** A guess at how many dispatches `step` would take one by one. */
function dispatchesSaved(step: Step): number {
  const once = bodiesOf(step).flat().reduce((total, inner) => total + dispatchesSaved(inner), 1);
  return once * (step.kind === "loop" ? step.count : step.kind === "while" ? USUAL_TURNS : 1);
}

/** At most how many turns of loops a thread takes in `step`. */
function turnsIn(step: Step, threads: number): number {
  if (step.kind === "while") return Infinity;
  const bodies = bodiesOf(step);
  if (bodies.length === 0) return 4 + 4 * pointsIn(step) / (step.kind === "routine" ? 1 : threads);
  const once = bodies.flat().reduce((total, inner) => total + turnsIn(inner, threads), 1);
  return step.kind === "loop" ? step.count * once : once;
}

/** How many bytes `step` uses of each slot, in whole words. */
function slotSizes(step: Step): Map<number, number> {
  const { reads, writes } = bufferUse(step);
  const sizes = new Map<number, number>();
  for (const buffer of [...reads, ...writes]) {
    sizes.set(buffer.slot, Math.max(sizes.get(buffer.slot) ?? 0, 4 * Math.ceil(bytesOf(buffer) / 4)));
  }
  return sizes;
}

function writeKernel(code: LaunchBuilder, kernel: Kernel): void {
  const { threads } = code;
  const length = pointCount(kernel.inner);
  const lanes = length <= 16 ? 1 : powerOfTwo(Math.min(threads / pointCount(kernel.axes), length / 4), 1, threads);
  const schedule = { lanes, isColumnwise: true, width: 1, rowWidth: 1 };
  const groups = groupsFor(kernel, threads, schedule);
  if (groups > 1) code.for(0, groups, 1, (group) => writeRows(code, kernel, schedule, group));
  else writeRows(code, kernel, schedule, 0);
}

function writeRoutine(code: LaunchBuilder, { task, body }: Routine): void {
  code.for(code.thread, task.size, code.threads, (number) => {
    writeAlone(code, new RoutineTranslator(new Scope(code).bind(task, number)).regions(body));
  });
}

function regionsOf(step: Step, team: Team): Region[] {
  const { code } = team;
  const all = (steps: readonly Step[]): Region[] => steps.flatMap((inner) => regionsOf(inner, team));
  const parallel = (write: () => void): Region[] => [{ kind: "parallel", inputs: () => [], write }];
  const read = (buffer: Buffer): Expr => code.load(code.place(buffer, 0));
  switch (step.kind) {
    case "kernel":
    case "matmul":
      return parallel(() => writeKernel(code, step.kind === "kernel" ? step : asKernel(step)));
    case "routine":
      return parallel(() => writeRoutine(code, step));
    case "loop": {
      const turn = team.variable("int32");
      const body: Region[] = [
        { kind: "serial", write: () => code.store(code.place(step.counter, 0), turn) },
        ...all(step.body),
        assignment(code, turn, () => ir.add(turn, 1)),
      ];
      return [assignment(code, turn, () => 0), { kind: "loop", condition: () => ir.lt(turn, step.count), body }];
    }
    case "while": {
      // The loop starts with the test, so that the test's code is written only once.
      const goesOn = team.variable("bool");
      const condition = (): Expr => goesOn;
      const body: Region[] = [
        ...all(step.test),
        assignment(code, goesOn, () => ir.ne(read(step.predicate), 0)),
        { kind: "if", condition, body: all(step.body), otherwise: [] },
      ];
      return [assignment(code, goesOn, () => 1), { kind: "loop", condition, body }];
    }
    case "branch": {
      const chosen = team.variable("int32");
      const cases = step.cases.map((steps, i): Region => (
        { kind: "if", condition: () => ir.eq(chosen, i), body: all(steps), otherwise: [] }
      ));
      return [assignment(code, chosen, () => read(step.selector)), ...cases];
    }
    case "attention":
    case "callback":
      throw new TypeError(`A step of the kind ${step.kind} cannot run in one workgroup with others`);
  }
}

function copy(code: LaunchBuilder, from: Memory, to: Memory): void {
  const { thread, threads } = code;
  const words = Math.min(from.bytes, to.bytes) / 4;
  const move = (i: Expr): void => {
    const word = code.load(placeIn({ memory: from, element: "uint32" }, i));
    code.store(placeIn({ memory: to, element: "uint32" }, i), word);
  };
  if (words > threads) code.for(thread, words, threads, move);
  else code.if(ir.lt(thread, words), () => move(thread));
}

/** The launch for `step`, or `undefined` if its steps are better dispatched one by one. */
export function controlLaunch(
  step: Loop | While | Branch,
  capabilities: Capabilities,
  scratch: ScratchSource,
): Launch | undefined {
  const { isSoftware, maxThreads, maxBindings, bindingBytes } = capabilities;
  const leaves = leavesOf(step);
  const points = leaves.reduce((most, leaf) => Math.max(most, pointsIn(leaf)), 1);
  if (points > SMALL_POINTS) return undefined;
  const affordable = isSoftware ? OPERATIONS_PER_DISPATCH * dispatchesSaved(step) : Infinity;
  const operations = leaves.reduce((total, leaf) => total + operationsIn(leaf), 0);
  if (operations > Math.min(affordable, MOST_OPERATIONS)) return undefined;
  const sizes = slotSizes(step);
  const bindings = [...sizes.values()].reduce((total, bytes) => total + Math.ceil(bytes / bindingBytes), 0);
  if (bindings >= maxBindings) return undefined;

  const threads = points <= TINY_POINTS ? 1 : powerOfTwo(points, 32, isSoftware ? 32 : Math.min(maxThreads, 256));
  const code = new LaunchBuilder(capabilities, threads);
  const turns = turnsIn(step, threads);
  // `turns` counts some for every step. While running, one turn may be of the outermost loop, with all of the code.
  const mayPause = turns > turnLimit(capabilities, operations / leaves.length);
  const team = new Team(code, threads, mayPause ? turnLimit(capabilities, operations) : undefined);

  let room = CACHE_BYTES;
  const cached = [...sizes].sort((a, b) => a[1] - b[1]).filter(([, bytes]) => (room -= bytes) >= 0)
    .map(([slot, bytes]) => ({ slot, shared: code.cache(slot, bytes), global: code.global(slot, bytes) }));
  for (const { shared, global } of cached) copy(code, global, shared);
  team.synchronize();
  const stateSlot = team.write(regionsOf(step, team), 0, 1, scratch);
  team.synchronize();
  const written = new Set([...bufferUse(step).writes].map(({ slot }) => slot));
  for (const { slot, shared, global } of cached) if (written.has(slot)) copy(code, shared, global);
  // One workgroup takes as long for a turn as the whole device does for some thousands of operations.
  const work = 2 ** 18 * Math.min(turns, turnLimit(capabilities));
  return withNarrowBarriers(code.finish(step.kind, 1, work, stateSlot));
}
