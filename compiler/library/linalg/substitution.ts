/** Forward substitution, on which the Cholesky and LU factorizations and the triangular solve are all built. */
import type { Triangle } from "../../../core/primitive_params.ts";
import { range } from "../../../core/shape.ts";
import { type AffineLike, plus, scaled } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import type { Affine, Expr } from "../../ir/expr.ts";
import type { Node, Value } from "../../ir/graph.ts";
import { currentTarget } from "../../ir/session.ts";
import { type Matrix, scratch } from "./matrix.ts";
import { div, mulAdd, neg, withoutProducts } from "./scalars.ts";
import { blockSize, eachBlock, eachColumn, fixedSpan, hasManyThreads, scheduled } from "./schedule.ts";
import { int, type Span, type Team } from "./team.ts";

/** How many rows one pass subtracts, so that SIMD lanes store once for several loads, and a GPU's thread waits once. */
export const ROWS_AT_ONCE = 4;
/** The rows of a strip: a part of a block that a GPU's thread keeps in registers. */
export const STRIP = 8;
/** From this size on, a GPU spends longer on a matrix than on compiling code that is written out. */
const LEAST_UNROLLED_SIZE = 128;

/** Whether to write out the inner loops for a matrix with `size` rows. */
export function shouldUnroll(size: number): boolean {
  return hasManyThreads() && !currentTarget().needsShortCode && size >= LEAST_UNROLLED_SIZE;
}

/** Runs `body` on all of `rows`, in runs of each of `counts` in turn. */
export function inRuns(team: Team, rows: Span, counts: readonly number[], body: (run: Affine[]) => void): void {
  const next = team.index(rows[0]);
  for (const count of counts) {
    team.code.while(ir.le(int(plus(next, count)), int(rows[1])), () => {
      body(range(count).map((p) => plus(next, p)));
      team.code.assign(next, ir.add(next, count));
    });
  }
}

/** Subtracts from the `columns` of the vector `target` each of the `rows` of `source`, times its weight. */
export function subtractRows(
  team: Team,
  target: Matrix,
  source: Matrix,
  weights: Matrix,
  rows: Span,
  columns: Span,
): void {
  if (team.sharing !== "lanes" || source.columnStride !== 1) {
    return team.update(target, columns, (value, j) => {
      const total = team.hold(value);
      team.for(rows, (p) => team.set(total, mulAdd(neg(weights.get(p)), source.get(p, j), total)));
      return total;
    });
  }
  inRuns(team, rows, [ROWS_AT_ONCE, 1], (run) => {
    const factors = run.map((p) => team.hold(neg(weights.get(p))));
    team.update(target, columns, (value, j) => {
      return factors.reduce((total, factor, p) => mulAdd(factor, source.get(run[p], j), total), value);
    });
  });
}

/** `value`, less each of the `rows` of `column` times its weight. */
export function reducedElement(team: Team, value: Value, column: Matrix, weights: Matrix, rows: Span): Value {
  const total = team.hold(value);
  inRuns(team, rows, [ROWS_AT_ONCE, 1], (run) => {
    team.set(total, run.reduce((sum: Value, p) => mulAdd(neg(weights.get(p)), column.get(p), sum), total));
  });
  return total;
}

/** Runs `body` on the rows of each strip of `rows`. Unless all are whole, a short last strip repeats its last row. */
export function eachStrip(team: Team, rows: Span, areWhole: boolean, body: (strip: AffineLike[]) => void): void {
  const first = team.index(rows[0]);
  team.code.while(ir.lt(first, int(rows[1])), () => {
    const strip = range(STRIP).map((i) => plus(first, i));
    body(areWhole ? strip : strip.map((row) => team.index(ir.min(int(row), int(plus(rows[1], -1))))));
    team.code.assign(first, ir.add(first, STRIP));
  });
}

/** One diagonal block of a lower triangular system, and the right-hand sides that it is solved for in place. */
export interface Substitution {
  readonly lower: Matrix;
  readonly isUnit: boolean;
  readonly sides: Matrix;
  readonly rows: Span;
  readonly columns: Span;
  /** Where to copy the solved rows to, for the product that updates the rows beneath them. */
  readonly copy?: Matrix;
  /** The rows of the whole system, and of each block but the last. */
  readonly size: number;
  readonly block: number;
}

/** Solves for one column, a strip at a time. */
function substituteInStrips(team: Team, column: Expr, system: Substitution): void {
  const { lower, isUnit, sides, rows, copy, size, block } = system;
  eachStrip(team, rows, size % STRIP === 0 && block % STRIP === 0, (strip) => {
    const unknowns = strip.map((row) => team.hold(sides.get(row, column)));
    // The coefficients are all loaded before the first is used, so that the thread waits for them once.
    const held = (i: number, at: readonly AffineLike[]): Value[] => at.map((p) => team.hold(lower.get(strip[i], p)));
    inRuns(team, [rows[0], strip[0]], [ROWS_AT_ONCE], (run) => {
      const known = run.map((p) => team.hold(sides.get(p, column)));
      const weights = strip.map((_, i) => held(i, run));
      unknowns.forEach((unknown, i) => team.set(unknown, withoutProducts(unknown, weights[i], known)));
    });
    const triangle = strip.map((_, i) => held(i, strip.slice(0, isUnit ? i : i + 1)));
    unknowns.forEach((unknown, i) => {
      const rest = withoutProducts(unknown, triangle[i], unknowns.slice(0, i));
      team.set(unknown, isUnit ? rest : div(rest, triangle[i][i]));
    });
    // Backwards, so that a row that is repeated ends with its true value.
    for (const i of range(STRIP).reverse()) {
      team.put(sides.at(strip[i], column), unknowns[i]);
      if (copy) team.put(copy.at(scaled(rows[0], -1, strip[i]), column), unknowns[i]);
    }
  });
}

/** Solves one diagonal block. */
export function substitute(team: Team, system: Substitution): void {
  const { lower, isUnit, sides, rows, columns, copy, size } = system;
  if (shouldUnroll(size)) return team.across(columns, (column) => substituteInStrips(team, column, system));
  team.for(rows, (i) => {
    subtractRows(team, sides.row(i), sides, lower.row(i), [rows[0], i], columns);
    if (!isUnit) {
      const pivot = team.hold(lower.get(i, i));
      team.update(sides.row(i), columns, (value) => div(value, pivot));
    }
    if (copy) team.copy(copy.row(ir.sub(i, int(rows[0]))), sides.row(i), columns);
  });
}

/** The solutions of `a x = b`. Neither operand is empty. */
export function solveTriangular(a: Node, b: Node, triangle: Triangle): Node {
  const [batch, size, count] = b.shape, block = Math.min(blockSize(), size);
  // An upper triangular system is a lower one with its equations and unknowns in reverse order.
  const isUpper = triangle.lower === triangle.transposeA;
  return scheduled("triangular solve", [a], [b], (schedule, [stored, solution]) => {
    const lower = (item: AffineLike): Matrix => {
      const conjugated = triangle.conjugateA ? stored(item).conjugated() : stored(item);
      const matrix = triangle.transposeA ? conjugated.transposed() : conjugated;
      return isUpper ? matrix.upsideDown(size).transposed().upsideDown(size).transposed() : matrix;
    };
    const sides = (item: AffineLike): Matrix => isUpper ? solution(item).upsideDown(size) : solution(item);
    const solved = scratch([batch, block, count], b.dtype);
    eachBlock(schedule, size, block, (span, rest) => {
      eachColumn(schedule, "substitution", [0, count], block * block, (team, item, columns) => {
        const copy = rest < size ? solved(item) : undefined, rows = fixedSpan(team, span);
        substitute(team, {
          lower: lower(item),
          isUnit: triangle.unitDiagonal,
          sides: sides(item),
          rows,
          columns,
          copy,
          size,
          block,
        });
      });
      schedule.subtractProduct({
        target: sides,
        // A last, shorter block has nothing beneath it, but its reads must stay in range.
        lhs: (item) => lower(item).from(0, size % block ? ir.min(int(span[0]), size - block) : span[0]),
        rhs: solved,
        depth: block,
        rows: [rest, size],
        columns: [0, count],
        live: [span[1], 0],
      });
    });
  })[0];
}
