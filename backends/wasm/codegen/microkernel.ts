/** The innermost loop of a matrix product, which keeps a small tile of sums in registers. */
import { itemSize } from "../../../core/dtype.ts";
import type { ScalarType } from "../../../core/ir/expr.ts";
import { loadPart, loadSplat, storePart } from "./access.ts";
import {
  type Code,
  doWhile,
  I32,
  int,
  Local,
  type ModuleBuilder,
  parameters,
  set,
  V128,
  when,
  whileDo,
} from "./encoding.ts";
import { i32 } from "./scalar_ops.ts";
import { multiplyAdd, onPart, ZEROS } from "./vector_ops.ts";

const T = (globalThis as any).TUNE ?? {};
/** The rows of a register tile. */
export const TILE_ROWS: number = T.rows ?? 6;
/** The parts in a row of a register tile. */
export const TILE_PARTS: number = T.parts ?? 2;
const UNROLL = T.unroll ?? 4;

/** The shape of a register tile, and the layout of its operands, with strides in elements. */
export interface Microkernel {
  readonly type: ScalarType;
  readonly rows: number;
  readonly parts: number;
  readonly lhsRowStride: number;
  readonly lhsDepthStride: number;
  /** From one panel of the right operand to the next. In a panel, each step in depth is `TILE_PARTS` parts. */
  readonly panelStride: number;
  readonly sumRowStride: number;
}

/**
 * Adds the function `(lhs, rhs, sums, depth, panels, adds)`, which multiplies some rows by each of `panels` panels, at
 * least one, and writes the results side by side to `sums`, or adds them to it if `adds` is not 0.
 */
export function addMicrokernel(module: ModuleBuilder, shape: Microkernel): number {
  const { type, rows, parts } = shape, size = itemSize(type), panelRowBytes = 16 * TILE_PARTS;
  const [lhs, rhs, sums, depth, panels, adds] = parameters(6);
  const [left, right, remaining] = [0, 1, 2].map(() => new Local(I32));
  const newParts = (): Local[] => Array.from({ length: parts }, () => new Local(V128));
  const totals = Array.from({ length: rows }, newParts), columns = newParts(), factor = new Local(V128);
  const step = (k: number): Code => [
    columns.map((column, j) => set(column, loadPart({ base: right, offset: k * panelRowBytes + 16 * j }))),
    totals.map((row, i) => [
      set(factor, loadSplat({ base: left, offset: (i * shape.lhsRowStride + k * shape.lhsDepthStride) * size }, size)),
      row.map((total, j) => set(total, multiplyAdd(type, factor, columns[j], total))),
    ]),
  ];
  const steps = (count: number): Code =>
    whileDo(i32.below(int(count - 1), remaining), [
      Array.from({ length: count }, (_, k) => step(k)),
      set(left, i32.plus(left, count * shape.lhsDepthStride * size)),
      set(right, i32.plus(right, count * panelRowBytes)),
      set(remaining, i32.plus(remaining, -count)),
    ]);
  const finish = (isAdding: boolean): Code =>
    totals.map((row, i) =>
      row.map((total, j) => {
        const pointer = { base: sums, offset: i * shape.sumRowStride * size + 16 * j };
        return storePart(pointer, isAdding ? onPart("add", type, [total, loadPart(pointer)])! : total);
      })
    );
  return module.add(
    6,
    doWhile([
      totals.map((row) => row.map((total) => set(total, ZEROS))),
      [set(left, lhs), set(right, rhs), set(remaining, depth)],
      steps(UNROLL),
      steps(1),
      when(adds, finish(true), finish(false)),
      set(rhs, i32.plus(rhs, shape.panelStride * size)),
      set(sums, i32.plus(sums, panelRowBytes)),
      set(panels, i32.plus(panels, -1)),
    ], panels),
  );
}
