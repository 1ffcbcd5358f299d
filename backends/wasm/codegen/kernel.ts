/** Code for kernels: a nest of loops over the rows, and in each row a pass over the inner axes for each reduction. */
import { flattenAxes, plus } from "../../../core/ir/affine.ts";
import { bitsOf } from "../../../core/ir/evaluate.ts";
import type { Axis, Expr, Reduce } from "../../../core/ir/expr.ts";
import type { Kernel, Store } from "../../../core/ir/program.ts";
import { storeOperands } from "../../../core/ir/walk.ts";
import { loadElements, storeElements, type Write } from "./access.ts";
import type { Emitter } from "./emitter.ts";
import { type Code, I32, int } from "./encoding.ts";
import { type Job, UNIT_COST, workspaceOf } from "./job.ts";
import { Accumulator, rangeFrom, sweep } from "./loops.ts";
import { i32 } from "./scalar_ops.ts";
import { pointCount, type Schedule, scheduleKernel } from "./schedule.ts";

/** A value that two passes need is kept from the first if it takes this many operations, as `exp` does. */
const CACHED_OPERATIONS = 10;
/** The most that a row keeps between passes, so that it stays in the processor's cache. */
const CACHE_BYTES = 256 * 1024;

/** One loop over the inner axes. */
interface Pass {
  readonly reductions: Reduce[];
  readonly stores: readonly Store[];
  /** The values that wait in the workspace for a later pass, and those that this one finds there. */
  readonly saves: Write[];
  readonly restores: Write[];
}

/** Groups the reductions that do not depend on each other, and ends with the inner stores. */
function passesOf(kernel: Kernel, exprs: readonly Expr[]): Pass[] {
  const passes: Pass[] = [], passesBefore = new Map<Expr, number>();
  if (kernel.inner.length === 0) return passes;
  for (const expr of exprs) {
    let before = 0;
    for (const arg of expr.args) before = Math.max(before, passesBefore.get(arg)!);
    if (expr.op === "reduce") {
      (passes[before++] ??= { reductions: [], stores: [], saves: [], restores: [] }).reductions.push(expr);
    }
    passesBefore.set(expr, before);
  }
  const stores = kernel.stores.filter((store) => store.axes.length > 0);
  return stores.length > 0 ? [...passes, { reductions: [], stores, saves: [], restores: [] }] : passes;
}

/** Fills in what each pass saves and restores, and returns the bytes of workspace that this takes. */
function planCache(passes: readonly Pass[], inner: readonly Axis[]): number {
  const varies = (expr: Expr): boolean => expr.op !== "axis" && expr.free.some((axis) => inner.includes(axis));
  const isCostly = (root: Expr): boolean => {
    const seen = new Set([root]);
    for (const expr of seen) {
      if (seen.size > CACHED_OPERATIONS) return true;
      for (const arg of expr.args) if (varies(arg)) seen.add(arg);
    }
    return false;
  };
  const computedIn = new Map<Expr, Pass>(), kept = new Map<Expr, Write>(), entryBytes = 8 * pointCount(inner);
  let bytes = 0;
  for (const pass of passes) {
    const needed = new Set([...pass.reductions.map((total) => total.args[0]), ...pass.stores.flatMap(storeOperands)]);
    for (const expr of needed) {
      if (!varies(expr)) continue;
      const source = computedIn.get(expr);
      if (source && !kept.has(expr) && bytes + entryBytes <= CACHE_BYTES && isCostly(expr)) {
        const address = plus(flattenAxes(inner), bytes / (expr.type === "bool" ? 1 : bitsOf(expr.type) / 8));
        kept.set(expr, { buffer: workspaceOf(expr.type), address, value: expr });
        source.saves.push(kept.get(expr)!);
        bytes += entryBytes;
      }
      if (kept.has(expr)) pass.restores.push(kept.get(expr)!);
      else {
        computedIn.set(expr, pass);
        for (const arg of expr.args) needed.add(arg);
      }
    }
  }
  return bytes;
}

function nest(emitter: Emitter, schedule: Schedule, axes: readonly Axis[], write: () => void): void {
  if (axes.length === 0) return write();
  const width = axes[0] === schedule.vectorAxis ? schedule.width : 1;
  sweep(emitter, axes[0], width, () => nest(emitter, schedule, axes.slice(1), write));
}

function writePass(emitter: Emitter, schedule: Schedule, pass: Pass): void {
  const isAcrossLanes = schedule.inner.includes(schedule.vectorAxis!);
  const width = isAcrossLanes ? Math.min(schedule.width, 4 * Math.ceil(schedule.vectorAxis!.size / 4)) : emitter.lanes;
  const accumulators = pass.reductions.map(({ combiner, type }) => new Accumulator(emitter, combiner, type, width));
  nest(emitter, schedule, schedule.inner, () => {
    for (const { buffer, address, value } of pass.restores) {
      emitter.supply(value, loadElements(emitter, buffer, address));
    }
    pass.reductions.forEach((reduction, i) => accumulators[i].add(emitter.value(reduction.args[0])));
    storeElements(emitter, [...pass.saves, ...pass.stores]);
  });
  pass.reductions.forEach((reduction, i) => {
    const total = accumulators[i];
    emitter.supply(reduction, isAcrossLanes || width === 1 ? { scalar: total.across() } : { parts: total.totals });
  });
}

/** The loop that is cut into units, and how many of its values go in each; every loop outside it is cut completely. */
function cutOf({ outer, vectorAxis, width, rowCost }: Schedule): { depth: number; length: number } | undefined {
  if (rowCost * pointCount(outer) < 2 * UNIT_COST || outer.length === 0) return undefined;
  const costAt = (depth: number): number => rowCost * pointCount(outer.slice(depth + 1));
  let depth = 0;
  while (depth < outer.length - 1 && outer[depth] !== vectorAxis && costAt(depth) > 2 * UNIT_COST) depth++;
  const step = outer[depth] === vectorAxis ? width : 1;
  const pieces = Math.ceil(costAt(depth) * outer[depth].size / UNIT_COST);
  return { depth, length: step * Math.ceil(outer[depth].size / pieces / step) };
}

/** The job that runs `kernel`. */
export function kernelJob(kernel: Kernel): Job {
  const schedule = scheduleKernel(kernel), { outer, inner, vectorAxis } = schedule;
  const passes = passesOf(kernel, schedule.exprs), cut = cutOf(schedule);
  const workspaceBytes = passes.length > 1 && !outer.includes(vectorAxis!) ? planCache(passes, inner) : 0;
  const writeRows = (emitter: Emitter, axes: readonly Axis[]): void =>
    nest(emitter, schedule, axes, () => {
      for (const pass of passes) writePass(emitter, schedule, pass);
      storeElements(emitter, kernel.stores.filter((store) => store.axes.length === 0));
    });
  const cost = schedule.rowCost * pointCount(outer);
  if (!cut) return { units: 1, isOrdered: false, cost, workspaceBytes, write: (emitter) => writeRows(emitter, outer) };
  const axis = outer[cut.depth], above = outer.slice(0, cut.depth), pieces = Math.ceil(axis.size / cut.length);
  return {
    units: pointCount(above) * pieces,
    isOrdered: [...above, axis].some((cutAxis) => kernel.collisions.includes(cutAxis)),
    cost,
    workspaceBytes,
    write(emitter: Emitter, unit: Code): void {
      above.forEach((each, i) => {
        const position = i32.modulo(i32.over(unit, pieces * pointCount(above.slice(i + 1))), each.size);
        emitter.bind(each, { scalar: emitter.local(I32, position) });
      });
      const range = rangeFrom(emitter, i32.times(i32.modulo(unit, pieces), cut.length), cut.length, int(axis.size));
      const width = axis === vectorAxis ? schedule.width : 1;
      sweep(emitter, axis, width, () => writeRows(emitter, outer.slice(cut.depth + 1)), range);
    },
  };
}
