/** Collects the instructions of one launch, and checks their types. */
import { affine, type AffineLike, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import type { Buffer, Expr, ScalarType } from "../../../compiler/ir/expr.ts";
import { newVariable, widened } from "../../../compiler/ir/intern.ts";
import { bytesOf } from "../../../compiler/ir/walk.ts";
import { range } from "../../../core/shape.ts";
import type { Capabilities } from "../capabilities.ts";
import type { Body, Format, Instruction, Launch, Memory, Place, Register, View } from "../ir.ts";

/** Gives a slot of at least `bytes`, which is undefined at first and lasts until the end of the current step. */
export type ScratchSource = (bytes: number) => number;

/** An expression as it is; an affine form or a number as an int32. */
export function exprOf(value: AffineLike): Expr {
  return typeof value === "object" && "op" in value ? value : ir.index(affine(value));
}

/** The element of `view` at `address`. */
export function placeIn({ memory, element }: View, address: AffineLike): Place {
  return { memory, element, address: affine(address) };
}

/** `Math.floor(value / unit) % count`, where `value` is not negative and the other two are powers of two. */
export function bitField(value: AffineLike, unit: number, count: number = Infinity): Expr {
  if (count === 1) return exprOf(0);
  const shifted = ir.shr(exprOf(value), Math.log2(unit));
  return count === Infinity ? shifted : ir.and(shifted, count - 1);
}

/** Whether the int32 `value` is from 0 to before `limit`. It is not if it has overflowed. */
export function isBelow(value: Expr, limit: AffineLike): Expr {
  return ir.lt(ir.bitcast(value, "uint32"), ir.bitcast(exprOf(limit), "uint32"));
}

function loadedType(element: Format): ScalarType {
  return element === "float16" || element === "bfloat16" ? "float32" : widened(element);
}

function checked(value: ir.Operand, type: ScalarType): Expr {
  if (typeof value !== "object") return ir.constant(value, type);
  if (value.type !== type) throw new TypeError(`A GPU instruction got ${value.type} where it needs ${type}`);
  return value;
}

/** Writes the code of a launch with `threads` threads in each workgroup. */
export class LaunchBuilder {
  readonly thread: Register = newVariable("int32");
  readonly group: Register = newVariable("int32");
  /** If it is set, every loop adds its turns to this register. */
  turnCounter: Register | undefined;
  readonly #prologue: Instruction[] = [];
  #instructions: Instruction[] = [];
  readonly #mutable = new Set<Expr>();
  readonly #parameters: [Register, number][] = [];
  readonly #memories: Memory[] = [];
  readonly #globals = new Map<number, Memory>();
  readonly #cached = new Map<number, { memory: Memory; first: AffineLike }>();
  #sharedScratch: Memory | undefined;
  #loadCondition: Expr | undefined;

  /** In generic code, sizes and strides are parameters. That is slower to run, but serves many shapes. */
  constructor(readonly capabilities: Capabilities, readonly threads: number, readonly isGeneric: boolean = false) {}

  /** Adds an instruction that has no method of its own. */
  emit(instruction: Instruction): void {
    this.#instructions.push(instruction);
  }

  /** An int32 that depends on the shapes. */
  size(value: number): Expr {
    return this.isGeneric ? this.parameter(value) : exprOf(value);
  }

  /** An int32 that is given at run time, so that the code does not depend on it. */
  parameter(value: number): Expr {
    const register = newVariable("int32");
    this.#parameters.push([register, value]);
    return register;
  }

  /** The value that `operand` has here, as a constant or a register that never changes. */
  let(operand: AffineLike): Expr {
    const value = exprOf(operand);
    if (value.op === "constant" || (value.op === "variable" && !this.#mutable.has(value))) return value;
    const target = newVariable(value.type);
    this.emit({ kind: "let", target, value });
    return target;
  }

  /** A register that can be assigned to, and starts as `value`. */
  var(value: Expr): Register {
    return this.#declare(value, this.#instructions);
  }

  /** Like `var`, but it starts as zero and is in scope throughout the launch. */
  outerVar(type: ScalarType): Register {
    return this.#declare(ir.constant(0, type), this.#prologue);
  }

  #declare(value: Expr, block: Instruction[]): Register {
    const target = newVariable(value.type);
    this.#mutable.add(target);
    block.push({ kind: "var", target, value });
    return target;
  }

  assign(target: Register, value: ir.Operand): void {
    if (!this.#mutable.has(target)) throw new TypeError("A GPU instruction assigns to a register that is constant");
    this.emit({ kind: "assign", target, value: checked(value, target.type) });
  }

  #block(write: () => void): Body {
    const outer = this.#instructions;
    const block = this.#instructions = [];
    write();
    this.#instructions = outer;
    return block;
  }

  #loopBody(write: () => void): Body {
    return this.#block(() => {
      if (this.turnCounter) this.assign(this.turnCounter, ir.add(this.turnCounter, 1));
      write();
    });
  }

  if(condition: Expr, body: () => void, otherwise: () => void = () => {}): void {
    checked(condition, "bool");
    this.emit({ kind: "if", condition, body: this.#block(body), otherwise: this.#block(otherwise) });
  }

  /** Runs `body` where all the `conditions` that are given hold. */
  when(conditions: readonly (Expr | undefined)[], body: () => void): void {
    const given = conditions.filter((condition) => condition !== undefined);
    if (given.length === 0) body();
    else this.if(given.reduce((all, condition) => ir.and(all, condition)), body);
  }

  /** A loop from `start` to before `end` in steps of `step`. */
  for(start: AffineLike, end: AffineLike, step: number, write: (counter: Expr) => void, isRolled = false): void {
    const counter = newVariable("int32");
    const body = this.#loopBody(() => write(counter));
    this.emit({ kind: "for", counter, start: exprOf(start), end: exprOf(end), step, isRolled, body });
  }

  /** A loop that ends at a `breakIf`. */
  loop(body: () => void): void {
    this.emit({ kind: "loop", body: this.#loopBody(body) });
  }

  breakIf(condition: Expr): void {
    this.if(condition, () => this.emit({ kind: "break" }));
  }

  returnIf(condition: Expr): void {
    this.if(condition, () => this.emit({ kind: "return" }));
  }

  barrier({ includesGlobal = false }: { includesGlobal?: boolean } = {}): void {
    this.emit({ kind: "barrier", includesGlobal });
  }

  /** New memory for the workgroup, or for each thread. */
  allocate(space: "shared" | "private", bytes: number, pitch?: number): Memory {
    const memory = { space, bytes, pitch };
    this.#memories.push(memory);
    return memory;
  }

  /** At least `bytes` of shared memory that all callers get, to pass values between threads. End with a barrier. */
  sharedScratch(bytes: number): Memory {
    const memory = this.#sharedScratch ??= this.allocate("shared", 0);
    memory.bytes = Math.max(memory.bytes, bytes);
    return memory;
  }

  /** The memory of `slot`, of which the first `bytes` are used. */
  global(slot: number, bytes: number): Memory {
    let memory = this.#globals.get(slot);
    if (!memory) {
      memory = { space: "global", slot, bytes };
      this.#globals.set(slot, memory);
      this.#memories.push(memory);
    }
    memory.bytes = Math.max(memory.bytes, bytes);
    return memory;
  }

  /** Keeps `bytes` of `slot`, from the element `first` on, in shared memory. The caller copies them in and out. */
  cache(slot: number, bytes: number, first: AffineLike = 0): Memory {
    const memory = this.allocate("shared", bytes);
    this.#cached.set(slot, { memory, first });
    return memory;
  }

  /** Where `buffer` is read and written: its slot, unless that is cached. */
  view(buffer: Buffer): View {
    const memory = this.#cached.get(buffer.slot)?.memory ?? this.global(buffer.slot, bytesOf(buffer));
    return { memory, element: buffer.element };
  }

  /** Where the element of `buffer` at `address` is. */
  place(buffer: Buffer, address: AffineLike): Place {
    const cached = this.#cached.get(buffer.slot);
    return placeIn(this.view(buffer), cached ? scaled(cached.first, -1, address) : address);
  }

  load(place: Place, isContested = false): Expr {
    const target = newVariable(loadedType(place.element));
    this.emit({ kind: "load", targets: [target], place, isContested, condition: this.#loadCondition });
    return target;
  }

  /** The `width` elements from `place`, whose address is a multiple of `width`. */
  loadVector(place: Place, width: number): Expr[] {
    const targets = range(width).map(() => newVariable(loadedType(place.element)));
    this.emit({ kind: "load", targets, place, isContested: false, condition: this.#loadCondition });
    return targets;
  }

  /** Makes the loads of `write` give zeros unless `conditions` hold. With no branch between them, they overlap. */
  guardLoads(conditions: readonly Expr[], write: () => void): void {
    if (conditions.length > 0) this.#loadCondition = this.let(conditions.reduce((a, b) => ir.and(a, b)));
    write();
    this.#loadCondition = undefined;
  }

  store(place: Place, value: ir.Operand, isContested = false): void {
    this.emit({ kind: "store", place, values: [checked(value, loadedType(place.element))], isContested });
  }

  /** Writes `values` from `place` on, whose address is a multiple of their count. */
  storeVector(place: Place, values: readonly Expr[]): void {
    for (const value of values) checked(value, loadedType(place.element));
    this.emit({ kind: "store", place, values, isContested: false });
  }

  /** Starts to copy `bytes` from the global `source` to the shared `place`, or zeros where `condition` is false. */
  copy(place: Place, source: Place, bytes: number, condition?: Expr): void {
    this.emit({ kind: "copy", place, source, bytes, condition: condition && checked(condition, "bool") });
  }

  /** Makes one batch of the copies that have been started since the last. */
  commitCopies(): void {
    this.emit({ kind: "commitCopies" });
  }

  /** Waits for this thread's batches of copies, but for the latest `pending`. */
  awaitCopies(pending: number): void {
    this.emit({ kind: "awaitCopies", pending });
  }

  /** This thread's word of each of `count` matrices, of which it points to one row. */
  loadMatrices(place: Place, count: number, isTransposed: boolean): Expr[] {
    const targets = range(count).map(() => newVariable("uint32"));
    this.emit({ kind: "loadMatrices", targets, place, isTransposed });
    return targets;
  }

  /** Two float32 values, rounded to `element`, in one uint32. */
  pack(low: Expr, high: Expr, element: "float16" | "bfloat16"): Expr {
    const values = [checked(low, "float32"), checked(high, "float32")] as const;
    return this.define("uint32", (target) => ({ kind: "pack", target, values, element }));
  }

  /** The register that the instruction from `make` defines. */
  define(type: ScalarType, make: (target: Register) => Instruction): Register {
    const target = newVariable(type);
    this.emit(make(target));
    return target;
  }

  /** The finished launch. */
  finish(name: string, groups: number, work: number, stateSlot?: number): Launch {
    const { threads, group, thread } = this;
    const body = [...this.#prologue, ...this.#instructions];
    const parameters = this.#parameters;
    return { name, groups, threads, group, thread, parameters, memories: this.#memories, body, work, stateSlot };
  }
}

/** `launch`, changed to do nothing while the first uint32 of the slot `gate` is 0. */
export function gated(launch: Launch, gate: number): Launch {
  const memory: Memory = { space: "uniform", slot: gate, bytes: 4 };
  const isOpen = newVariable("uint32");
  const check: Body = [
    { kind: "load", targets: [isOpen], place: placeIn({ memory, element: "uint32" }, 0), isContested: false },
    { kind: "if", condition: ir.eq(isOpen, 0), body: [{ kind: "return" }], otherwise: [] },
  ];
  return { ...launch, memories: [...launch.memories, memory], body: [...check, ...launch.body] };
}

/**
 * One launch with the workgroups of two independent ones, which have equally many threads. A slot that both use is in
 * two memories, which only a device that `feedsMatrices` allows.
 */
export function sideBySide(first: Launch, second: Launch): Launch {
  const { group, thread } = first;
  const renumbering: Body = [
    { kind: "let", target: second.group, value: ir.sub(group, first.groups) },
    { kind: "let", target: second.thread, value: thread },
  ];
  const otherwise = [...renumbering, ...second.body];
  return {
    ...first,
    groups: first.groups + second.groups,
    parameters: [...first.parameters, ...second.parameters],
    memories: [...first.memories, ...second.memories],
    body: [{ kind: "if", condition: ir.lt(group, first.groups), body: first.body, otherwise }],
    work: first.work + second.work,
  };
}
