/** Multiplies tiles with `fma`. Threads work on 4 by 4 blocks, which either orientation gives in four vector loads. */
import { type AffineLike, plus, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import { bitsOf } from "../../../compiler/ir/evaluate.ts";
import type { Expr, ScalarType } from "../../../compiler/ir/expr.ts";
import { range } from "../../../core/shape.ts";
import { inRows, type Memory, type Place, type Register } from "../ir.ts";
import { bitField, type LaunchBuilder, placeIn } from "./builder.ts";
import type { OperandTile, SumBlock, TileMultiplier } from "./operand_tile.ts";
import type { FmaTiling } from "./tiling.ts";

/** An operand's tile in shared memory: a part of each of `depth` lines, with a vector for each block along its own axis. */
interface SharedTile {
  readonly tile: OperandTile;
  /** The number of its first vector in a line. */
  readonly start: number;
  /** The blocks along the operand's own axis that this thread multiplies. */
  readonly blocks: readonly AffineLike[];
}

/** The multiplier for an `FmaTiling`. */
export class FmaMultiplier implements TileMultiplier {
  readonly #blocks: readonly SumBlock<Register>[];
  readonly #tiles: readonly SharedTile[];
  readonly #type: ScalarType;
  readonly #memory: Memory;
  /** The vectors from one line to the next. An odd count keeps writes that run along k out of each other's banks. */
  readonly #stride: number;
  /** The first group of four along k that this thread's slice multiplies. */
  readonly #firstQuad: Expr;

  constructor(readonly code: LaunchBuilder, readonly tiling: FmaTiling, lhs: OperandTile, rhs: OperandTile) {
    const { rows, columns, depth, threadRows, threadColumns, slices } = tiling;
    const down = rows / threadRows;
    const across = columns / threadColumns;
    const share = (tile: OperandTile, start: number, threads: number, spacing: number): SharedTile => {
      const first = code.let(bitField(code.thread, spacing, threads));
      return { tile, start, blocks: range(tile.extent / 4 / threads).map((i) => plus(first, i * threads)) };
    };
    this.#tiles = [share(lhs, 0, down, across), share(rhs, rows / 4, across, 1)];
    this.#type = lhs.expr.type;
    this.#stride = (rows + columns) / 4 | 1;
    const bytes = this.#bytesOf(depth * this.#stride);
    // Slices use the memory again for their sums, and no line is the same for all of them.
    const hasRows = slices === 1 && bitsOf(this.#type) === 32;
    this.#memory = hasRows ? code.allocate("shared", bytes, this.#stride) : code.sharedScratch(bytes);
    this.#firstQuad = code.let(scaled(bitField(code.thread, down * across, slices), depth / 4 / slices));
    const [left, right] = this.#tiles;
    this.#blocks = left.blocks.flatMap((i) =>
      right.blocks.map((j) => ({
        row: scaled(i, 4),
        column: scaled(j, 4),
        sums: range(4).map(() => range(4).map(() => code.var(ir.constant(0, this.#type)))),
      }))
    );
  }

  #bytesOf(vectors: number): number {
    return vectors * 4 * bitsOf(this.#type) / 8;
  }

  #vector(number: AffineLike): Place {
    return placeIn({ memory: this.#memory, element: this.#type }, scaled(number, 4));
  }

  /** Vector `i` of the block at `quad` along k and `block` along the operand's own axis. */
  #inBlock({ tile, start }: SharedTile, quad: AffineLike, block: AffineLike, i: AffineLike): Place {
    const line = tile.isAlongK ? scaled(i, tile.depth / 4, quad) : scaled(quad, 4, i);
    return this.#vector(scaled(line, this.#stride, plus(block, start)));
  }

  publish(): void {
    for (const shared of this.#tiles) {
      shared.tile.eachVector((vector, outer, k) => {
        const [block, i] = inRows(outer, 4);
        const place = shared.tile.isAlongK
          ? this.#inBlock(shared, scaled(k, 1 / 4), block, i)
          : this.#inBlock(shared, 0, block, k);
        this.code.storeVector(place, vector);
      });
    }
  }

  /** Loads this thread's blocks of one operand at `quad` along k. */
  #loadBlocks(shared: SharedTile, quad: AffineLike): ((outer: number, k: number) => Expr)[] {
    return shared.blocks.map((block) => {
      const vectors = range(4).map((i) => this.code.loadVector(this.#inBlock(shared, quad, block, i), 4));
      return (outer, k) => shared.tile.isAlongK ? vectors[outer][k] : vectors[k][outer];
    });
  }

  multiply(): void {
    const { code, tiling } = this;
    for (const quad of range(tiling.depth / 4 / tiling.slices)) {
      const [left, right] = this.#tiles.map((shared) => this.#loadBlocks(shared, plus(this.#firstQuad, quad)));
      this.#blocks.forEach(({ sums }, number) => {
        const a = left[Math.floor(number / right.length)];
        const b = right[number % right.length];
        // One assignment for four products keeps the code short, and so quick to compile.
        const updated = (sum: Expr, r: number, c: number): Expr =>
          range(4).reduce((total, k) => ir.fma(a(r, k), b(c, k), total), sum);
        sums.forEach((row, r) => row.forEach((sum, c) => code.assign(sum, updated(sum, r, c))));
      });
    }
  }

  /** The sum of the vector `first` of slice 0 and its counterparts in the other slices. */
  #total(first: AffineLike): Expr[] {
    const { code, tiling: { slices, threads } } = this;
    const add = (left: Expr[], right: Expr[]): Expr[] => left.map((x, lane) => code.let(ir.add(x, right[lane])));
    const [own, ...others] = range(slices)
      .map((slice): Expr[] => code.loadVector(this.#vector(plus(first, slice * threads / slices)), 4));
    return add(own, others.reduce(add));
  }

  /** Up to four slices each add up and write some rows of a block, which divides the time and the code for that. */
  finish(needsSquares: boolean, write: (blocks: readonly SumBlock[]) => void): void {
    const { code, tiling: { slices, threads } } = this;
    if (slices === 1) return write(this.#blocks);
    const vectors = this.#blocks.flatMap(({ sums }) => sums);
    code.sharedScratch(this.#bytesOf(vectors.length * threads));
    vectors.forEach((sums, i) => code.storeVector(this.#vector(plus(code.thread, i * threads)), sums));
    code.barrier();

    const inSlice = threads / slices;
    const writers = needsSquares ? 1 : Math.min(slices, 4);
    const height = 4 / writers;
    code.when([writers < slices ? ir.lt(code.thread, writers * inSlice) : undefined], () => {
      const firstRow = code.let(scaled(bitField(code.thread, inSlice, writers), height));
      const first = code.let(scaled(firstRow, threads, bitField(code.thread, 1, inSlice)));
      write(this.#blocks.map(({ row, column }, number) => ({
        row: plus(row, firstRow),
        column,
        sums: range(height).map((i) => this.#total(plus(first, (4 * number + i) * threads))),
      })));
    });
  }
}
