/**
 * The thread-level IR: what each thread of a GPU does in one launch. Generators emit it, and renderers print it.
 *
 * Its values are the compiler's expressions, made only of constants, registers, affine forms and operations other than
 * `branch`. Each instruction evaluates its expressions afresh. A float product is rounded before anything is added to
 * it, except in `fma`. The divisor of a `quotient` may be a parameter.
 */
import { scaled } from "../../compiler/ir/affine.ts";
import type { Affine, Combiner, ElementType, Expr, Variable } from "../../compiler/ir/expr.ts";
import type { MatrixInstruction } from "./capabilities.ts";

/** A value of one thread. It is in scope from the instruction that defines it to the end of that block. */
export type Register = Variable;

/**
 * Bytes that start at a multiple of 32, or of a greater `alignment`, and are padded to a multiple of 32.
 *
 * - `global` memory is a slot of the program.
 * - `uniform` memory is a slot too, which the launch only reads, and which does not count as a binding.
 * - `shared` memory belongs to a workgroup, and `private` memory to a thread. Both start undefined.
 *
 * Shared memory with a `pitch` is rows of that many vectors of four 32-bit elements, and is only used a vector at a time. The
 * multiples of a row in the factors and the constant of an address give its row, and the rest must stay within that.
 */
export type Memory =
  & { bytes: number; readonly pitch?: number }
  & (
    | { readonly space: "global" | "uniform"; readonly slot: number }
    | { readonly space: "shared" | "private"; readonly alignment?: number }
  );

/**
 * How an element is stored. A load widens it as the compiler's loads do. The 16-bit floats load as float32, are
 * rounded by a store, and appear only where a matrix instruction takes them.
 */
export type Format = ElementType | "float16" | "bfloat16";

/** Memory as an array of elements. One memory may have several views. */
export interface View {
  readonly memory: Memory;
  readonly element: Format;
}

/** The element of a view at `address`, which wraps as an int32 does. */
export interface Place extends View {
  readonly address: Affine;
}

/** The row of `address` in memory with rows of `length` elements, and its position there. */
export function inRows(address: Affine, length: number): [row: Affine, inRow: Affine] {
  const terms = address.terms.filter(([, factor]) => factor % length === 0);
  const row = {
    constant: Math.floor(address.constant / length),
    terms: terms.map(([x, factor]) => [x, factor / length] as const),
  };
  return [row, scaled(row, -length, address)];
}

/**
 * - `let` defines a register that never changes, and `var` one that `assign` may change.
 * - `shuffle` gives `value` from the thread whose number differs from this one's by the bits of `mask`, which is below
 *   the size of a subgroup. It takes any type but bool.
 * - `mma` adds a product to `sums`; the registers hold what the instruction's layouts say.
 *
 * All threads of a subgroup must reach a `shuffle` or an `mma` together.
 */
export type RegisterInstruction =
  | { readonly kind: "let" | "var" | "assign"; readonly target: Register; readonly value: Expr }
  | { readonly kind: "shuffle"; readonly target: Register; readonly value: Expr; readonly mask: number }
  | {
    readonly kind: "mma";
    readonly instruction: MatrixInstruction;
    readonly lhs: readonly Expr[];
    readonly rhs: readonly Expr[];
    readonly sums: readonly Register[];
    /** Whether the extra bits of tensorfloat32 operands may be cut off, which is faster than rounding them. */
    readonly isTruncating?: boolean;
  };

/**
 * - `load` and `store` move 1, 2 or 4 neighbouring elements, or 8 on a device that `hasLongVectors`, from an address
 *   that is a multiple of that count. With
 *   `isContested`, other threads may write the element meanwhile, and one of the values wins whole. Otherwise a barrier
 *   must lie between a write and another thread's use of the element.
 * - `broadcast` is a load from shared memory between two barriers. Its value may decide whether a barrier is reached.
 * - `atomic`, `exchange` and `compareExchange` each act as one step, on 32- or 64-bit elements. The last two are for
 *   unsigned ones, and give the element's old value. `compareExchange` may fail although the element is `expected`.
 * - `capacity` gives the number of elements in a slot with its padding, as a uint32.
 */
export type MemoryInstruction =
  | {
    readonly kind: "load";
    readonly targets: readonly Register[];
    readonly place: Place;
    readonly isContested: boolean;
    /** On a device that `feedsMatrices`, it reads nothing and gives zeros where this is false. */
    readonly condition?: Expr;
  }
  | { readonly kind: "store"; readonly place: Place; readonly values: readonly Expr[]; readonly isContested: boolean }
  | { readonly kind: "broadcast"; readonly target: Register; readonly place: Place }
  | { readonly kind: "atomic"; readonly combiner: Combiner; readonly place: Place; readonly value: Expr }
  | { readonly kind: "exchange"; readonly target: Register; readonly place: Place; readonly value: Expr }
  | {
    readonly kind: "compareExchange";
    readonly target: Register;
    readonly isExchanged: Register;
    readonly place: Place;
    readonly expected: Expr;
    readonly value: Expr;
  }
  | { readonly kind: "capacity"; readonly target: Register; readonly view: View };

/**
 * - `barrier` waits for the whole workgroup, and for its writes to shared memory; with `includesGlobal`, for those to
 *   global memory too. All threads of a workgroup must reach the same barrier.
 * - `for` counts from `start` to before `end`, which must not change meanwhile. `isRolled` asks for no unrolling.
 * - `loop` repeats until a `break`, which leaves the innermost loop.
 */
export type ControlInstruction =
  | { readonly kind: "barrier"; readonly includesGlobal: boolean }
  | { readonly kind: "if"; readonly condition: Expr; readonly body: Body; readonly otherwise: Body }
  | {
    readonly kind: "for";
    readonly counter: Register;
    readonly start: Expr;
    readonly end: Expr;
    readonly step: number;
    readonly isRolled: boolean;
    readonly body: Body;
  }
  | { readonly kind: "loop"; readonly body: Body }
  | { readonly kind: "break" | "return" };

/**
 * What brings operands to a matrix instruction, on a device that `feedsMatrices`.
 *
 * - `copy` starts to move 4, 8 or 16 `bytes`, aligned to that, from global to shared memory. Where `condition` is false
 *   it reads nothing and writes zeros. `commitCopies` makes one batch of the copies that the thread has started since
 *   the last, and `awaitCopies` waits for all its batches but the latest `pending`. Only then do they count as written.
 * - `loadMatrices` reads a matrix of 8 rows of 16 bytes from shared memory for each of its 1, 2 or 4 `targets`. Thread
 *   `8 * i + r` of a subgroup gives the place of row `r` of matrix `i`, and thread `4 * r + c` gets word `c` of row `r`.
 *   `isTransposed` first transposes each as 16-bit elements. All threads of a subgroup must reach it together.
 * - `prefetch` starts to bring the global memory around an element into the cache, and has no other effect.
 * - `pack` rounds two float32 values to 16 bits, and gives a uint32 with the first in its low half.
 */
export type FeedInstruction =
  | {
    readonly kind: "copy";
    readonly place: Place;
    readonly source: Place;
    readonly bytes: number;
    readonly condition?: Expr;
  }
  | { readonly kind: "prefetch"; readonly source: Place }
  | { readonly kind: "commitCopies" }
  | { readonly kind: "awaitCopies"; readonly pending: number }
  | {
    readonly kind: "loadMatrices";
    readonly targets: readonly Register[];
    readonly place: Place;
    readonly isTransposed: boolean;
  }
  | {
    readonly kind: "pack";
    readonly target: Register;
    readonly values: readonly [Expr, Expr];
    readonly element: "float16" | "bfloat16";
  };

/** Text, or what a renderer puts a register for: a value, or the address of a place. */
export type InlinePart = string | Expr | Place;

/** Code in one renderer's own language, which only that driver's generators emit. */
export interface InlineInstruction {
  readonly kind: "inline";
  readonly parts: readonly InlinePart[];
}

/** One thing that a thread does. */
export type Instruction =
  | RegisterInstruction
  | MemoryInstruction
  | ControlInstruction
  | FeedInstruction
  | InlineInstruction;

/** Instructions in order. */
export type Body = readonly Instruction[];

/** The code of a GPU kernel, and the threads that run it. */
export interface Launch {
  /** What it does, for people. */
  readonly name: string;
  /** How many workgroups there are. A driver may run more, to fill a grid, and those change no element of an array. */
  readonly groups: number;
  /** The threads in each workgroup: a power of two. */
  readonly threads: number;
  /** The number of the workgroup, and of the thread within it, as int32. */
  readonly group: Register;
  readonly thread: Register;
  /** Int32 values that are given at run time, so that launches which differ only in them can share compiled code. */
  readonly parameters: readonly (readonly [register: Register, value: number])[];
  /** All that `body` uses. No slot is in two global memories, unless the device `feedsMatrices`. */
  readonly memories: readonly Memory[];
  readonly body: Body;
  /** Roughly how many operations it does, to bound a submit. */
  readonly work: number;
  /** Whether it has too few threads to hide the latency of memory, so that each should overlap its own loads. */
  readonly isSparse?: boolean;
  /** If it may pause before it is finished, the slot of its saved state, which starts with one of `STATUS`. */
  readonly stateSlot?: number;
}

/** What the first uint32 of a launch's state says after it has run. */
export const STATUS = { finished: 0, paused: 1, cutShort: 2 } as const;
