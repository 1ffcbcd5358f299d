/**
 * Runs a launch of the thread-level IR on the host, thread by thread. It throws where a GPU would go wrong in silence:
 * at a data race, a read of undefined memory, a bad address, or a barrier or subgroup instruction that threads miss.
 */
import { inRows } from "../../backends/gpu/ir.ts";
import * as ir from "../../compiler/ir/build.ts";
import { evaluate } from "../../compiler/ir/evaluate.ts";
import { isHalf, itemSize } from "../../core/dtype.ts";
import { decode, encodeScalar } from "../../core/host_data.ts";
import { HopperWorkgroup } from "./hopper_threads.ts";

const SEVERAL_THREADS = -1;
const FEEDS = ["copy", "prefetch", "commitCopies", "awaitCopies", "pack"];

/** For each byte, the last thread to use it in one way, and in which interval between barriers. */
class AccessLog {
  constructor(bytes) {
    this.threads = new Int32Array(bytes);
    this.intervals = new Int32Array(bytes);
  }

  /** Whether another thread used `byte` with no barrier since. No barrier reaches back to an earlier workgroup. */
  races(byte, thread, { first, current }) {
    const interval = this.intervals[byte];
    return interval > 0 && (interval < first || (interval === current && this.threads[byte] !== thread));
  }

  record(byte, thread, clock) {
    if (this.races(byte, thread, clock)) this.threads[byte] = SEVERAL_THREADS;
    else [this.threads[byte], this.intervals[byte]] = [thread, clock.current];
  }
}

/** The kinds of access that each must not race with. An atomic or contested access is `relaxed`. */
const CONFLICTS = { read: ["write", "relaxed"], write: ["read", "write", "relaxed"], relaxed: ["read", "write"] };

class CheckedMemory {
  #views = {};

  /** Addresses are valid below `limit` bytes. */
  constructor(space, bytes, limit, clock) {
    Object.assign(this, { space, bytes, limit, clock });
    this.logs = { read: new AccessLog(limit), write: new AccessLog(limit), relaxed: new AccessLog(limit) };
  }

  holds(element, index) {
    return index >= 0 && (index + 1) * itemSize(element) <= this.limit;
  }

  #check(element, index, kind, thread, isRead) {
    const { space, logs, clock } = this;
    const size = itemSize(element);
    const fail = (fault) => {
      throw new Error(`Thread ${thread} ${fault} ${element} ${index} of ${this.limit} bytes of ${space} memory`);
    };
    if (!this.holds(element, index)) fail("is out of bounds at");
    const startsUndefined = space === "shared" || space === "private";
    for (let byte = index * size; byte < (index + 1) * size; byte++) {
      if (isRead && startsUndefined && !logs.write.intervals[byte] && !logs.relaxed.intervals[byte]) {
        fail("reads the undefined");
      }
      for (const other of CONFLICTS[kind]) if (logs[other].races(byte, thread, clock)) fail("races for");
      logs[kind].record(byte, thread, clock);
    }
  }

  #view(element) {
    return this.#views[element] ??= decode(this.bytes, element);
  }

  read(element, index, kind, thread) {
    this.#check(element, index, kind, thread, true);
    return isHalf(element)
      ? decode(this.bytes.slice(2 * index, 2 * index + 2), element)[0]
      : this.#view(element)[index];
  }

  write(element, index, value, kind, thread) {
    this.#check(element, index, kind, thread, false);
    if (isHalf(element)) this.bytes.set(encodeScalar(value, element), 2 * index);
    else this.#view(element)[index] = value;
  }
}

function localMemories(launch, space, clock) {
  return launch.memories.filter((memory) => memory.space === space).map((memory) => {
    const bytes = new Uint8Array(32 * Math.ceil(memory.bytes / 32));
    return [memory, new CheckedMemory(space, bytes, memory.bytes, clock)];
  });
}

class Thread {
  /** The instruction that it waits at for other threads, if any. */
  waitsAt = undefined;
  isDone = false;
  /** Its batches of copies that have not been awaited, and last the open one. A copy is a function that finishes it. */
  #copies = [[]];

  constructor(launch, group, number, memories, capabilities, hopper) {
    Object.assign(this, { number, capabilities, hopper });
    this.registers = new Map([[launch.group, group], [launch.thread, number], ...launch.parameters]);
    this.memories = new Map([...memories, ...localMemories(launch, "private", { first: 1, current: 1 })]);
    this.steps = this.run(launch.body);
  }

  value(expr) {
    if (expr.op === "constant") return expr.value;
    if (expr.op === "index") return this.affine(expr.affine);
    if (expr.op !== "variable") {
      return evaluate(
        expr.op,
        expr.type,
        expr.args[0].type,
        expr.args.map((x) => this.value(x)),
      );
    }
    if (!this.registers.has(expr)) throw new Error("A register is used before it is defined");
    return this.registers.get(expr);
  }

  affine({ constant, terms }) {
    return terms.reduce((sum, [value, factor]) => sum + Math.imul(factor, this.value(value)) | 0, constant | 0);
  }

  #address({ address, memory: { pitch } }, width) {
    const index = this.affine(address);
    if (pitch && (width !== 4 || this.affine(inRows(address, 4 * pitch)[0]) !== Math.floor(index / 4 / pitch))) {
      throw new Error(`An access of ${width} elements at ${index} is not a vector in its row of ${pitch}`);
    }
    if (index % width !== 0) throw new Error(`A vector of ${width} starts at ${index}`);
    return index;
  }

  #load({ targets, place, isContested, condition }) {
    if (condition && !this.value(condition)) {
      return targets.forEach((target) => this.registers.set(target, ir.constant(0, target.type).value));
    }
    const memory = this.memories.get(place.memory);
    const first = this.#address(place, targets.length);
    targets.forEach((target, i) => {
      const isIgnored = this.capabilities.checksBounds && !memory.holds(place.element, first + i);
      const value = isIgnored
        ? 0
        : memory.read(place.element, first + i, isContested ? "relaxed" : "read", this.number);
      this.registers.set(target, value);
    });
  }

  #store({ values, place, isContested }) {
    const memory = this.memories.get(place.memory);
    const first = this.#address(place, values.length);
    values.forEach((value, i) => {
      memory.write(place.element, first + i, this.value(value), isContested ? "relaxed" : "write", this.number);
    });
  }

  /** Replaces the element at `place` with what `change` makes of it, and gives the old one. */
  #update(place, change) {
    const memory = this.memories.get(place.memory);
    const index = this.#address(place, 1);
    const old = memory.read(place.element, index, "relaxed", this.number);
    memory.write(place.element, index, change(old), "relaxed", this.number);
    return old;
  }

  /** The position, in words, of the `bytes` at `place`. */
  #wordAt(place, bytes) {
    const size = itemSize(place.element);
    return this.#address(place, bytes / size) * size / 4;
  }

  /** The words of the `bytes` at `place`. */
  readWords(place, bytes) {
    const memory = this.memories.get(place.memory);
    const first = this.#wordAt(place, bytes);
    return Uint32Array.from({ length: bytes / 4 }, (_, i) => memory.read("uint32", first + i, "read", this.number));
  }

  /** A copy writes NaN when it starts and its words when it is awaited, so that a use on either side of it shows. */
  #startCopy({ place, source, bytes, condition }) {
    const words = !condition || this.value(condition) ? this.readWords(source, bytes) : new Uint32Array(bytes / 4);
    const memory = this.memories.get(place.memory);
    const first = this.#wordAt(place, bytes);
    const write = (values) =>
      values.forEach((word, i) => memory.write("uint32", first + i, word, "write", this.number));
    write(words.map(() => 0xffffffff));
    this.#copies.at(-1).push(() => write(words));
  }

  #feed(instruction) {
    const { kind, target, values, element, pending } = instruction;
    if (kind === "copy") this.#startCopy(instruction);
    else if (kind === "prefetch") {
      const { memory, element, address } = instruction.source;
      if (!this.memories.get(memory).holds(element, this.affine(address))) {
        throw new Error("A prefetch is out of bounds");
      }
    } else if (kind === "commitCopies") this.#copies.push([]);
    else if (kind === "awaitCopies") {
      for (const finish of this.#copies.splice(0, this.#copies.length - 1 - pending).flat()) finish();
    } else {
      const bytes = values.flatMap((value) => [...encodeScalar(this.value(value), element)]);
      this.registers.set(target, decode(Uint8Array.from(bytes), "uint32")[0]);
    }
  }

  /** Runs an instruction that holds no others and waits for nothing. */
  #execute(instruction) {
    const { kind, target, value, place } = instruction;
    const { registers } = this;
    if (kind === "let" || kind === "var" || kind === "assign") registers.set(target, this.value(value));
    else if (kind === "load") this.#load(instruction);
    else if (kind === "store") this.#store(instruction);
    else if (FEEDS.includes(kind) && this.capabilities.feedsMatrices) this.#feed(instruction);
    else if (kind === "exchange") registers.set(target, this.#update(place, () => this.value(value)));
    else if (kind === "compareExchange") {
      const expected = this.value(instruction.expected);
      registers.set(target, this.#update(place, (old) => old === expected ? this.value(value) : old));
      registers.set(instruction.isExchanged, Number(registers.get(target) === expected));
    } else if (kind === "atomic" && this.capabilities.atomics[value.type]?.includes(instruction.combiner)) {
      this.#update(place, (old) => evaluate(instruction.combiner, value.type, value.type, [old, this.value(value)]));
    } else if (kind === "capacity" && this.capabilities.checksBounds) {
      registers.set(target, this.memories.get(instruction.view.memory).limit / itemSize(instruction.view.element));
    } else throw new Error(`The device has no such ${kind} instruction`);
  }

  *#loop(instruction) {
    const { counter, start, end, step, body } = instruction;
    if (counter) this.registers.set(counter, this.value(start));
    while (!counter || this.value(counter) < this.value(end)) {
      const exit = yield* this.run(body);
      if (exit) return exit === "return" ? exit : undefined;
      if (counter) this.registers.set(counter, this.value(counter) + step);
    }
  }

  /** Yields the instructions at which it waits. Gives "break" or "return" if one of those ended `body`. */
  *run(body) {
    for (const instruction of body) {
      const { kind } = instruction;
      let exit;
      if (kind === "break" || kind === "return") exit = kind;
      else if (kind === "for" || kind === "loop") exit = yield* this.#loop(instruction);
      else if (kind === "if") {
        exit = yield* this.run(this.value(instruction.condition) ? instruction.body : instruction.otherwise);
      } else if (kind === "barrier" || kind === "shuffle" || kind === "mma" || kind === "loadMatrices") {
        yield instruction;
      } else if (kind === "broadcast") {
        yield instruction;
        this.#load({ targets: [instruction.target], place: instruction.place });
        yield instruction;
      } else if (kind === "inline") yield* this.hopper.run(this, instruction);
      else this.#execute(instruction);
      // Letting the others run between exchanges makes them contend.
      if (kind === "exchange") yield undefined;
      if (exit) return exit;
    }
  }

  resume() {
    ({ value: this.waitsAt, done: this.isDone } = this.steps.next());
    if (this.isDone) this.waitsAt = undefined;
  }
}

/** The values that the `registers` of a fragment hold, as a matrix instruction reads its `operand` type. */
function operandValues(thread, registers, operand) {
  const values = registers.map((register) => thread.value(register));
  if (isHalf(operand)) return decode(new Uint8Array(Uint32Array.from(values).buffer), operand);
  if (operand === "float64") return values;
  return new Float32Array(new Uint32Array(Float32Array.from(values).buffer).map((bits) => bits & ~0x1fff).buffer);
}

function positionIn({ threadBits, elementBits }, lane, element) {
  const moves = [...threadBits.filter((_, i) => lane >> i & 1), ...elementBits.filter((_, i) => element >> i & 1)];
  return moves.reduce(([row, column], [down, across]) => [row + down, column + across], [0, 0]);
}

function multiplyFragments(subgroup, mma) {
  const { instruction } = mma;
  const [lhs, rhs] = ["lhs", "rhs"].map((side) => {
    const matrix = [];
    subgroup.forEach((thread, lane) => {
      operandValues(thread, mma[side], instruction.operand).forEach((value, element) => {
        const [row, column] = positionIn(instruction[side], lane, element);
        (matrix[row] ??= [])[column] = value;
      });
    });
    return matrix;
  });
  subgroup.forEach((thread, lane) => {
    mma.sums.forEach((sum, element) => {
      const [row, column] = positionIn(instruction.sums, lane, element);
      let total = thread.value(sum);
      for (let k = 0; k < instruction.k; k++) total += lhs[row][k] * rhs[k][column];
      thread.registers.set(sum, instruction.accumulator === "float32" ? Math.fround(total) : total);
    });
  });
}

function loadMatrices(subgroup, { targets, place, isTransposed }) {
  targets.forEach((target, i) => {
    const rows = subgroup.slice(8 * i, 8 * i + 8).map((thread) => new Uint16Array(thread.readWords(place, 16).buffer));
    const at = (row, column) => isTransposed ? rows[column][row] : rows[row][column];
    subgroup.forEach((thread, lane) => {
      const [row, column] = [lane >> 2, 2 * (lane & 3)];
      thread.registers.set(target, at(row, column) + at(row, column + 1) * 2 ** 16);
    });
  });
}

/** Carries out the instruction of a subgroup, if all of its threads wait at one. */
function runSubgroup(subgroup, { matrixInstructions, feedsMatrices }) {
  const instruction = subgroup[0].waitsAt;
  if (!subgroup.every((thread) => thread.waitsAt === instruction)) return;
  if (instruction?.kind === "shuffle") {
    const values = subgroup.map((_, lane) => subgroup[lane ^ instruction.mask].value(instruction.value));
    subgroup.forEach((thread, lane) => thread.registers.set(instruction.target, values[lane]));
  } else if (instruction?.kind === "mma" && matrixInstructions.includes(instruction.instruction)) {
    multiplyFragments(subgroup, instruction);
  } else if (instruction?.kind === "loadMatrices" && feedsMatrices) loadMatrices(subgroup, instruction);
  else return;
  for (const thread of subgroup) thread.waitsAt = undefined;
}

function runWorkgroup(threads, clocks, capabilities) {
  const { subgroupSize } = capabilities;
  const canRun = (thread) => !thread.isDone && !thread.waitsAt;
  while (!threads.every((thread) => thread.isDone)) {
    for (const thread of threads) if (canRun(thread)) thread.resume();
    for (let i = 0; i < threads.length; i += subgroupSize) {
      runSubgroup(threads.slice(i, i + subgroupSize), capabilities);
    }
    const barrier = threads.find((thread) => thread.waitsAt)?.waitsAt;
    if (!barrier || threads.some(canRun)) continue;
    if (!["barrier", "broadcast"].includes(barrier.kind) || threads.some((thread) => thread.waitsAt !== barrier)) {
      throw new Error(`Only some threads reach a ${barrier.kind}`);
    }
    clocks.shared.current++;
    if (barrier.includesGlobal) clocks.global.current++;
    for (const thread of threads) thread.waitsAt = undefined;
  }
}

/** Runs `launch`. `buffers` has the bytes of each of its memories that is a slot, in order. */
export function runLaunch(launch, buffers, capabilities) {
  const sharedBytes = launch.memories.reduce((total, { space, bytes }) => total + (space === "shared" ? bytes : 0), 0);
  if (sharedBytes > capabilities.sharedBytes || launch.threads > capabilities.maxThreads) {
    throw new Error(`A workgroup has ${launch.threads} threads and ${sharedBytes} bytes of shared memory`);
  }
  const clocks = { global: { first: 0, current: 0 }, shared: { first: 1, current: 1 } };
  const slots = launch.memories.filter((memory) => "slot" in memory).map((memory, i) => {
    const limit = capabilities.checksBounds ? buffers[i].length : memory.bytes;
    return [memory, new CheckedMemory(memory.space, buffers[i], limit, clocks.global)];
  });
  // A driver may fill a grid of several workgroups with surplus ones. CUDA's, which alone takes tensor maps, does not.
  for (let group = 0; group < launch.groups + Number(launch.groups > 1 && !launch.tensorMaps); group++) {
    clocks.global.first = ++clocks.global.current;
    const memories = [...slots, ...localMemories(launch, "shared", clocks.shared)];
    const hopper = new HopperWorkgroup(launch, clocks.shared);
    const threads = Array.from(
      { length: launch.threads },
      (_, i) => new Thread(launch, group, i, memories, capabilities, hopper),
    );
    runWorkgroup(threads, clocks, capabilities);
  }
}
