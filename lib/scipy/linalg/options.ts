/** The options that SciPy's matrix functions share. */
import type { Args } from "../../../core/keywords.ts";

/** Options that SciPy has for speed alone. As in JAX, they change nothing: arrays are immutable, and never checked. */
export interface Hints {
  /** Whether the first argument may be overwritten. */
  overwriteA?: boolean;
  /** Whether the right-hand side may be overwritten. */
  overwriteB?: boolean;
  /** Whether `c` may be overwritten. */
  overwriteC?: boolean;
  /** Whether to check for infinities and NaN. */
  checkFinite?: boolean;
  /** Whether to print diagnostics. */
  debug?: boolean | null;
  /** The size of LAPACK's workspace. */
  lwork?: number | null;
  /** Whether to prefer a faster driver. */
  turbo?: boolean;
  /** The LAPACK driver to use. */
  lapackDriver?: "gesdd" | "gesvd";
  /** The size of the blocks of a blocked algorithm. */
  blocksize?: number;
}

/** The arguments after a function's arrays: its `Own` options, and the {@linkcode Hints} among `Positional`. */
export type ScipyArgs<Positional extends readonly string[], Own = unknown> = Args<
  Positional,
  never,
  Own & Pick<Hints, Positional[number] & keyof Hints>
>;

/** Which triangle of a matrix is meant. */
export interface Lower {
  /** Whether it is the lower one. */
  lower?: boolean;
}
