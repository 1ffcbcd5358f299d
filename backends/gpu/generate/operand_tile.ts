/** Brings one operand of a matrix product into registers, a tile at a time, on its way to shared memory. */
import { type AffineLike, plus, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import type { Affine, Axis, Expr } from "../../../compiler/ir/expr.ts";
import { range } from "../../../core/shape.ts";
import type { Register } from "../ir.ts";
import { bitField, exprOf, type LaunchBuilder } from "./builder.ts";
import { elementsAlong } from "./heuristics.ts";
import type { Scope } from "./scope.ts";

/** Sums that one thread holds, by rows, and where in the tile they start. That is a multiple of their size. */
export interface SumBlock<Sum extends Expr = Expr> {
  readonly row: AffineLike;
  readonly column: AffineLike;
  readonly sums: readonly (readonly Sum[])[];
}

/** Keeps the tiles of both operands in shared memory, in an arrangement of its own, and multiplies them. */
export interface TileMultiplier {
  /** Writes the tiles that were fetched last to shared memory. */
  publish(): void;
  /** Adds the product of the tiles in shared memory to the sums. */
  multiply(): void;
  /** Completes the sums, and calls `write` for the threads that hold some: in square blocks, if it `needsSquares`. */
  finish(needsSquares: boolean, write: (blocks: readonly SumBlock[]) => void): void;
}

/** A tile of `extent` along the operand's own axis, `outer`, by `depth` along `k`. Threads fetch it in vectors of 4. */
export class OperandTile {
  /** Whether the vectors lie along `k`, and not along `outer`. They follow the operand's contiguous axis. */
  readonly isAlongK: boolean;
  readonly #vectors: Register[][];
  /** The line of the tile that this thread's first vector is in, and its number there. */
  readonly #firstLine: Affine;
  readonly #firstAlong: Expr;

  constructor(
    readonly code: LaunchBuilder,
    readonly expr: Expr,
    readonly outer: Axis,
    readonly k: Axis,
    readonly extent: number,
    readonly depth: number,
  ) {
    this.isAlongK = elementsAlong([expr], k) > elementsAlong([expr], outer);
    const count = Math.ceil(extent * depth / 4 / code.threads);
    this.#vectors = range(count).map(() => range(4).map(() => code.var(ir.constant(0, expr.type))));
    const inLine = (this.isAlongK ? depth : extent) / 4;
    // Lines come in blocks of four.
    const [block, inBlock] = [bitField(code.thread, 4 * inLine), bitField(code.thread, inLine, 4)];
    this.#firstLine = scaled(code.threads > 4 * inLine ? code.let(block) : 0, 4, code.let(inBlock));
    this.#firstAlong = code.let(bitField(code.thread, 1, inLine));
  }

  /** Calls `visit` with each vector of this thread, and its position in the tile. Those differ only by constants. */
  eachVector(visit: (vector: readonly Register[], outer: Affine, k: Affine) => void): void {
    const { code, extent, depth, isAlongK } = this;
    const count = extent * depth / 4;
    const inLine = (isAlongK ? depth : extent) / 4;
    code.when([count < code.threads ? ir.lt(code.thread, count) : undefined], () => {
      this.#vectors.forEach((vector, i) => {
        const along = scaled(plus(this.#firstAlong, i * code.threads % inLine), 4);
        const line = plus(this.#firstLine, Math.floor(i * code.threads / inLine));
        if (isAlongK) visit(vector, line, along);
        else visit(vector, along, line);
      });
    });
  }

  /** Loads the tile that starts at `firstOuter` and `firstK`, which is inside the operand. */
  fetch(scope: Scope, firstOuter: Expr, firstK: Expr): void {
    const { code, outer, k, expr } = this;
    const along = this.isAlongK ? k : outer;
    const isRagged = (axis: Axis): boolean => axis.size % (axis === k ? this.depth : this.extent) !== 0;
    this.eachVector((vector, outerInTile, kInTile) => {
      const outerStart = code.let(plus(firstOuter, outerInTile));
      const kStart = code.let(plus(firstK, kInTile));
      const position = (axis: Axis, lane: number): Expr =>
        exprOf(plus(axis === k ? kStart : outerStart, axis === along ? lane : 0));
      // Positions past an edge repeat the last one. Along k they count as zero; the other outputs are never stored.
      const scopeAt = (lane: number, width: number): Scope => {
        const child = scope.child();
        for (const axis of [outer, k]) {
          const last = axis.size - (axis === along ? width : 1);
          child.bind(axis, code.let(isRagged(axis) ? ir.min(position(axis, lane), last) : position(axis, lane)));
        }
        return child;
      };
      const members = along.size % 4 === 0 ? scopeAt(0, 4).vectorize(along, 4) : range(4).map((i) => scopeAt(i, 1));
      members.map((member) => member.value(expr)).forEach((value, lane) => {
        code.assign(vector[lane], isRagged(k) ? ir.select(ir.lt(position(k, lane), k.size), value, 0) : value);
      });
    });
  }
}
