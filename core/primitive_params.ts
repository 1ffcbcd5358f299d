/** The types of the parameters that `primitive_list.ts` names. */
import type { NDArray } from "./array.ts";
import type { ArrayType, Aval } from "./aval.ts";
import type { DType, ProductPrecision } from "./dtype.ts";
import type { ScalarValue } from "./host_data.ts";
import type { Jaxpr } from "./jaxpr.ts";
import type { Tangent } from "./primitive.ts";
import type { ProcessGroup } from "./processes.ts";
import type { Shape } from "./shape.ts";

/** Some axes of an array, by number. */
export type Axes = readonly number[];

/** How a reduction or an accumulating store joins two values, in any order. */
export type Combiner = "add" | "mul" | "min" | "max" | "and" | "or" | "xor";

/** The widths of the fields of a float, in bits. */
export interface FloatWidths {
  readonly exponentBits: number;
  readonly mantissaBits: number;
}

/** The part that a slice takes of each axis. */
export interface SliceParams {
  readonly starts: readonly number[];
  readonly limits: readonly number[];
  readonly strides: readonly number[];
}

/** How many elements go before, after and between those of an axis. A negative `low` or `high` removes some. */
export type AxisPadding = readonly [low: number, high: number, interior: number];

/** Where the position on one axis of the operand comes from. */
export interface AxisSource {
  /** Which index array gives the start. */
  readonly index: number | null;
  /** Which axis of the selection is added to the start. Its length is the window's; without one that is 1. */
  readonly axis: number | null;
}

/** How indices are treated. */
export interface IndexOptions {
  /**
   * For a window that does not fit in the operand: `"clip"`, the default, moves it until it does; `"fill"` makes a
   * gather give `fillValue` for all of it, and a scatter drop it.
   */
  readonly mode?: "clip" | "fill";
  /** A promise that no two elements of the selection belong at one position. */
  readonly unique?: boolean;
  /** Set where the library itself puts indices out of range on purpose, so that `checkify` does not report them. */
  readonly expectsMisses?: true;
}

/** What a gather and its transposed scatter share. `primitives/gather.ts` explains it. */
export interface Addressing extends IndexOptions {
  readonly mode: "clip" | "fill";
  readonly unique: boolean;
  readonly sources: readonly AxisSource[];
}

/** The `shape` of a gather's result, and what it gives out of range. */
export interface GatherParams extends Addressing {
  readonly shape: Shape;
  readonly fillValue: ScalarValue;
}

/** How an update joins the element that is there. Of several that are `set` at one position, any may win. */
export type ScatterOp = "set" | "add" | "mul" | "min" | "max";

/** Where and how a scatter writes. */
export interface ScatterParams extends Addressing {
  readonly op: ScatterOp;
}

/** The axis and the direction of running totals. */
export interface CumulativeParams {
  readonly axis: number;
  readonly reverse: boolean;
}

/** How a window lies along one axis: its count of elements, its step, and the distance between its elements. */
export interface AxisWindow {
  readonly size: number;
  readonly stride: number;
  readonly dilation: number;
}

/** One entry for each axis of the operand. */
export type Window = readonly AxisWindow[];

/** Which extreme of which windows. */
export interface WindowExtremeParams {
  readonly window: Window;
  readonly combiner: "min" | "max";
}

/**
 * An unscaled transform from complex to complex in either direction, from a real signal to its frequencies from 0 up,
 * or back from those.
 */
export type FourierKind = "forward" | "inverse" | "fromReal" | "toReal";

/** The axes that are summed over and those that are matched, as pairs of lists for the left and right operands. */
export type DotDimensionNumbers = readonly [
  contracting: readonly [lhs: readonly number[], rhs: readonly number[]],
  batch: readonly [lhs: readonly number[], rhs: readonly number[]],
];

/** How the terms of a product are multiplied and summed. */
export interface Accumulation {
  /** The least precision for float32 terms; without one, they keep all of theirs. */
  readonly precision?: ProductPrecision;
  /** The dtype of the result. With one, the operands may have any dtypes; without, they and the result have the same. */
  readonly preferredElementType?: DType;
}

/** The parameters of a product. */
export interface DotParams extends Accumulation {
  readonly dimensionNumbers: DotDimensionNumbers;
}

/** Which axis of an array does what. In a kernel, `batch` counts the output features and `feature` the input ones. */
export interface ConvLayout {
  readonly group: number;
  readonly batch: number;
  readonly feature: number;
  readonly spatial: readonly number[];
}

/** How the kernel slides along one spatial axis. The input is dilated, and then padded by `low` and `high`. */
export interface ConvAxis {
  readonly stride: number;
  readonly low: number;
  readonly high: number;
  readonly lhsDilation: number;
  readonly rhsDilation: number;
}

/** The parameters of a convolution. */
export interface ConvParams extends Accumulation {
  readonly axes: readonly ConvAxis[];
  readonly lhs: ConvLayout;
  readonly rhs: ConvLayout;
  readonly out: ConvLayout;
}

/** The parameters of attention. `lax/attention/primitives.ts` lists its operands. */
export interface AttentionParams {
  /** How many positions before its own a query sees. It may be negative or infinite. */
  readonly before: number;
  /** Likewise after its own: 0 for causal attention. */
  readonly after: number;
  readonly hasBias: boolean;
  /** How coarsely its products may round float32 operands. */
  readonly precision?: ProductPrecision;
}

/** The parameters of a derivative of attention. */
export interface AttentionDerivativeParams extends AttentionParams {
  /** Which of the query, the key, the value, the scale and any bias it is taken in. */
  readonly varying: readonly boolean[];
}

/** Which system a stored matrix stands for. */
export interface Triangle {
  /** Which triangle of the stored matrix is read. */
  readonly lower: boolean;
  readonly transposeA: boolean;
  readonly conjugateA: boolean;
  readonly unitDiagonal: boolean;
}

/** Which QR factorization to compute. */
export interface QrParams {
  readonly fullMatrices: boolean;
  readonly pivoting: boolean;
}

/** Which Hermitian eigendecomposition to compute. */
export interface EighParams {
  /** Which triangle is read. */
  readonly lower: boolean;
  readonly withVectors: boolean;
}

/** Which singular vectors to compute. */
export type SingularVectors = "none" | "thin" | "full";

/** Which parts of an eigendecomposition to compute. */
export interface EigParams {
  readonly withLeft: boolean;
  readonly withRight: boolean;
  /** Whether the caller vouches that the eigenvectors have derivatives. */
  readonly vectorDerivatives: boolean;
}

/** The axis that a collective communicates over. */
export interface NamedAxis {
  readonly name: string;
  /** The number of slices in all processes together. */
  readonly size: number;
  /** Set once only the part between processes is left, whose members are then the processes. */
  readonly group?: ProcessGroup;
}

/** The slices that send and receive, numbered across all processes. */
export type Pairs = readonly (readonly [source: number, destination: number])[];

/** The program that an operation stands for, and the name of the function that it came from. */
export interface CallParams {
  readonly name: string;
  readonly jaxpr: Jaxpr;
  /**
   * Whose code this is, for `checkify`: the library's, which discards some indices and NaNs on purpose, or a user's
   * function that the library calls. A fragment is a part of the library's, whose results may yet be discarded. By
   * default it is its caller's.
   */
  readonly author?: "library" | "fragment" | "user";
}

/**
 * Says whether `checkpoint` may store the results of an operation, given the types of its operands and its parameters.
 * The operations have the names that `makeJaxpr` shows.
 */
export type CheckpointPolicy = (
  primitive: { readonly name: string },
  operands: readonly ArrayType[],
  params: unknown,
) => boolean;

/** A call whose intermediate values the backward pass computes again. */
export interface CheckpointParams extends CallParams {
  readonly preventCse: boolean;
  /** Whether the program repeats work that the forward pass has done. */
  readonly recomputes: boolean;
  readonly policy?: CheckpointPolicy;
}

/** The results and tangents of a call, from its operands and theirs. */
export type FlatRule = (operands: readonly NDArray[], tangents: readonly Tangent[]) => [NDArray[], Tangent[]];

/** A function's program, whose operands are what it captured and then its arguments, and its rule on those. */
export interface CustomParams extends CallParams {
  readonly rule: FlatRule;
}

/** Whether tangents are wanted for their values, or only to make a linear program that will be transposed. */
export type Mode = "forward" | "reverse";

/** The linear map of a `customVjp` function. Its operands are the residuals and then the tangents. */
export interface CustomLinearParams {
  readonly mode: Mode;
  readonly residualCount: number;
  readonly resultAvals: readonly Aval[];
  /** The cotangent of each tangent operand. */
  readonly pull: (residuals: readonly NDArray[], cotangents: readonly NDArray[]) => Tangent[];
}

/** A linear system. `jaxpr` is its solver. */
export interface SystemParams extends CallParams {
  /** Multiplies by `A`. */
  readonly matvec: Jaxpr;
  /** The solver and the product of the transposed system, or nothing if the user gave no such solver. */
  readonly transposed: readonly Jaxpr[];
}

/** A call of JavaScript from inside a program. */
export interface CallbackParams {
  /** Gets the bytes of each operand. */
  readonly host: (contents: readonly Uint8Array[]) => void;
}

/** How `vmap` treats a callback with results. */
export type VmapMethod = "sequential" | "sequential_unrolled" | "expand_dims" | "broadcast_all" | "legacy_vectorized";

/** A call of JavaScript that has results. */
export interface HostFunctionParams {
  readonly results: readonly Aval[];
  /** Gets the bytes and the types of the operands, and gives the bytes of results of the types `results`. */
  readonly host: (contents: readonly Uint8Array[], operands: readonly Aval[], results: readonly Aval[]) => Uint8Array[];
  /** `null` if the call cannot be mapped. */
  readonly vmapMethod: VmapMethod | null;
}

/** The kinds of error that `checkify` can look for. */
export type ErrorCategory = "user" | "nan" | "div" | "index";

/** One way in which a checked program can fail. */
export interface Failure {
  readonly category: ErrorCategory;
  /** The types of the values that its message shows. */
  readonly avals: readonly Aval[];
  message(values: NDArray[]): string;
}

/** Raises an error value of `checkify`, whose arrays are the operands. */
export interface CheckErrorParams {
  readonly failures: readonly Failure[];
  /** Throws the error, if there is one. It is `null` for a check that only `checkify` sees. */
  readonly host: CallbackParams["host"] | null;
}

/** The programs to choose from. */
export interface CondParams {
  readonly branches: readonly Jaxpr[];
}

/** What a while loop runs. */
export interface WhileParams {
  readonly test: Jaxpr;
  readonly body: Jaxpr;
  /** What errors call each part of the carry. */
  readonly names: readonly string[];
  /** Whether the loop has a gradient. Its body must then leave a carry that fails the test as it is. */
  readonly isReversible?: boolean;
  /** Whether that gradient keeps the residuals of the last turns. The loops that make up a gradient do not. */
  readonly hasTape?: boolean;
  /** Whether `vmap` runs the body also for slices that have finished, and discards their results. */
  readonly hasIdleLanes?: boolean;
}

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
