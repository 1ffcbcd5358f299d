/** Decides how a matrix product is cut into tiles for threads and into blocks for the caches. */
import { factorOf } from "../../../compiler/ir/affine.ts";
import type { Axis, Expr } from "../../../compiler/ir/expr.ts";
import type { Matmul } from "../../../compiler/ir/program.ts";
import { reachable } from "../../../compiler/ir/walk.ts";
import { itemSize } from "../../../core/dtype.ts";
import { PANEL_BYTES, TILE_DEPTH } from "./microkernel.ts";
import { accessCost, lanesAlong } from "./schedule.ts";
import { isSymmetric } from "../../../compiler/ir/signature.ts";

/** The rows of the left operand that are packed at a time: whole register tiles and whole vectors. */
export const STRIP_ROWS = 12;
/** The most bytes along `k` in a block, so that a strip stays in the first-level cache. */
export const DEPTH_BYTES = 1024;
/**
 * The most columns in a tile, so that a block of the right operand stays in the second-level cache. A tile may be two
 * times as tall, or four if it keeps only one strip of sums. Tuned on float32 products of 2000.
 */
export const MAX_SIDE = 288;
/** Machine code multiplies so fast that packing the left operand less often counts for more than that cache. */
const NATIVE_COLUMNS = 512;
/** The multiply-adds below which a product is not worth sharing between threads. */
const SHARED_PRODUCTS = 500_000;

/** The elements of a right operand from which it is taken to come from main memory. */
const STREAMED_ELEMENTS = 2 ** 20;

/** The shortest slice of `k`, and the most sums that all the slices of a product may leave to be added up. */
const MIN_SLICE = 512, MAX_PARTIAL_SUMS = 2 ** 19;

/** How a product is cut up. None of this affects rounding, since sums are always joined `TILE_DEPTH` terms at a time. */
export interface Tiling {
  /** The extent of a tile along `m`. */
  readonly rows: number;
  /** Its extent along `n`: a whole number of panels. */
  readonly columns: number;
  /** The extent of a block along `k`. */
  readonly depth: number;
  /** The columns in a panel of the right operand. */
  readonly panel: number;
  /** Whether the product is its own transpose, so that tiles below the diagonal are copies. */
  readonly isSymmetric: boolean;
}

/** Roughly how many instructions the loads in `expr` take for four lanes along `axis`, when `width` run at once. */
export function packingCost(expr: Expr, axis: Axis, width: number = 4): number {
  const exprs = reachable([expr]), lanes = lanesAlong(axis, width, exprs);
  return exprs.reduce((total, each) => total + (each.op === "load" ? accessCost(lanes, each.address) : 0), 0);
}

/** The most lanes, up to `widest`, that compute `roots` along `axis` as cheaply as four. A reshape may break up more. */
export function cheapestWidth(roots: readonly Expr[], axis: Axis, widest: number): number {
  const exprs = reachable(roots);
  const uniformCount = (width: number): number => {
    const lanes = lanesAlong(axis, width, exprs);
    return exprs.filter((expr) => lanes.isUniform(expr)).length;
  };
  let width = widest;
  while (width > 4 && uniformCount(width) < uniformCount(4)) width /= 2;
  return width;
}

/** The same product, transposed if that makes its stores contiguous along `n`. */
export function oriented(step: Matmul): Matmul {
  const along = (axis: Axis): number => step.stores.filter(({ address }) => factorOf(address, axis) === 1).length;
  if (along(step.m) <= along(step.n)) return step;
  const [left, right] = step.operandTypes;
  return { ...step, m: step.n, n: step.m, lhs: step.rhs, rhs: step.lhs, operandTypes: [right, left] };
}

/** The shortest multiple of `unit` that covers `size` in `pieces` pieces. */
function pieceLength(size: number, pieces: number, unit: number): number {
  return unit * Math.ceil(size / pieces / unit);
}

/**
 * How much of `k` one unit sums. A small result of a long sum, such as the gradient of a convolution's kernel, has too
 * few tiles to share, so slices of `k` are summed apart. That changes the rounding, so it depends on the shape alone.
 */
export function sliceLength({ batch, m, n, k }: Matmul): number {
  const slices = Math.floor(Math.min(MAX_PARTIAL_SUMS / (batch.size * m.size * n.size), k.size / MIN_SLICE, 64));
  return slices < 4 ? k.size : pieceLength(k.size, slices, TILE_DEPTH);
}

/**
 * The most columns, and bytes along `k`, in a block of the right operand. A few rows times a matrix that no cache holds
 * wait on memory, so their blocks are long in the direction that the matrix is stored in. Tuned on 4 rows of 8192.
 */
function blockLimits({ m, n, k, rhs, product }: Matmul, isNative: boolean): [columns: number, depthBytes: number] {
  if (m.size > STRIP_ROWS || n.size * k.size < STREAMED_ELEMENTS) {
    return [isNative ? NATIVE_COLUMNS : MAX_SIDE, DEPTH_BYTES];
  }
  return packingCost(rhs, n) < packingCost(rhs, k) ? [2048, TILE_DEPTH * itemSize(product.type)] : [64, 4096];
}

/** Cuts `step` into the largest tiles that fit the caches and, times `slices` of `k`, keep `threads` threads busy. */
export function tilingOf(step: Matmul, slices: number, threads: number, panelBytes: number): Tiling {
  const batch = step.batch.size * slices, m = step.m.size, n = step.n.size, k = sliceLength(step);
  const size = itemSize(step.product.type), panel = panelBytes / size;
  const [widest, depthBytes] = blockLimits(step, panelBytes > PANEL_BYTES);
  const depth = pieceLength(k, Math.ceil(k * size / depthBytes), TILE_DEPTH);
  // With many threads, finer tiles finish closer together: 20% faster on a product of 2000 with 16.
  const tiles = threads === 1 ? 1 : (threads > 4 ? 8 : 4) * threads;
  const wanted = Math.min(tiles, Math.ceil(batch * m * n * k / SHARED_PRODUCTS));
  if (m >= 8 * STRIP_ROWS && isSymmetric(step)) {
    const pieces = Math.max(Math.ceil(m / MAX_SIDE), Math.ceil(Math.sqrt(2 * wanted / batch)), Math.min(8, m / 96));
    const side = pieceLength(m, Math.floor(pieces), STRIP_ROWS * panel / 4);
    return { rows: side, columns: side, depth, panel, isSymmetric: true };
  }
  // Each tile packs its own operands, so the left is packed once for each column of tiles and the right for each row.
  const lhsCost = Math.min(packingCost(step.lhs, step.m), packingCost(step.lhs, step.k)) + 2;
  const rhsCost = packingCost(step.rhs, step.n) + 2;
  let down = Math.ceil(m / ((depth >= step.k.size ? 4 : 2) * MAX_SIDE)), across = Math.ceil(n / widest);
  // A few threads need no more than two tiles each, if they all get equally many.
  const isEven = (count: number): boolean => threads <= 4 && count >= 2 * threads && count % threads === 0;
  while (batch * down * across < wanted && !isEven(batch * down * across)) {
    const canCutRows = m / (down + 1) >= 2 * STRIP_ROWS, canCutColumns = n / (across + 1) >= 2 * panel;
    if (canCutRows && (!canCutColumns || (down + 1) * n * rhsCost < (across + 1) * m * lhsCost)) down++;
    else if (canCutColumns) across++;
    else break;
  }
  const columns = pieceLength(n, across, panel);
  return { rows: pieceLength(m, down, STRIP_ROWS), columns, depth, panel, isSymmetric: false };
}
