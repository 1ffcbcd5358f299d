/** Finds the memory of arrays that were dropped, also in a loop that never lets finalizers run. */
import { FULL_BALLAST, press, YOUNG_BALLAST } from "../ballast.ts";
import { Listable, membersOf } from "./deno.ts";
import type { Block, GpuStorage } from "./storage.ts";

/** Watches handles for the heap. */
export interface Reclaimer {
  /** Starts watching a handle that has a block. */
  watch(storage: GpuStorage): void;
  /** Stops watching, because the block is being freed. */
  forget(storage: GpuStorage): void;
  /** Reports what has been collected already, if that needs asking. */
  poll(): void;
  /** Brings on a collection, since much has been allocated; if `isUrgent`, the most thorough there is. */
  sweep(isUrgent: boolean): void;
}

/** What it costs to keep a block. A small one is charged extra, since every buffer slows every submit a little. */
function weightOf(size: number): number {
  return Math.max(size, 1 << 16);
}

const canaryRegistry = new FinalizationRegistry<null>(() => {});

/** A set of two dropped objects. Only a full collection removes them, since a registry watches them. */
function newCanaries(): WeakSet<Listable> {
  // A stale word on the stack may keep one alive.
  const canaries = new WeakSet<Listable>();
  for (let i = 0; i < 2; i++) {
    const canary = new Listable();
    canaryRegistry.register(canary, null);
    canaries.add(canary);
  }
  return canaries;
}

/** Brings on several full collections, or with `justOnce`, which needs Deno's listing of weak sets, only one. */
export function collectFully({ justOnce }: { justOnce: boolean }): void {
  if (!justOnce) return void press(FULL_BALLAST);
  let canaries = newCanaries();
  press(FULL_BALLAST, () => {
    const left = membersOf(canaries)?.length;
    // Listing them may have left pointers on the stack, so each look needs new ones.
    canaries = newCanaries();
    return left !== 2;
  });
}

/** Handles, weakly, and their blocks. */
class Generation {
  weight = 0;
  readonly #handles = new WeakSet<GpuStorage>();
  #blocks = new Set<Block>();

  add(storage: GpuStorage): void {
    this.#handles.add(storage);
    this.#blocks.add(storage.block!);
    this.weight += weightOf(storage.block!.size);
  }

  delete(storage: GpuStorage): void {
    if (!this.#handles.delete(storage)) return;
    this.#blocks.delete(storage.block!);
    this.weight -= weightOf(storage.block!.size);
  }

  /** Hands the blocks whose handles are gone to `recycle`, and gives the handles that are left. */
  census(recycle: (blocks: Block[]) => void): GpuStorage[] {
    const alive = membersOf(this.#handles);
    if (!alive) return [];
    const dead = this.#blocks;
    this.#blocks = new Set(alive.map(({ block }) => block!));
    for (const block of this.#blocks) dead.delete(block);
    for (const { size } of dead) this.weight -= weightOf(size);
    recycle([...dead]);
    return alive;
  }
}

/**
 * For Deno, which can list a weak set. Most arrays die young, so a cheap collection finds them and their buffers are
 * used again, with the bind groups made for them. Finalizers or weak references would keep them until a full one.
 */
export class CensusReclaimer implements Reclaimer {
  readonly #young = new Generation();
  readonly #old = new Generation();
  #oldLimit: number;

  /** `slack` is how much the old arrays may grow by between full collections, when there are few. */
  constructor(readonly slack: number, readonly recycle: (blocks: Block[]) => void) {
    this.#oldLimit = slack;
  }

  watch(storage: GpuStorage): void {
    this.#young.add(storage);
  }

  forget(storage: GpuStorage): void {
    (storage.age < 2 ? this.#young : this.#old).delete(storage);
  }

  poll(): void {
    this.#young.census(this.recycle);
    this.#old.census(this.recycle);
  }

  sweep(isUrgent: boolean): void {
    press(YOUNG_BALLAST);
    for (const storage of this.#young.census(this.recycle)) {
      if (++storage.age < 2) continue;
      this.#young.delete(storage);
      this.#old.add(storage);
    }
    const held = (): number => this.#young.weight + this.#old.weight;
    if (isUrgent || held() > this.#oldLimit) {
      collectFully({ justOnce: !isUrgent });
      this.poll();
      this.#oldLimit = Infinity;
    }
    this.#oldLimit = Math.min(this.#oldLimit, held() + Math.max(this.slack, held() / 2));
  }
}

/** What a finalizer is told. Without the block, only its handle keeps the buffer alive. */
interface Claim {
  block: Block | undefined;
  readonly size: number;
}

/**
 * For every other runtime. Finalizers recycle blocks when the event loop turns. If it does not turn in time, the
 * blocks are left to their handles, so that the collector frees the buffers of dropped arrays by itself.
 */
export class FinalizerReclaimer implements Reclaimer {
  readonly #claims = new Map<Block, Claim>();
  readonly #registry: FinalizationRegistry<Claim>;

  /** `abandon` must drop all references to blocks in use. `vanish` is told the size of one that was then collected. */
  constructor(recycle: (blocks: Block[]) => void, readonly abandon: () => void, vanish: (size: number) => void) {
    this.#registry = new FinalizationRegistry(({ block, size }) => {
      if (!block) return vanish(size);
      this.#claims.delete(block);
      recycle([block]);
    });
  }

  watch(storage: GpuStorage): void {
    const block = storage.block!, claim = { block, size: block.size };
    this.#claims.set(block, claim);
    this.#registry.register(storage, claim, storage);
  }

  forget(storage: GpuStorage): void {
    this.#claims.delete(storage.block!);
    this.#registry.unregister(storage);
  }

  poll(): void {}

  sweep(): void {
    for (const claim of this.#claims.values()) claim.block = undefined;
    this.#claims.clear();
    this.abandon();
    press(FULL_BALLAST);
  }
}
