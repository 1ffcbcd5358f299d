/**
 * Where arrays live, and how their memory comes back when nobody frees them. Over its budget the heap brings on a
 * collection and takes back what died. Where it cannot, it acts as a cache: the blocks that have gone unused longest
 * move out to buffers that only their arrays refer to, and return when they are next used.
 */
import type { MemoryStats, Storage } from "../../core/backend.ts";
import { Arena, ARENA_BYTES, type Region } from "./arena.ts";
import { TINY_BYTES } from "./codegen/frame.ts";
import { collectAll, collectYoung } from "./collector.ts";

const MIB = 2 ** 20;
/** Young arrays are collected this often, so that their memory is used again while it is still in the cache. */
const NURSERY_BYTES = 12 * MIB;
/** The least and most that may be allocated between full collections, beyond a share of what is live. */
const MIN_ALLOWANCE = 64 * MIB, MAX_ALLOWANCE = 256 * MIB;
/** The allowance for each millisecond that a collection takes, which keeps collecting cheaper than filling. */
const ALLOWANCE_PER_MS = 24 * MIB;

/** What the heap knows of an array that is in it. */
interface Block {
  readonly region: Region;
  readonly byteLength: number;
  readonly owner: WeakRef<WasmStorage>;
  lastUse: number;
  /** How many running programs use it. */
  pins: number;
}

/** An array's bytes, which are in one of three places until they are freed. */
export class WasmStorage implements Storage {
  block: Block | undefined;
  evicted: Uint8Array | undefined;
  /** A tiny array as 32-bit words: a plain list is the cheapest thing to allocate, and needs no tracking. */
  words: number[] | undefined;

  constructor(readonly byteLength: number) {}
}

/** Thrown when the arena has no room, even after reclaiming all that it can. */
export class OutOfMemoryError extends RangeError {}

const tinyWords = new Int32Array(TINY_BYTES / 4), tinyBytes = new Uint8Array(tinyWords.buffer);

/** The `bytes` of `source` from the word `start`, as a list. */
export function wordsFrom(source: Int32Array, start: number, bytes: number): number[] {
  const words = new Array<number>(bytes + 3 >> 2);
  for (let i = 0; i < words.length; i++) words[i] = source[start + i];
  return words;
}

/** The arrays of one backend. */
export class Heap {
  readonly arena: Arena = new Arena();
  readonly #blocks = new Set<Block>();
  /** The blocks that have seen fewer than two collections. */
  #young = new Set<Block>();
  #survivors = new Set<Block>();
  #nextCollection = NURSERY_BYTES;
  #youngWorks = true;
  /** The time before which only the budget may bring on another full collection. */
  #restsUntil = 0;
  #inUse = 0;
  #peak = 0;
  #budget = MIN_ALLOWANCE;
  #clock = 0;

  upload(bytes: Uint8Array): WasmStorage {
    const storage = new WasmStorage(bytes.length);
    if (bytes.length > TINY_BYTES) {
      const { start } = this.place(storage).region;
      this.arena.bytes.set(bytes, start);
    } else {
      tinyBytes.set(bytes);
      storage.words = wordsFrom(tinyWords, 0, bytes.length);
    }
    return storage;
  }

  read(storage: WasmStorage): Uint8Array {
    const { block, evicted, words, byteLength } = storage;
    if (block) return this.copyOut(block.region.start, byteLength);
    if (evicted) return evicted.slice();
    if (!words) throw new TypeError("Cannot read an array whose memory has been freed");
    for (let i = 0; i < words.length; i++) tinyWords[i] = words[i];
    return tinyBytes.slice(0, byteLength);
  }

  /** A copy of the `length` bytes at `address`. */
  copyOut(address: number, length: number): Uint8Array {
    const copy = new Uint8Array(length);
    copy.set(this.arena.bytes.subarray(address, address + length));
    return copy;
  }

  free(storage: WasmStorage): void {
    // A callback may free an input of the program that called it; the next collection then takes the block.
    if (storage.block?.pins) return;
    if (storage.block) this.#drop(storage.block);
    storage.block = storage.evicted = storage.words = undefined;
  }

  /** The block of an array that is not tiny, allocating it or bringing it back if need be. */
  place(storage: WasmStorage): Block {
    const { byteLength, evicted } = storage;
    if (!storage.block) {
      // What comes back was live, so the budget was too small for the working set.
      if (evicted) this.#budget += byteLength;
      const region = this.reserve(byteLength, 0);
      this.#blocks.add(storage.block = { region, byteLength, owner: new WeakRef(storage), lastUse: 0, pins: 0 });
      this.#young.add(storage.block);
      if (evicted) this.arena.bytes.set(evicted, region.start);
      storage.evicted = undefined;
    }
    storage.block.lastUse = ++this.#clock;
    return storage.block;
  }

  /** A region for `bytes` that count as in use, and `overhead` more that do not. */
  reserve(bytes: number, overhead: number): Region {
    if (this.#inUse + bytes > this.#nextCollection) this.#reclaim(bytes);
    const region = this.arena.allocate(bytes + overhead) ?? this.#makeRoom(bytes + overhead);
    this.#inUse += bytes;
    if (this.#inUse > this.#peak) this.#peak = this.#inUse;
    return region;
  }

  /** Gives back a region that was reserved for `bytes`. */
  release(region: Region, bytes: number): void {
    this.arena.release(region);
    this.#inUse -= bytes;
  }

  stats(): MemoryStats {
    this.#sweep();
    return { bytesInUse: this.#inUse, peakBytesInUse: this.#peak, bytesReserved: this.arena.touchedBytes };
  }

  /** Moves out the blocks that no program is using, longest unused first, until `isEnough`. */
  evict(isEnough: () => boolean): void {
    for (const block of [...this.#blocks].sort((a, b) => a.lastUse - b.lastUse)) {
      if (block.pins > 0) continue;
      if (isEnough()) return;
      const owner = block.owner.deref();
      if (owner) {
        owner.evicted = this.copyOut(block.region.start, block.byteLength);
        owner.block = undefined;
      }
      this.#drop(block);
    }
  }

  #drop(block: Block): void {
    this.#blocks.delete(block);
    if (!this.#young.delete(block)) this.#survivors.delete(block);
    this.release(block.region, block.byteLength);
  }

  #sweep(blocks: Iterable<Block> = this.#blocks): void {
    for (const block of blocks) if (!block.owner.deref()) this.#drop(block);
  }

  #reclaim(wanted: number): void {
    const worked = this.#youngWorks;
    this.#youngWorks = collectYoung();
    this.#sweep(this.#survivors);
    this.#sweep(this.#young);
    [this.#survivors, this.#young] = [this.#young, new Set()];
    // A full collection that V8 has begun barely advances in synchronous code, and blocks young ones until it ends.
    const isBlocked = worked && !this.#youngWorks && performance.now() > this.#restsUntil;
    if (isBlocked || this.#inUse + wanted > this.#budget) this.#reclaimOld(wanted);
    this.#nextCollection = this.#inUse + wanted + NURSERY_BYTES;
  }

  #reclaimOld(wanted: number): void {
    const started = performance.now(), isExact = collectAll(), elapsed = performance.now() - started;
    const allowance = Math.min(Math.max(elapsed * ALLOWANCE_PER_MS, MIN_ALLOWANCE), MAX_ALLOWANCE);
    this.#restsUntil = started + 10 * elapsed;
    this.#sweep();
    const needed = (): number => this.#inUse + wanted;
    if (!isExact && needed() > this.#budget) this.evict(() => needed() <= 0.75 * this.#budget);
    this.#budget = isExact ? 1.25 * needed() + allowance : Math.max(this.#budget, 1.5 * needed());
  }

  #makeRoom(bytes: number): Region {
    let region: Region | undefined;
    if (bytes <= ARENA_BYTES) {
      collectAll();
      this.#sweep();
      this.evict(() => (region = this.arena.allocate(bytes)) !== undefined);
      region ??= this.arena.allocate(bytes);
    }
    if (region) return region;
    throw new OutOfMemoryError(
      `Out of memory on wasm: cannot allocate ${bytes} bytes beside the ${this.#inUse} that the running computation ` +
        `holds, out of at most ${ARENA_BYTES}; work on smaller pieces, or split the computation`,
    );
  }
}
