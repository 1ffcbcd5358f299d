/**
 * Runs an algorithm that is written as phases of independent tasks. For large matrices each phase is a step, so that
 * all cores share one matrix; for small ones the whole algorithm is one routine, with a task for each matrix.
 */
import type { ArrayType } from "../../../core/aval.ts";
import { isComplex } from "../../../core/dtype.ts";
import { affine, type AffineLike, plus, scaled, unflatten } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import { bufferFor, scalarType, storedParts } from "../../ir/elements.ts";
import type { Expr } from "../../ir/expr.ts";
import type { Node } from "../../ir/graph.ts";
import { newAxis, newVariable } from "../../ir/intern.ts";
import { custom } from "../../ir/opaque.ts";
import type { Step } from "../../ir/program.ts";
import { routine } from "../../ir/routine.ts";
import { currentTarget } from "../../ir/session.ts";
import { type Matrix, scratch, type Stack, stackIn } from "./matrix.ts";
import { partsOf } from "./scalars.ts";
import { int, type Sharing, type Span, Team } from "./team.ts";

/** Whether the target wants many short tasks, as a GPU does. */
export function hasManyThreads(): boolean {
  return currentTarget().manyThreads;
}

/** How the work on one matrix divides into tasks. */
export interface Phase {
  readonly name: string;
  /** The number of tasks for each matrix; 1 by default. */
  readonly parts?: number;
  /** About how many operations a task does. */
  readonly work: number;
  /** The length of the longest loop that a task's team shares. */
  readonly width: number;
  /** Scratch for a phase of one part, which no other phase uses. */
  readonly locals?: readonly Stack[];
}

/** `target -= lhs * rhs`, on the rows and columns of `target` that are at or beyond `live`. */
export interface Update {
  readonly target: Stack;
  readonly lhs: Stack;
  readonly rhs: Stack;
  readonly depth: number;
  /** Fixed ranges that cover every live element. */
  readonly rows: readonly [start: number, end: number];
  readonly columns: readonly [start: number, end: number];
  readonly live: readonly [row: AffineLike, column: AffineLike];
}

/** The order in which phases run. Each sees all that earlier ones wrote. */
export interface Schedule {
  /** Runs `write` for each part of each matrix. */
  phase(phase: Phase, write: (team: Team, item: AffineLike, part: AffineLike) => void): void;
  /** Runs the phases of `body` `count` times. */
  repeat(count: number, body: (turn: AffineLike) => void): void;
  /** Repeats the phases of `body`, at most `limit` times, for as long as some task calls `again`. */
  converge(limit: number, body: (again: (team: Team) => void) => void): void;
  /** A matrix product, which a schedule for small matrices never needs. */
  subtractProduct(update: Update): void;
}

function sharingFor(width: number): Sharing {
  if (hasManyThreads()) return width > 16 ? "threads" : "none";
  return width >= 8 ? "lanes" : "none";
}

class Spread implements Schedule {
  #steps: Step[] = [];

  constructor(readonly batch: number) {}

  collect(write: () => void): Step[] {
    const outer = this.#steps, steps = this.#steps = [];
    write();
    this.#steps = outer;
    return steps;
  }

  phase({ name, parts = 1, work, width, locals }: Phase, write: Parameters<Schedule["phase"]>[1]): void {
    if (parts === 0) return;
    const step = routine(name, this.batch * parts, work, (code, task) => {
      const team = new Team(code, sharingFor(width));
      const [item, part] = unflatten(task, [this.batch, parts]).map((x) => x.terms.length ? team.index(x) : x);
      write(team, item, part);
    });
    this.#steps.push({ ...step, locals: locals?.map((stack) => stack(0).origin.buffer) });
  }

  repeat(count: number, body: (turn: AffineLike) => void): void {
    if (count === 1) body(0);
    if (count <= 1) return;
    const counter = bufferFor("int32", 1);
    const steps = this.collect(() => body(ir.load(counter, affine(0))));
    this.#steps.push({ kind: "loop", count, counter, body: steps });
  }

  converge(limit: number, body: Parameters<Schedule["converge"]>[1]): void {
    const [wanted, turns, predicate] = [0, 1, 2].map(() => scratch([1, 1], "int32")(0));
    const control = (write: (team: Team) => void): Step =>
      routine("convergence test", 1, 1, (code) => write(new Team(code, "none")));
    const again = (team: Team): void => team.put(wanted.at(0), 1);
    const test = control((team) => {
      team.put(predicate.at(0), ir.select(ir.lt(turns.real(0), limit), wanted.real(0), 0));
      team.put(turns.at(0), ir.add(turns.real(0), 1));
      team.put(wanted.at(0), 0);
    });
    const start = control((team) => {
      team.put(turns.at(0), 0);
      again(team);
    });
    const steps = this.collect(() => body(again));
    this.#steps.push(start, { kind: "while", test: [test], predicate: predicate.origin.buffer, body: steps });
  }

  subtractProduct({ target, lhs, rhs, depth, rows, columns, live }: Update): void {
    if (rows[0] >= rows[1] || columns[0] >= columns[1]) return;
    const { dtype } = target(0);
    // Each term of a complex product is a real one: the parts of the operands, and of the result, and its sign.
    const terms = [[0, 0, 0, -1], [1, 1, 0, 1], [0, 1, 1, -1], [1, 0, 1, -1]].slice(0, isComplex(dtype) ? 4 : 1);
    for (const [left, right, part, sign] of terms) {
      const [batch, m, n, k] = [this.batch, rows[1] - rows[0], columns[1] - columns[0], depth].map(newAxis);
      const i = plus(m, rows[0]), j = plus(n, columns[0]), product = newVariable(scalarType(dtype), [batch, m, n]);
      const { buffer, address: element } = target(batch).at(i, j);
      const { address, value: old } = storedParts(dtype, element, target(batch).get(i, j))[part];
      const isLive = [i, j].map((index, axis) =>
        live[axis] === 0 ? ir.constant(1, "bool") : ir.ge(int(index), int(live[axis]))
      );
      const value = ir.select(ir.and(isLive[0], isLive[1]), (sign < 0 ? ir.sub : ir.add)(old, product), old);
      const operands = { lhs: partsOf(lhs(batch).get(i, k))[left], rhs: partsOf(rhs(batch).get(k, j))[right] };
      const stores = [{ buffer, address, value, axes: [] }];
      this.#steps.push({
        kind: "matmul",
        batch,
        m,
        n,
        k,
        ...operands,
        operandTypes: [product.type, product.type],
        product,
        stores,
      });
    }
  }
}

class Fused implements Schedule {
  constructor(readonly team: Team, readonly item: Expr) {}

  phase({ parts = 1, width }: Phase, write: Parameters<Schedule["phase"]>[1]): void {
    const team = new Team(this.team.code, hasManyThreads() ? "none" : sharingFor(width));
    this.repeat(parts, (part) => write(team, this.item, part));
  }

  repeat(count: number, body: (turn: AffineLike) => void): void {
    if (count === 1) body(0);
    else if (count > 1) this.team.for([0, count], body);
  }

  converge(limit: number, body: Parameters<Schedule["converge"]>[1]): void {
    const { code } = this.team, wanted = code.variable(1), turns = code.variable(0);
    code.while(ir.and(ir.ne(wanted, 0), ir.lt(turns, limit)), () => {
      code.assign(wanted, 0);
      code.assign(turns, ir.add(turns, 1));
      body(() => code.assign(wanted, 1));
    });
  }

  subtractProduct({ rows, columns }: Update): void {
    if (rows[0] < rows[1] && columns[0] < columns[1]) throw new Error("A small matrix must fit in one block");
  }
}

/** The side of the blocks that matrices are factored in. It is at least the size of a small matrix. */
export function blockSize(): number {
  return hasManyThreads() ? 32 : 64;
}

/**
 * Results that `write` computes, as for `custom`. The first axis of every array is the batch, which is not empty.
 * `write` gets the inputs and then the results.
 */
export function scheduled(
  name: string,
  inputs: readonly Node[],
  results: readonly (Node | ArrayType)[],
  write: (schedule: Schedule, stacks: Stack[]) => void,
): Node[] {
  const types = [...inputs, ...results], [batch] = types[0].shape;
  const size = Math.max(...types.flatMap(({ shape }) => shape.slice(1)));
  const isSmall = size <= (hasManyThreads() ? 8 : blockSize());
  return custom(inputs, results, (...buffers) => {
    const stacks = buffers.flat().map((buffer, i) => stackIn(buffer, types[i]));
    if (isSmall) {
      const fused = routine(name, batch, 4 * size ** 3, (code, item) => {
        write(new Fused(new Team(code, "none"), item), stacks);
      });
      return [fused];
    }
    const schedule = new Spread(batch);
    return schedule.collect(() => write(schedule, stacks));
  });
}

/** Like {@linkcode scheduled}, for an algorithm that is a single task for each matrix. */
export function perMatrix(
  phase: Phase,
  inputs: readonly Node[],
  results: readonly (Node | ArrayType)[],
  write: (team: Team, matrices: Matrix[]) => void,
): Node[] {
  return scheduled(phase.name, inputs, results, (schedule, stacks) => {
    schedule.phase(phase, (team, item) => write(team, stacks.map((stack) => stack(item))));
  });
}

/** The `index`th run of `length` indices below `size`. */
export function run(index: AffineLike, length: number, size: number): Span {
  const end = scaled(index, length, length);
  return [scaled(index, length), size % length === 0 ? end : ir.min(int(end), size)];
}

/** `span`, in variables, so that loops do not read a step's counter from memory again. */
export function fixedSpan(team: Team, span: Span): [Expr, Expr] {
  return [team.index(span[0]), team.index(span[1])];
}

/**
 * Runs `body` for each block of a factorization. A matrix product has a fixed size, so the blocks run in stages, each a
 * loop whose products cover what is left after its first block, from `rest` on. Shorter stages waste less work, and
 * longer ones compile fewer shaders.
 */
export function eachBlock(
  schedule: Schedule,
  size: number,
  block: number,
  body: (span: Span, rest: number) => void,
): void {
  const blocks = Math.ceil(size / block);
  for (let first = 0, count = 0; first < blocks; first += count) {
    const left = blocks - first;
    count = !hasManyThreads() ? Math.ceil(left / 4) : left * block > 256 ? Math.ceil(left / 2) : left;
    const rest = Math.min((first + 1) * block, size);
    schedule.repeat(count, (turn) => body(run(plus(turn, first), block, size), rest));
  }
}

/** A phase on independent columns: a thread for each on a GPU, and a run of them for each task on a CPU. */
export function eachColumn(
  schedule: Schedule,
  name: string,
  [start, end]: readonly [number, number],
  workPerColumn: number,
  write: (team: Team, item: AffineLike, columns: Span) => void,
): void {
  const count = end - start, width = hasManyThreads() ? 1 : Math.min(count, 128);
  if (count <= 0) return;
  schedule.phase({ name, parts: Math.ceil(count / width), work: width * workPerColumn, width }, (team, item, part) => {
    const [from, to] = run(part, width, count);
    write(team, item, fixedSpan(team, [plus(from, start), plus(to, start)]));
  });
}
