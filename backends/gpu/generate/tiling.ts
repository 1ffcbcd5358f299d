/** Chooses the tiles of a matrix product from its shape, and from what the device can do. */
import { quotient, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import { bitsOf } from "../../../compiler/ir/evaluate.ts";
import type { Expr } from "../../../compiler/ir/expr.ts";
import type { Matmul } from "../../../compiler/ir/program.ts";
import type { Capabilities } from "../capabilities.ts";
import type { LaunchBuilder } from "./builder.ts";
import { powerOfTwo } from "./heuristics.ts";

/** How a product is cut up. Every size is a power of two, and those of tiles are multiples of 4. */
export interface Tiles {
  /** The outputs of one workgroup. */
  readonly rows: number;
  readonly columns: number;
  /** How much of the summed axis is in shared memory at a time. */
  readonly depth: number;
  readonly threads: number;
  /** How many workgroups share each tile, leaving partial sums for a second kernel. */
  readonly splits: number;
}

/** Tiles that each thread multiplies a part of, with `fma`. */
export interface FmaTiling extends Tiles {
  /** The outputs of one thread. */
  readonly threadRows: number;
  readonly threadColumns: number;
  /** How many threads of a workgroup share each output, taking a part of `depth` each. */
  readonly slices: number;
}

/** Enough workgroups to give every core of a large GPU some. */
export const BUSY_GROUPS = 128;
/** The rows of the product in a band of tiles. */
const BAND_ROWS = 2048;
/** The least of the summed axis that a workgroup is given. */
const LEAST_SHARE = 256;
/** The most of the summed axis that small tiles take without a split. */
const SHORT_SUM = 1024;
/** The scratch that parts may take only to even out the work: what WebGPU can bind by default. */
const MOST_PART_BYTES = 2 ** 27;
/** The most turns of the main loop, which keeps it within every device's limit on loops. */
const MOST_TURNS = 16384;

/** The outputs of a workgroup, and of a thread. */
export type Tile = readonly [rows: number, columns: number, threadRows: number, threadColumns: number];

/** AMD's compiler (ACO, in Mesa 22.3) gives a thread of these 176 to 192 registers, and 112 to 120. */
const LARGE: Tile = [128, 64, 8, 8];
const MEDIUM: Tile = [64, 64, 8, 4];
/** These take 108 to 120 and 68 to 76. GCN has 256 for all the waves of a SIMD, and on RDNA 3 only `LARGE` spills. */
const LIGHT_LARGE: Tile = [128, 64, 8, 4];
const LIGHT_MEDIUM: Tile = [64, 64, 4, 4];

/** How many tiles of `rows` by `columns` cover the product. */
export function tileCount({ batch, m, n }: Matmul, rows: number, columns: number): number {
  return batch.size * Math.ceil(m.size / rows) * Math.ceil(n.size / columns);
}

/**
 * The parts in which a very long sum keeps the cores evenly busy, both at the end and in each slice of a dispatch that is
 * cut up for a watchdog. `outputBytes` is the size of one part.
 */
function evenParts(length: number, tiles: number, outputBytes: number): number {
  if (length < 4 * SHORT_SUM) return 1;
  const wanted = Math.max(10 * BUSY_GROUPS / tiles, length / (8 * SHORT_SUM));
  return Math.min(wanted, length / SHORT_SUM, MOST_PART_BYTES / outputBytes);
}

/** Into how many parts to split a sum of `length`. If it `mayFill` the device, few `tiles` are a reason to. */
function splitCount(length: number, depth: number, tiles: number, outputBytes: number, mayFill: boolean): number {
  const filling = Math.min(2 * BUSY_GROUPS / tiles, length / LEAST_SHARE);
  const wanted = mayFill ? Math.max(filling, evenParts(length, tiles, outputBytes)) : 1;
  const turns = Math.ceil(length / depth);
  return withoutIdle(Math.max(Math.floor(wanted), Math.ceil(turns / MOST_TURNS)), turns);
}

/** `count` shares of `turns`, less those that rounding a share up leaves nothing to do. */
export function withoutIdle(count: number, turns: number): number {
  return Math.ceil(turns / Math.ceil(turns / count));
}

/** The numbers of splits that are worth trying for `tiles` with `turns` each: those that fill some rounds of `cores`. */
export function splitCounts(tiles: number, turns: number, cores: number): number[] {
  const counts = [1, 2, 3, 4].map((rounds) => Math.min(Math.floor(rounds * cores / tiles), Math.floor(turns / 4)));
  return [...new Set([1, ...counts.filter((count) => count > 1).map((count) => withoutIdle(count, turns))])];
}

/**
 * The row and the column of the tile `number` in a grid of `down` by `across` tiles of `rows`. Tiles are taken column by
 * column in bands, so that those under way at one time share their operands in the cache.
 */
export function tilePosition(code: LaunchBuilder, number: Expr, down: number, across: number, rows: number): Expr[] {
  const usualHeight = Math.min(Math.ceil(BAND_ROWS / rows), down);
  const firstRow = code.let(scaled(quotient(number, usualHeight * across), usualHeight));
  const inBand = code.let(scaled(firstRow, -across, number));
  const height = code.let(down % usualHeight === 0 ? usualHeight : ir.min(ir.sub(down, firstRow), usualHeight));
  const column = code.let(ir.binary("quotient", inBand, height));
  return [code.let(ir.add(firstRow, ir.sub(inBand, ir.mul(column, height)))), column];
}

/** The largest tile that wastes little at the edges and still leaves every core some work. Measured on an H100. */
export function usualTile(matmul: Matmul): Tile {
  const { batch, m, n, k } = matmul;
  const outputs = batch.size * m.size * n.size;
  const fills = ([rows, columns]: Tile, groups: number): boolean => {
    const tiles = tileCount(matmul, rows, columns);
    return tiles >= groups && tiles * rows * columns <= 1.4 * outputs;
  };
  if (fills(LARGE, 2 * BUSY_GROUPS)) return LARGE;
  const isHeavy = outputs * k.size >= 2 ** 28;
  // A long sum can be split to make more workgroups, if there is enough work to repay the second dispatch.
  if (isHeavy && fills(MEDIUM, BUSY_GROUPS / Math.ceil(k.size / LEAST_SHARE))) return MEDIUM;
  // With little work the lighter tile is as fast, and compiles in half the time.
  if (!isHeavy && fills(LIGHT_MEDIUM, BUSY_GROUPS)) return LIGHT_MEDIUM;

  let rows = powerOfTwo(m.size, 4, 32);
  let columns = powerOfTwo(n.size, 4, 32);
  const mayShrink = k.size >= 128 && k.size <= SHORT_SUM;
  while (mayShrink && tileCount(matmul, rows, columns) < BUSY_GROUPS / 2 && rows * columns > 128) {
    if (rows >= columns) rows /= 2;
    else columns /= 2;
  }
  return [rows, columns, 4, 4];
}

function threadsOf([rows, columns, threadRows, threadColumns]: Tile): number {
  return rows / threadRows * columns / threadColumns;
}

/** The tiles that need fewer registers than `usual`, and may take its place. */
export function lighterTiles(usual: Tile, { maxThreads }: Capabilities): Tile[] {
  const tiles = usual === LARGE ? [LIGHT_LARGE, LIGHT_MEDIUM] : usual === MEDIUM ? [LIGHT_MEDIUM] : [];
  return tiles.filter((tile) => threadsOf(tile) <= maxThreads);
}

/** `tiling` with another `tile`. The depth, slices and splits stay, so each sum keeps its order and bits. */
export function withTile(tiling: FmaTiling, tile: Tile): FmaTiling {
  const [rows, columns, threadRows, threadColumns] = tile;
  return { ...tiling, rows, columns, threadRows, threadColumns, threads: threadsOf(tile) * tiling.slices };
}

/** Loads are slow on a software adapter, so a large product takes large tiles although they compile slowly. */
function softwareTile({ batch, m, n, k }: Matmul): Tile {
  const side = batch.size * m.size * n.size * k.size >= 2 ** 25 && Math.min(m.size, n.size) >= 32 ? 8 : 4;
  return [powerOfTwo(m.size, side, 16 * side), powerOfTwo(n.size, side, 16 * side), side, side];
}

/** The tiling for `matmul` without matrix instructions. */
export function fmaTiling(matmul: Matmul, { isSoftware, sharedBytes }: Capabilities): FmaTiling {
  const [rows, columns, threadRows, threadColumns] = isSoftware ? softwareTile(matmul) : usualTile(matmul);
  const tiles = tileCount(matmul, rows, columns);
  const length = matmul.k.size;
  // Small tiles have few threads, so unless there are very many tiles each gets several slices.
  const wantedThreads = isSoftware || threadRows > 4 ? 0 : tiles >= 8 * BUSY_GROUPS ? 64 : 256;
  let slices = powerOfTwo(Math.min(wantedThreads / (rows * columns / 16), length / 4), 1, 32);
  let depth = isSoftware ? 4 : powerOfTwo(length, 4 * slices, Math.min(16 * slices, 128));
  const size = bitsOf(matmul.product.type) / 8;
  while (size * depth * (rows + columns + 8) > sharedBytes) depth /= 2;
  slices = Math.min(slices, depth / 4);
  // In the end, the sums of all slices meet in shared memory.
  while (slices > 1 && size * rows * columns * slices > sharedBytes) slices /= 2;
  const threads = rows / threadRows * columns / threadColumns * slices;
  const mayFill = !isSoftware && (threadRows > 4 || length > SHORT_SUM);
  const splits = splitCount(length, depth, tiles, size * tiles * rows * columns, mayFill);
  return { rows, columns, depth, threads, splits, threadRows, threadColumns, slices };
}
