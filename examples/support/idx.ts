/** Reads IDX files of bytes, the format that MNIST comes in. */
import { type NDArray, numpy as np } from "@x/jaxts";

const UNSIGNED_BYTES = 0x08;

/** `bytes`, unzipped if they are gzipped. `name` is the file that errors blame. */
export async function gunzipped(name: string, bytes: Uint8Array<ArrayBuffer>): Promise<Uint8Array> {
  if (bytes[0] !== 0x1f || bytes[1] !== 0x8b) return bytes;
  try {
    return await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).bytes();
  } catch (cause) {
    throw new RangeError(`${name} is a truncated or damaged gzip file; download it again`, { cause });
  }
}

/** The uint8 array in the IDX file `name`, whose contents, gzipped or not, are `file`. */
export async function parseIdx(name: string, file: Uint8Array<ArrayBuffer>): Promise<NDArray> {
  const bytes = await gunzipped(name, file);
  const start = 4 + 4 * (bytes[3] ?? 0);
  if (bytes.length >= 4 && (bytes[0] !== 0 || bytes[1] !== 0 || bytes[2] !== UNSIGNED_BYTES)) {
    throw new TypeError(`${name} is not an IDX file of bytes: it should start with 00 00 08; download it again`);
  }
  if (bytes.length < start) throw new RangeError(`${name} is truncated within its header; download it again`);
  const header = new DataView(bytes.buffer, bytes.byteOffset);
  const shape = Array.from({ length: bytes[3] }, (_, axis) => header.getUint32(4 + 4 * axis));
  const size = shape.reduce((a, b) => a * b, 1), found = bytes.length - start;
  if (found !== size) {
    throw new RangeError(
      `${name} is ${found < size ? "truncated" : "too long"}: its header gives the shape [${shape}], which needs ` +
        `${size} bytes, but ${found} follow; download it again`,
    );
  }
  return np.array(bytes.subarray(start)).reshape(shape);
}
