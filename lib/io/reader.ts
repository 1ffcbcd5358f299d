/** Reads a run of bytes from front to back, inflating it on the way if need be. */
import { crc32 } from "./crc32.ts";
import { FormatError, type Source, truncated } from "./source.ts";

/** Bytes that are taken in order. */
export interface Reader {
  /** What errors call them. */
  readonly name: string;
  /** Whether `take` gives views of memory that must not be changed. */
  readonly isShared: boolean;
  /** At most this many bytes are left. */
  readonly remaining: number;
  /** The next `length` bytes, which hold `what`. Throws, before it allocates, if they cannot be there. */
  take(length: number, what: string): Promise<Uint8Array>;
  /** Throws if any bytes are left. */
  finish(): Promise<void>;
}

function tooLong(name: string): FormatError {
  return new FormatError(
    `${name} is inconsistent: it goes on after the data that its header describes; save one array to a file`,
  );
}

/** Reads `size` bytes of `source`, from `start`. */
export function rangeReader(name: string, source: Source, start: number, size: number): Reader {
  let taken = 0;
  return {
    name,
    isShared: source.isShared,
    get remaining() {
      return size - taken;
    },
    take(length, what) {
      if (length > size - taken) return Promise.reject(truncated(name, what, length, size - taken));
      return source.read(start + (taken += length) - length, length);
    },
    finish: () => taken < size ? Promise.reject(tooLong(name)) : Promise.resolve(),
  };
}

/** Deflate cannot shrink data by more than this, which bounds what a header may claim. */
const MAX_INFLATION = 1032;
/** Small enough that one piece, inflated, is small too. */
const PIECE = 2 ** 16;

/** The inflated contents of `packed`. A fault in them becomes a {@linkcode FormatError}. */
export function inflated(packed: Reader, format: "gzip" | "deflate-raw"): ReadableStream<Uint8Array> {
  const output = new ReadableStream<BufferSource>({
    async pull(controller) {
      if (packed.remaining === 0) controller.close();
      else controller.enqueue(await packed.take(Math.min(PIECE, packed.remaining), "its data") as BufferSource);
    },
  }).pipeThrough(new DecompressionStream(format)).getReader();
  return new ReadableStream({
    async pull(controller) {
      const { done, value } = await output.read().catch((cause) => {
        throw new FormatError(
          `${packed.name} is truncated or damaged: it cannot be decompressed; save or download it again`,
          { cause },
        );
      });
      if (done) controller.close();
      else controller.enqueue(value);
    },
    cancel: () => output.cancel().catch(() => {}),
  });
}

/** Calls `use` with a reader of the inflated contents of `packed`, which are at most `maxSize` bytes. */
export async function withInflated<T>(
  packed: Reader,
  format: "gzip" | "deflate-raw",
  maxSize: number,
  use: (reader: Reader) => Promise<T>,
): Promise<T> {
  const { name } = packed;
  let remaining = Math.min(maxSize, packed.remaining * MAX_INFLATION), spare: Uint8Array = new Uint8Array(0);
  const chunks = inflated(packed, format).getReader();
  const refill = async (): Promise<boolean> => {
    while (spare.length === 0) {
      const { done, value } = await chunks.read();
      if (done) return false;
      spare = value;
    }
    return true;
  };
  try {
    return await use({
      name,
      isShared: false,
      get remaining() {
        return remaining;
      },
      async take(length, what) {
        if (length > remaining) throw truncated(name, what, length, remaining);
        remaining -= length;
        const bytes = new Uint8Array(length);
        for (let filled = 0; filled < length;) {
          if (!await refill()) throw truncated(name, what, length, filled);
          const count = Math.min(spare.length, length - filled);
          bytes.set(spare.subarray(0, count), filled);
          spare = spare.subarray(count);
          filled += count;
        }
        return bytes;
      },
      finish: async () => await refill() ? Promise.reject(tooLong(name)) : undefined,
    });
  } finally {
    await chunks.cancel().catch(() => {});
  }
}

/** `reader`, whose `finish` also throws unless the bytes taken have the CRC-32 `expected`. */
export function withChecksum(reader: Reader, expected: number): Reader {
  let checksum = 0;
  return {
    name: reader.name,
    isShared: reader.isShared,
    get remaining() {
      return reader.remaining;
    },
    async take(length, what) {
      const bytes = await reader.take(length, what);
      checksum = crc32(bytes, checksum);
      return bytes;
    },
    async finish() {
      await reader.finish();
      if (checksum !== expected) {
        throw new FormatError(`${reader.name} is damaged: its checksum is wrong; save or download it again`);
      }
    },
  };
}
