/** Combines values that different threads hold: by shuffles, through shared memory, or with atomics. */
import { type AffineLike, plus, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import { bitsOf, identityValue, isFloatType } from "../../../compiler/ir/evaluate.ts";
import type { Combiner, Expr, ScalarType } from "../../../compiler/ir/expr.ts";
import { range } from "../../../core/shape.ts";
import type { Memory, Place, Register } from "../ir.ts";
import { bitField, type LaunchBuilder, placeIn } from "./builder.ts";

/** The most shared memory that a reduction uses, which is half of the least that a device may have. */
export const REDUCTION_BYTES = 8192;

/** The type in which a value of `type` is passed between threads. */
function passedType(type: ScalarType): ScalarType {
  return type === "bool" ? "uint32" : type;
}

/** The bytes of a cell that can hold the value of any of `registers`. */
function cellBytes(registers: readonly Register[]): number {
  return registers.some(({ type }) => bitsOf(type) === 64) ? 8 : 4;
}

/** Memory for the values of registers of several types, in cells of one size. */
export class SpillArea {
  readonly memory: Memory;
  readonly #cellBytes: number;

  /** It has `cells` cells, which can hold a uint32 or any of `registers`, in the memory that `allocate` gives. */
  constructor(
    readonly code: LaunchBuilder,
    registers: readonly Register[],
    cells: number,
    allocate: (bytes: number) => Memory,
  ) {
    this.#cellBytes = cellBytes(registers);
    this.memory = allocate(cells * this.#cellBytes);
  }

  #place(cell: AffineLike, type: ScalarType): Place {
    const view = { memory: this.memory, element: passedType(type) };
    return placeIn(view, scaled(cell, 8 * this.#cellBytes / bitsOf(type)));
  }

  store(cell: AffineLike, value: Expr): void {
    this.code.store(this.#place(cell, value.type), ir.convert(value, passedType(value.type)));
  }

  load(cell: AffineLike, type: ScalarType): Expr {
    return ir.convert(this.code.load(this.#place(cell, type)), type);
  }
}

/** A register that a thread gathers values into. */
export interface Accumulator {
  readonly register: Register;
  readonly combiner: Combiner;
}

/** A new accumulator, which holds nothing yet. */
export function newAccumulator(code: LaunchBuilder, combiner: Combiner, type: ScalarType): Accumulator {
  return { register: code.var(ir.constant(identityValue(combiner, type), type)), combiner };
}

/** Combines `value` into an accumulator. */
export function accumulate(code: LaunchBuilder, { register, combiner }: Accumulator, value: Expr): void {
  code.assign(register, ir.binary(combiner, register, value));
}

function combineByShuffles(code: LaunchBuilder, totals: readonly Accumulator[], lanes: number, spacing: number): void {
  for (let mask = spacing; mask < lanes * spacing; mask *= 2) {
    for (const total of totals) {
      const { type } = total.register;
      const value = ir.convert(total.register, passedType(type));
      const other = code.define(value.type, (target) => ({ kind: "shuffle", target, value, mask }));
      accumulate(code, total, ir.convert(other, type));
    }
  }
}

function combineInMemory(code: LaunchBuilder, totals: readonly Accumulator[], lanes: number, spacing: number): void {
  const { thread, threads } = code;
  const lane = code.let(bitField(thread, spacing, lanes));
  const registers = totals.map(({ register }) => register);
  const area = new SpillArea(code, registers, totals.length * threads, (bytes) => code.sharedScratch(bytes));
  const publish = (): void => registers.forEach((register, i) => area.store(plus(thread, i * threads), register));
  const gather = (first: AffineLike, count: number, step: number): void =>
    totals.forEach(({ register, combiner }, i) => {
      const parts = range(count).map((j) => area.load(plus(first, i * threads + j * step), register.type));
      while (parts.length > 1) parts.push(code.let(ir.binary(combiner, parts.shift()!, parts.shift()!)));
      code.assign(register, parts[0]);
    });

  publish();
  code.barrier();
  let left = lanes;
  while (left > 8) {
    const count = left > 64 ? 16 : left / 4;
    left /= count;
    code.if(ir.lt(lane, left), () => {
      gather(thread, count, left * spacing);
      publish();
    });
    code.barrier();
  }
  gather(code.let(scaled(lane, -spacing, thread)), left, spacing);
  code.barrier();
}

/**
 * Gives each thread the totals of its set of `lanes` threads, whose numbers are `spacing` apart. Both are powers of
 * two. All threads of the workgroup must reach this.
 */
export function combineLanes(
  code: LaunchBuilder,
  totals: readonly Accumulator[],
  lanes: number,
  spacing: number,
): void {
  const { subgroupSize, shuffleWidth = subgroupSize } = code.capabilities;
  const inSubgroup = Math.max(1, Math.min(lanes, shuffleWidth / spacing));
  combineByShuffles(code, totals, inSubgroup, spacing);
  if (inSubgroup === lanes) return;
  const atOnce = REDUCTION_BYTES / cellBytes(totals.map(({ register }) => register)) / code.threads;
  for (let start = 0; start < totals.length; start += atOnce) {
    combineInMemory(code, totals.slice(start, start + atOnce), lanes / inSubgroup, spacing * inSubgroup);
  }
}

/** The value that `combiner` leaves others exactly unchanged by. For a float sum that is -0. */
export function exactIdentity(combiner: Combiner, type: ScalarType): Expr {
  return ir.constant(combiner === "add" && isFloatType(type) ? -0 : identityValue(combiner, type), type);
}

/** Combines `value` into the element at `place`, which other threads may be updating too. */
export function combineAtomically(code: LaunchBuilder, place: Place, combiner: Combiner, value: Expr): void {
  const { type } = value;
  if (code.capabilities.atomics[type]?.includes(combiner)) return code.emit({ kind: "atomic", combiner, place, value });

  // A thread takes the element out, merges its own value in, and puts that back. If another thread has put something
  // there meanwhile, it goes on with that. Contention then costs linear time, where compare-and-swap takes quadratic.
  const unsigned = bitsOf(type) === 64 ? "uint64" : "uint32";
  const bits = placeIn({ memory: place.memory, element: unsigned }, code.let(place.address));
  const exchange = (value: Expr): Expr =>
    code.define(unsigned, (target) => ({ kind: "exchange", target, place: bits, value }));
  const empty = ir.bitcast(exactIdentity(combiner, type), unsigned);
  const pending = code.var(ir.bitcast(value, unsigned));
  code.loop(() => {
    code.breakIf(ir.eq(pending, empty));
    const merged = ir.binary(combiner, ir.bitcast(exchange(empty), type), ir.bitcast(pending, type));
    code.assign(pending, exchange(ir.bitcast(merged, unsigned)));
  });
}
