/** What the compiler hands to a backend: steps, in order, over planned buffers. */
import type { DType, ProductPrecision } from "../../core/dtype.ts";
import type { Affine, Axis, Buffer, Combiner, Expr, Load, Variable } from "./expr.ts";

/** A write of `value`, which has the buffer's widened type. */
export interface Store {
  /** The buffer to write. */
  readonly buffer: Buffer;
  /** Counted in elements, not bytes. */
  readonly address: Affine;
  /** What to write. */
  readonly value: Expr;
  /** The store's own loop, inside the kernel's. It is either empty or the kernel's `inner`. */
  readonly axes: readonly Axis[];
  /** The write happens only where this bool is true. The address is in range either way. */
  readonly guard?: Expr;
  /** Joins the value with the element that is there. Only on 32- and 64-bit elements. */
  readonly combiner?: Combiner;
}

/**
 * A fused loop nest. Each point of `axes` is a row, independent of the others. In a row, the reductions run first,
 * each after those it refers to, then the stores over `inner`, then the stores with no axes.
 *
 * A kernel with no `inner` axes may write memory that it reads, so a row must finish its loads before it stores.
 */
export interface Kernel {
  /** Tells it from other steps. */
  readonly kind: "kernel";
  /** Outermost first, none of size 0 or 1. There may be none, and then there is one row. */
  readonly axes: readonly Axis[];
  /** The axes of every reduction and inner store, so that a value needed in two passes is one expression. */
  readonly inner: readonly Axis[];
  /** All that the kernel writes; whatever they refer to is computed for them. */
  readonly stores: readonly Store[];
  /**
   * The `axes` along which two rows may store to one address, as in a scatter. With a combiner every write must
   * count; without one, any may win. Such a kernel has no `inner` axes.
   */
  readonly collisions: readonly Axis[];
}

/**
 * For each `batch`, `m` and `n`: sums `lhs * rhs` over `k` into `product`, then runs `stores`, as in a kernel with no
 * inner axes. The stores may write memory that they read, but no element that `lhs` or `rhs` reads.
 */
export interface Matmul {
  /** Tells it from other steps. */
  readonly kind: "matmul";
  /** Any of the four axes may have size 1, and none has size 0. */
  readonly batch: Axis;
  /** The rows of the product. */
  readonly m: Axis;
  /** The columns of the product. */
  readonly n: Axis;
  /** The axis that is summed over. */
  readonly k: Axis;
  /** A float32 or float64 expression over `batch`, `m` and `k`: most often one strided load. */
  readonly lhs: Expr;
  /** Likewise, over `batch`, `k` and `n`. */
  readonly rhs: Expr;
  /**
   * The dtypes that hold every value of `lhs` and of `rhs`. A 16-bit float says that a matrix instruction for that type
   * loses nothing; the sum is float32 all the same.
   */
  readonly operandTypes: readonly [lhs: DType, rhs: DType];
  /** How coarsely a backend may round float32 operands, if the user has said. Otherwise it must not. */
  readonly precision?: ProductPrecision;
  /** Stands for the finished sum in `stores`. */
  readonly product: Variable;
  /** The epilogue, which writes the product or what is computed from it. */
  readonly stores: readonly Store[];
}

/**
 * Attention, or its gradient, for a target that lists it. A task is one group of heads in one batch entry. Its rows are
 * its queries, each with a row for every one of the group's `members`.
 *
 * A row's logit for a key is `scale * (query · key) + bias`, or `HIDDEN_LOGIT` if a mask is false. A key outside the
 * window has that logit too, and the value 0.
 *
 * Each array is given as the load of one element. Its features are contiguous, in runs that are aligned to 16 bytes.
 */
export interface Attention {
  /** Tells it from other steps. */
  readonly kind: "attention";
  /** Numbers the independent attentions. No axis has size 0. */
  readonly task: Axis;
  /** The row `r` belongs to the query `Math.floor(r / members)`. */
  readonly row: Axis;
  /** The positions of the keys and values. */
  readonly key: Axis;
  /** Its size is a multiple of 8. */
  readonly feature: Axis;
  /** How many heads share a key. */
  readonly members: number;
  /** How many positions before its own a query sees. It may be negative or infinite. */
  readonly before: number;
  /** Likewise after its own. */
  readonly after: number;
  /** That of every array with features. */
  readonly dtype: "float16" | "bfloat16" | "float32";
  /** Whether products may round float32 to tensorfloat32. */
  readonly mayRound: boolean;
  /** Over `task`, `row` and `feature`. */
  readonly queries: Load;
  /** Over `task`, `key` and `feature`. */
  readonly keys: Load;
  /** Like `keys`. */
  readonly values: Load;
  /** A float32 over `task`, `row` and `key`. */
  readonly scale: Expr;
  /** Like `scale`. */
  readonly bias?: Expr;
  /** Bools over `task`, `row` and `key`. */
  readonly masks: readonly Expr[];
  /** The other arrays, which say what is computed. */
  readonly arrays: AttentionResults | AttentionGradient;
}

/** What attention writes. */
export interface AttentionResults {
  /** The values, summed by the weights. */
  readonly mixed: Load;
  /** Each row's largest logit, or `lowestLogit` if that is greater. */
  readonly maxima: Load;
  /** Each row's sum of `exp(logit - maximum)`. */
  readonly totals: Load;
}

/** What attention's gradient reads and writes. A weight is `exp(logit - maximum) / 2 ** logTotal`. */
export interface AttentionGradient {
  /** The cotangent of the mixed values. */
  readonly incoming: Load;
  /** A float32 for each row. */
  readonly maxima: Load;
  /** Likewise. */
  readonly logTotals: Load;
  /** Each row's dot product of the mixed values with their cotangent. */
  readonly baselines: Load;
  /** Where to write the queries' cotangent, if it is wanted. */
  readonly dQueries?: Load;
  /** Likewise for the keys. */
  readonly dKeys?: Load;
  /** Likewise for the values. */
  readonly dValues?: Load;
}

/**
 * A statement of a routine. Its expressions hold no reductions, and are evaluated afresh when it runs.
 *
 * - `for` counts `counter` up from `start` to before `end`, both read once.
 * - `parallel` does too, but its iterations are independent: a team shares them out and then waits for all, and a
 *   CPU may vectorize them. They do not nest. Variables assigned inside are private to an iteration, except the
 *   `totals`, into which each iteration's `value`, evaluated after its body, is combined.
 */
export type Statement =
  | { readonly kind: "assign"; readonly variable: Variable; readonly value: Expr }
  | { readonly kind: "store"; readonly buffer: Buffer; readonly address: Affine; readonly value: Expr }
  | { readonly kind: "if"; readonly condition: Expr; readonly body: Block; readonly otherwise: Block }
  | { readonly kind: "while"; readonly condition: Expr; readonly body: Block }
  | ({ readonly kind: "for" } & Counted)
  | ({ readonly kind: "parallel"; readonly totals: readonly Total[] } & Counted);

/** Statements in order. */
export type Block = readonly Statement[];

/** The parts of a counted loop in a routine. */
export interface Counted {
  /** An int32 that holds the number of the turn. */
  readonly counter: Variable;
  /** The counter's first value. */
  readonly start: Expr;
  /** One more than its last value. */
  readonly end: Expr;
  /** What each turn runs. */
  readonly body: Block;
}

/** A reduction across a `parallel` loop, which starts from the variable's value before the loop. */
export interface Total {
  /** Holds the result after the loop. */
  readonly variable: Variable;
  /** How the values are joined. */
  readonly combiner: Combiner;
  /** What one iteration contributes. */
  readonly value: Expr;
}

/**
 * Imperative code for what a kernel cannot express, such as sorting or factoring, written once for all backends.
 * `body` runs for each point of `task`, independently. On a GPU a task is one thread, or one workgroup if it has
 * `parallel` loops; outside those loops it behaves as if one thread ran it. Addresses that are reached are in range.
 */
export interface Routine {
  /** Tells it from other steps. */
  readonly kind: "routine";
  /** What the code does, for people. */
  readonly name: string;
  /** Numbers the independent runs, such as the matrices of a batch. */
  readonly task: Axis;
  /** What each task runs. */
  readonly body: Block;
  /** Roughly how many operations one task does, to decide on threads and to bound a GPU submit. */
  readonly work: number;
  /**
   * Scratch that holds nothing before or after the step, and of which each task uses its own equal part, in order. A
   * backend may keep a part in faster memory.
   */
  readonly locals?: readonly Buffer[];
}

/** Runs `body` `count` times. Before each, the backend puts 0, 1, ... in `counter`, an int32 that is only read. */
export interface Loop {
  /** Tells it from other steps. */
  readonly kind: "loop";
  /** The number of turns. */
  readonly count: number;
  /** Holds the number of the turn. */
  readonly counter: Buffer;
  /** What each turn runs. */
  readonly body: readonly Step[];
}

/** Runs `test`, and then `body` and `test` again for as long as the int32 in `predicate` is not 0. */
export interface While {
  /** Tells it from other steps. */
  readonly kind: "while";
  /** The steps that write `predicate`. */
  readonly test: readonly Step[];
  /** Holds one int32. */
  readonly predicate: Buffer;
  /** What each turn runs. */
  readonly body: readonly Step[];
}

/** Runs the case that the int32 in `selector` picks, which is in range. */
export interface Branch {
  /** Tells it from other steps. */
  readonly kind: "branch";
  /** Holds one int32. */
  readonly selector: Buffer;
  /** The steps for each value of the selector, from 0 up. */
  readonly cases: readonly (readonly Step[])[];
}

/**
 * Calls the host with new copies of `buffers`. Calls happen in program order, and may be delayed where a device can
 * only be read asynchronously. `call` may use the library, and may throw.
 */
export interface Callback {
  /** Tells it from other steps. */
  readonly kind: "callback";
  /** What the host reads. */
  readonly buffers: readonly Buffer[];
  /** Buffers to fill with what `call` returns, in order. Later steps wait for them. */
  readonly results?: readonly Buffer[];
  /** Gets the bytes of each of `buffers`, and gives those of each of `results`. */
  readonly call: (contents: Uint8Array[]) => readonly Uint8Array[] | void;
}

/** One unit of work. Each sees all that the steps before it wrote. */
export type Step = Kernel | Matmul | Attention | Routine | Loop | While | Branch | Callback;

/** A whole computation. Its slots are the inputs, then the outputs, then scratch; only the inputs start defined. */
export interface Program {
  /** The size of each slot in bytes. No step but a callback refers to an empty one. */
  readonly slots: readonly number[];
  /** How many slots are inputs. */
  readonly inputCount: number;
  /** How many slots are outputs. */
  readonly outputCount: number;
  /** The inputs that the steps write to, because they were donated. */
  readonly overwritten: readonly number[];
  /** What to run, in order. */
  readonly steps: readonly Step[];
}
