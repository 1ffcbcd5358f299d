/** Opens a path, a URL or bytes for reading at any offset. */
import { describeValue } from "../../core/describe.ts";
import { fileSystem, IO_CHUNK, isRemote, pathOf } from "./files.ts";

/** Where data comes from: a path, a URL, or the contents themselves. In a browser, a path is relative to the page. */
export type Location = string | URL | Uint8Array | ArrayBuffer | Blob;

/** A file is damaged, or is not what it claims to be. */
export class FormatError extends Error {
  /** The name of the error's class. */
  override name = "FormatError";
}

/** The contents of a location. */
export interface Source {
  /** What errors call it. */
  readonly name: string;
  readonly size: number;
  /** Whether `read` gives views of memory that must not be changed. */
  readonly isShared: boolean;
  /** A range that the caller has checked against `size`. */
  read(offset: number, length: number): Promise<Uint8Array>;
}

/** The error for `name`, which has only `available` of the `needed` bytes for `what`. */
export function truncated(name: string, what: string, needed: number | bigint, available: number): FormatError {
  return new FormatError(
    `${name} is truncated or damaged: ${what} needs ${needed} bytes, but only ${Math.max(available, 0)} are there; ` +
      `save or download it again`,
  );
}

/** The bytes of `what` in `source`, which must lie inside it. */
export function readRange(source: Source, offset: number, length: number, what: string): Promise<Uint8Array> {
  if (offset < 0 || offset + length > source.size) throw truncated(source.name, what, length, source.size - offset);
  return source.read(offset, length);
}

/** A source of bytes that are already in memory. */
function bytesSource(name: string, contents: Uint8Array): Source {
  // A plain view, since a Node Buffer's `slice` does not copy. Browsers decode no text from shared memory.
  const { buffer, byteOffset, length } = contents;
  const bytes = buffer instanceof ArrayBuffer ? new Uint8Array(buffer, byteOffset, length) : new Uint8Array(contents);
  const read: Source["read"] = (offset, length) => Promise.resolve(bytes.subarray(offset, offset + length));
  return { name, size: bytes.length, isShared: true, read };
}

/** The error for contents that are larger than the option `maxBytes` allows. */
export function overLimit(name: string, maxBytes: number, size?: number): RangeError {
  const amount = size === undefined ? "more than" : `${size} bytes, over`;
  return new RangeError(
    `${name} holds ${amount} the limit of ${maxBytes} bytes; if you trust it, raise the option maxBytes`,
  );
}

/** All of `stream`, in one block. `expected` is a guess at its length, which saves copying. */
export async function collect(
  name: string,
  stream: ReadableStream<Uint8Array>,
  maxBytes: number,
  expected: number = 0,
): Promise<Uint8Array> {
  let bytes = new Uint8Array(Math.min(expected || 2 ** 16, maxBytes)), size = 0;
  // Safari cannot iterate over a stream.
  const reader = stream.getReader();
  for (let next = await reader.read(); !next.done; next = await reader.read()) {
    const chunk = next.value;
    if (size + chunk.length > maxBytes) {
      await reader.cancel().catch(() => {});
      throw overLimit(name, maxBytes);
    }
    if (size + chunk.length > bytes.length) {
      const larger = new Uint8Array(Math.min(2 * (size + chunk.length), maxBytes));
      larger.set(bytes);
      bytes = larger;
    }
    bytes.set(chunk, size);
    size += chunk.length;
  }
  return bytes.subarray(0, size);
}

async function download(caller: string, url: string | URL, maxBytes: number): Promise<Source> {
  const note = isRemote(url)
    ? ""
    : "; there is no file system here, so a path is fetched from the page's server: serve the file, or pass a URL, " +
      "a File or bytes";
  const failure = (reason: string, cause?: unknown): Error =>
    new Error(`${caller}: cannot fetch ${url}: ${reason}${note}`, { cause });
  const response = await fetch(url).catch((cause) => Promise.reject(failure(cause.message, cause)));
  const claimed = Number(response.headers.get("content-length")) || 0;
  if (!response.ok || claimed > maxBytes) {
    await response.body?.cancel();
    throw response.ok ? overLimit(String(url), maxBytes, claimed) : failure(`the server answered ${response.status}`);
  }
  const bytes = await collect(String(url), response.body ?? new Blob().stream(), maxBytes, claimed)
    .catch((cause) => Promise.reject(cause instanceof RangeError ? cause : failure(cause.message, cause)));
  return bytesSource(String(url), bytes);
}

async function withFile<T>(caller: string, name: string, use: (source: Source) => Promise<T>): Promise<T> {
  const file = await fileSystem()!.open(name, "r").catch((cause) => {
    const reason = cause.code === "ENOENT" ? "there is no such file; check the path" : cause.message;
    throw new Error(`${caller}: cannot open ${name}: ${reason}`, { cause });
  });
  async function read(offset: number, length: number): Promise<Uint8Array> {
    const bytes = new Uint8Array(length);
    for (let done = 0; done < length;) {
      const { bytesRead } = await file.read(bytes, done, Math.min(length - done, IO_CHUNK), offset + done);
      if (bytesRead === 0) throw truncated(name, "what its header lists", length, done);
      done += bytesRead;
    }
    return bytes;
  }
  try {
    const info = await file.stat();
    if (info.isDirectory()) throw new TypeError(`${caller}: ${name} is a folder; name a file in it`);
    // A pipe has no size, and cannot be read out of order.
    return await use(
      info.isFile() ? { name, size: info.size, isShared: false, read } : bytesSource(name, await file.readFile()),
    );
  } finally {
    await file.close();
  }
}

/** Calls `use` with the contents of `location`, on behalf of the function `caller`. */
export async function withSource<T>(
  caller: string,
  location: Location,
  maxBytes: number,
  use: (source: Source) => Promise<T>,
): Promise<T> {
  if (typeof location === "string" || location instanceof URL) {
    if (fileSystem() && !isRemote(location)) return await withFile(caller, pathOf(caller, location), use);
    return await use(await download(caller, location, maxBytes));
  }
  const name = location instanceof File ? location.name : "The data";
  const bytes = location instanceof Blob ? await location.arrayBuffer() : location;
  if (bytes instanceof ArrayBuffer) return await use(bytesSource(name, new Uint8Array(bytes)));
  if (bytes instanceof Uint8Array) return await use(bytesSource(name, bytes));
  throw new TypeError(`${caller}: expected a path, a URL or bytes, but got ${describeValue(location)}`);
}
