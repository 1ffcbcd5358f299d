/** The parameters of the scan primitive. */
import type { Jaxpr } from "../../core/jaxpr.ts";
import { cut } from "../../transforms/lists.ts";

/** What a scan runs, and how. */
export interface ScanParams {
  /** The body, from the constants, the carry and the slices to the carry and the slices to stack. */
  readonly jaxpr: Jaxpr;
  readonly constCount: number;
  readonly carryCount: number;
  readonly length: number;
  readonly reverse: boolean;
  /** How many steps one turn of the compiled loop takes. */
  readonly unroll: number;
}

/** A list with an entry for each operand, as the constants, the carry and the slices. */
export function groups<T>(operands: readonly T[], { constCount, carryCount }: ScanParams): T[][] {
  return cut(operands, constCount, carryCount);
}
