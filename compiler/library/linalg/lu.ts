/** The blocked LU factorization with partial pivoting. */
import { type AffineLike, clamped, plus, unflatten } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import type { Expr } from "../../ir/expr.ts";
import type { Node } from "../../ir/graph.ts";
import { formula } from "../../ir/nodes.ts";
import { type Matrix, scratch } from "./matrix.ts";
import { div, taxicab } from "./scalars.ts";
import { blockSize, eachBlock, eachColumn, fixedSpan, hasManyThreads, perMatrix, scheduled } from "./schedule.ts";
import { shouldUnroll, STRIP, substitute, subtractRows } from "./substitution.ts";
import { TallPanel } from "./tall_panel.ts";
import { int, type Team } from "./team.ts";

/** The numbers below `size`, for each of `batch` items. */
export function counting(batch: number, size: number): Node {
  return formula([batch, size], "int32", [], ([, i]) => int(i));
}

/**
 * Factors the columns from `start` to `end`, in Crout's order. `panel` holds each of them as a row, under its own
 * number, so that searches and updates run along memory.
 */
function factorPanel(team: Team, panel: Matrix, pivots: Matrix, [start, end]: [Expr, Expr], height: number): void {
  const columns = panel.transposed();
  team.for([start, end], (j) => {
    const column = panel.row(j), after = plus(j, 1);
    subtractRows(team, column, panel, column, [start, j], [j, height]);
    const best = team.argmax([j, height], (i) => taxicab(column.get(i))), pivot = team.hold(column.get(best));
    team.put(pivots.at(j), best);
    team.swap(columns.row(j), columns.row(best), [start, end]);
    team.code.if(ir.ne(taxicab(pivot), 0), () => team.update(column, [after, height], (x) => div(x, pivot)));
    subtractRows(team, columns.row(j), columns, columns.row(j), [start, j], [after, end]);
  });
}

/** One workgroup factors a panel, so a taller one must be narrower to keep each thread's work bounded. */
function panelWidth(height: number): number {
  return hasManyThreads() ? Math.max(1, Math.min(blockSize(), Math.floor(Math.sqrt(2 ** 21 / height)))) : blockSize();
}

/** The room for a row of scratch. In a CPU's cache, rows that are a power of two apart would evict each other. */
function paddedLength(length: number): number {
  return hasManyThreads() || length <= blockSize() ? length : 32 * Math.ceil(length / 32) + 16;
}

/** The packed factors of each matrix, and the row that each step exchanged its own with. */
export function luFactors(a: Node): Node[] {
  const [batch, m, n] = a.shape, size = Math.min(m, n), block = Math.min(panelWidth(m), size);
  return scheduled("LU", [], [a, { shape: [batch, size], dtype: "int32" }], (schedule, [lu, pivots]) => {
    const isTall = shouldUnroll(m);
    const left = scratch([batch, isTall ? block + STRIP : block, paddedLength(m)], a.dtype);
    const top = scratch([batch, block, paddedLength(n)], a.dtype);
    const locals = isTall ? TallPanel.scratch(batch, m, a.dtype) : [];
    const panelOf = (item: AffineLike, start: Expr): Matrix => left(item).from(ir.neg(start));
    eachBlock(schedule, size, block, (span, rest) => {
      const ends = (item: AffineLike, start: Expr, isBack: boolean): Matrix[] => {
        const matrices = [lu(item), panelOf(item, start).transposed()];
        return isBack ? matrices.reverse() : matrices;
      };
      const moveAlone = (team: Team, item: AffineLike, isBack: boolean): void => {
        const [start, end] = fixedSpan(team, span);
        const [source, target] = ends(item, start, isBack);
        team.across([start, m], (i) => team.for([start, end], (j) => team.put(target.at(i, j), source.get(i, j))));
      };
      // A transpose is slow in one workgroup, so that of a tall panel has a thread for each element.
      const moveApart = (isBack: boolean): void =>
        schedule.phase({ name: "LU transpose", parts: m * block, work: 1, width: 1 }, (team, item, part) => {
          const [i, j] = unflatten(part, [m, block]).map((offset) => team.index(plus(span[0], offset)));
          const [source, target] = ends(item, int(span[0]), isBack);
          team.code.if(ir.and(ir.lt(i, m), ir.lt(j, int(span[1]))), () => team.put(target.at(i, j), source.get(i, j)));
        });
      if (isTall) moveApart(false);
      schedule.phase({ name: "LU panel", work: block * block * m, width: m, locals }, (team, item) => {
        const columns = fixedSpan(team, span);
        const panel = panelOf(item, columns[0]);
        if (isTall) {
          return new TallPanel(team, panel, m, locals.map((stack) => stack(item))).factor(columns, pivots(item));
        }
        moveAlone(team, item, false);
        factorPanel(team, panel, pivots(item), columns, m);
        moveAlone(team, item, true);
      });
      if (isTall) moveApart(true);
      if (block === n) return;
      eachColumn(schedule, "LU rows", [0, n], block * block, (team, item, [from, to]) => {
        const matrix = lu(item), rows = fixedSpan(team, span);
        const before = fixedSpan(team, [from, ir.min(int(to), rows[0])]),
          columns = fixedSpan(team, [ir.max(int(from), rows[1]), to]);
        team.for(rows, (j) => {
          const other = team.index(pivots(item).real(j));
          for (const part of [before, columns]) team.swap(matrix.row(j), matrix.row(other), part);
        });
        team.code.if(ir.lt(...columns), () => {
          substitute(team, { lower: matrix, isUnit: true, sides: matrix, rows, columns, copy: top(item), size, block });
        });
      });
      schedule.subtractProduct({
        target: lu,
        lhs: (item) => left(item).transposed(),
        rhs: top,
        depth: block,
        rows: [rest, m],
        columns: [rest, n],
        live: [span[1], span[1]],
      });
    });
  });
}

/** The order of `size` rows after the exchanges of `pivots`, of which there are at most `size`. */
export function permutationOf(pivots: Node, size: number): Node {
  const [batch, count] = pivots.shape;
  if (count === 0) return counting(batch, size);
  const phase = { name: "pivots to permutation", work: 4 * count, width: 1 };
  return perMatrix(phase, [pivots], [counting(batch, size)], (team, [exchanges, order]) => {
    team.for([0, count], (j) => {
      const other = team.index(exchanges.real(j)), inRange = clamped(other, 0, size - 1);
      team.code.if(ir.eq(other, int(inRange)), () => team.swapElements(order, j, inRange));
    });
  })[0];
}
