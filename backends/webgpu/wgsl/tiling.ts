/** Chooses the tiles of a matrix product from its shape. */
import type { Matmul } from "../../../core/ir/program.ts";
import type { Capabilities } from "../adapter.ts";
import { powerOfTwo } from "./shader.ts";

/** How a product is cut up. Every size is a power of two, and those of tiles are multiples of 4. */
export interface Tiling {
  /** The outputs of one workgroup. */
  readonly rows: number;
  readonly columns: number;
  /** How much of the summed axis is in workgroup memory at a time. */
  readonly depth: number;
  /** The outputs of one thread. */
  readonly threadRows: number;
  readonly threadColumns: number;
  /** How many threads of a workgroup share each output, taking a part of `depth` each. */
  readonly slices: number;
  /** How many workgroups share each tile, leaving partial sums for a second kernel. */
  readonly splits: number;
}

/** Enough workgroups to give every core of a large GPU some. */
const BUSY_GROUPS = 128;
/** The most turns of the main loop, which keeps it within every device's limit on loops. */
const MOST_TURNS = 16384;

/** The threads in a workgroup. */
export function threadsOf({ rows, columns, threadRows, threadColumns, slices }: Tiling): number {
  return rows / threadRows * columns / threadColumns * slices;
}

/** The tiling for `matmul`. */
export function chooseTiling({ batch, m, n, k }: Matmul, capabilities: Capabilities): Tiling {
  const tilesOf = (rows: number, columns: number): number =>
    batch.size * Math.ceil(m.size / rows) * Math.ceil(n.size / columns);
  const fills = (rows: number, columns: number, groups: number): boolean =>
    tilesOf(rows, columns) >= groups && tilesOf(rows, columns) * rows * columns <= 1.4 * batch.size * m.size * n.size;
  const tiling = (
    rows: number,
    columns: number,
    depth: number,
    threadRows: number,
    threadColumns: number,
    slices = 1,
  ): Tiling => {
    const turns = Math.ceil(k.size / depth);
    const wanted = capabilities.isSoftware ? 1 : Math.min(2 * BUSY_GROUPS / tilesOf(rows, columns), turns / 16);
    const splits = Math.max(Math.floor(wanted), Math.ceil(turns / MOST_TURNS));
    return { rows, columns, depth, threadRows, threadColumns, slices, splits };
  };
  const rows = powerOfTwo(m.size, 4, 32), columns = powerOfTwo(n.size, 4, 32);
  if (capabilities.isSoftware) return tiling(rows, columns, 8, 4, 4);
  const shallow = powerOfTwo(k.size, 4, 16);
  if (fills(128, 64, 2 * BUSY_GROUPS)) return tiling(128, 64, shallow, 8, 8);
  if (fills(64, 64, BUSY_GROUPS)) return tiling(64, 64, shallow, 8, 4);
  const depth = powerOfTwo(k.size, 4, capabilities.workgroupBytes >= 32768 ? 64 : 32);
  const isCrowded = tilesOf(rows, columns) >= 8 * BUSY_GROUPS;
  const slices = Math.min(
    (isCrowded ? 64 : Math.min(capabilities.maxThreads, 256)) / (rows * columns / 16),
    depth / 4,
    8,
  );
  return tiling(rows, columns, Math.min(depth, 16 * slices), 4, 4, slices);
}
