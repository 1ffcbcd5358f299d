/** Factors a panel of LU in one workgroup, a strip of columns at a time, so that few steps wait for global memory. */
import { type DType, realOf } from "../../../core/dtype.ts";
import { range } from "../../../core/shape.ts";
import { plus } from "../../ir/affine.ts";
import * as ir from "../../ir/build.ts";
import { constantValue, real, selectValue } from "../../ir/elements.ts";
import type { Expr } from "../../ir/expr.ts";
import type { Value } from "../../ir/graph.ts";
import { type Matrix, scratch, type Stack } from "./matrix.ts";
import { div, mulAdd, neg, taxicab, withoutProducts } from "./scalars.ts";
import { eachStrip, STRIP } from "./substitution.ts";
import { int, type Team } from "./team.ts";

/** Columns of a panel. */
type Columns = readonly [start: Expr, end: Expr];

/** `panel` holds each column as a row, under its own number, and has a strip to spare after the last. */
export class TallPanel {
  /** The columns that are being factored, as rows, and the row that each has exchanged its own with. */
  readonly #strip: Matrix;
  readonly #exchanges: Matrix;

  /** The `locals` for a batch of panels. */
  static scratch(batch: number, height: number, dtype: DType): Stack[] {
    return [scratch([batch, STRIP, height], dtype), scratch([batch, STRIP], "int32")];
  }

  constructor(readonly team: Team, readonly panel: Matrix, readonly height: number, locals: readonly Matrix[]) {
    [this.#strip, this.#exchanges] = locals;
  }

  /** Factors `columns`, and records the exchanges in `pivots`. */
  factor(columns: Columns, pivots: Matrix): void {
    const { team } = this;
    eachStrip(team, columns, true, ([first]) => {
      const own: Columns = [team.index(first), team.index(ir.min(int(plus(first, STRIP)), columns[1]))];
      this.#factorStrip(own);
      this.#finishRows(own, columns, pivots);
      this.#updateLater(own, columns[1]);
    });
  }

  /** Each column is taken from the later ones of its strip in the pass that finds the size of the next pivot. */
  #factorStrip([first, stop]: Columns): void {
    const { team, panel, height } = this;
    const strip = this.#strip;
    const zero = real(constantValue(0, realOf(panel.dtype)));
    const largest = real(
      team.fold([first, height], "max", [zero], (i) => {
        const values = range(STRIP).map((k) => team.hold(panel.get(plus(first, k), i)));
        values.forEach((value, k) => team.put(strip.at(k, i), value));
        return [taxicab(values[0])];
      })[0],
    );
    team.for([0, ir.sub(stop, first)], (k) => {
      const column = strip.row(k);
      const j = plus(first, k);
      const best = team.firstAtLeast([j, height], (i) => taxicab(column.get(i)), largest);
      team.put(this.#exchanges.at(k), best);
      team.swap(strip.column(j), strip.column(best), [0, STRIP]);
      const [next] = team.fold([plus(j, 1), height], "max", [zero], (i) => {
        const [pivot, own] = [j, i].map((row) => team.hold(column.get(row)));
        const weight = team.hold(selectValue(ir.eq(taxicab(pivot), 0), own, div(own, pivot)));
        team.put(column.at(i), weight);
        team.for([plus(k, 1), STRIP], (later) => {
          team.put(strip.at(later, i), mulAdd(neg(weight), strip.get(later, j), strip.get(later, i)));
        });
        return [taxicab(strip.get(ir.min(ir.add(k, 1), STRIP - 1), i))];
      });
      team.set(largest, next);
    });
  }

  /** Makes a strip's exchanges in the other `columns`, and solves for its rows of the later ones. */
  #finishRows([first, stop]: Columns, columns: Columns, pivots: Matrix): void {
    const { team, panel } = this;
    team.across(columns, (j) => {
      const column = panel.row(j);
      const record = (): void => team.put(pivots.at(j), this.#exchanges.get(ir.sub(j, first)));
      team.code.if(ir.and(ir.ge(j, first), ir.lt(j, stop)), record, () => {
        team.for([0, ir.sub(stop, first)], (k) => {
          team.swapElements(column, plus(first, k), team.index(this.#exchanges.real(k)));
        });
      });
      team.code.if(ir.ge(j, stop), () => {
        const solved: Value[] = [];
        for (const [k, value] of range(STRIP).map((k) => team.hold(column.get(plus(first, k)))).entries()) {
          const weights = solved.map((_, p) => this.#strip.get(p, plus(first, k)));
          solved.push(team.hold(withoutProducts(value, weights, solved)));
          if (k > 0) team.put(column.at(plus(first, k)), solved[k]);
        }
      });
    });
  }

  /** Puts a strip back in the panel, and takes it from the later columns, which go up to `end`. */
  #updateLater([first, stop]: Columns, end: Expr): void {
    const { team, panel, height } = this;
    team.across([first, height], (i) => {
      const weights = range(STRIP).map((k) => team.hold(this.#strip.get(k, i)));
      weights.forEach((weight, k) => team.put(panel.at(plus(first, k), i), weight));
      team.code.if(ir.ge(i, stop), () => {
        eachStrip(team, [stop, end], true, (later) => {
          const values = later.map((j) => {
            const solved = range(STRIP).map((k) => panel.get(j, plus(first, k)));
            return team.hold(withoutProducts(panel.get(j, i), weights, solved));
          });
          later.forEach((j, k) => team.put(panel.at(j, i), values[k]));
        });
      });
    });
  }
}
