/** The processes that one program runs across, as the library sees them. `lib/distributed` supplies the transport. */

/** How an all-reduce joins values. */
export type ReduceOperation = "sum" | "max" | "min";

/** The element types that an all-reduce works on. */
export type WireType = "int32" | "int64" | "float32" | "float64";

/** Every process must call the same methods in the same order, and each call waits for the others. */
export interface ProcessGroup {
  /** The number of this process, from 0. */
  readonly index: number;
  readonly count: number;
  /** Throws in every process unless all describe their next step alike. It comes before any data is sent. */
  agree(description: string): void;
  /** Replaces each element of `bytes` with its combination over all processes. */
  allReduce(bytes: Uint8Array, type: WireType, operation: ReduceOperation): void;
  /** The `bytes` of every process, in order. */
  allGather(bytes: Uint8Array): Uint8Array;
  /** Sends each process in turn the next `sent[i]` of `bytes`, and returns the `received[i]` from each in turn. */
  allToAll(bytes: Uint8Array, sent: readonly number[], received: readonly number[]): Uint8Array;
  /** Replaces `bytes` with those of the process `root`. */
  broadcast(bytes: Uint8Array, root: number): void;
}

let joined: ProcessGroup | null = null;

/** The group that this process belongs to, if any. */
export function processGroup(): ProcessGroup | null {
  return joined;
}

/** Makes `group` the one that `pmap` spans. */
export function setProcessGroup(group: ProcessGroup | null): void {
  joined = group;
}
