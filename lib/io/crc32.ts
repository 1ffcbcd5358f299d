/** The checksum of zip archives, which browsers do not offer. */

/** Four tables of 256: entry `256 * k + b` is the remainder of the byte `b` followed by `k` zero bytes. */
let tables: Int32Array | undefined;

function makeTables(): Int32Array {
  const made = new Int32Array(1024);
  for (let byte = 0; byte < 256; byte++) {
    let remainder = byte;
    for (let bit = 0; bit < 8; bit++) remainder = remainder >>> 1 ^ (remainder & 1 ? 0xedb88320 : 0);
    made[byte] = remainder;
  }
  for (let i = 256; i < made.length; i++) made[i] = made[i - 256] >>> 8 ^ made[made[i - 256] & 255];
  return made;
}

/** The CRC-32 of `bytes`, continuing from the checksum `previous` of what came before them. */
export function crc32(bytes: Uint8Array, previous: number = 0): number {
  const table = tables ??= makeTables(), words = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  let crc = ~previous, at = 0;
  for (; at + 4 <= bytes.length; at += 4) {
    crc ^= words.getInt32(at, true);
    crc = table[768 + (crc & 255)] ^ table[512 + (crc >>> 8 & 255)] ^ table[256 + (crc >>> 16 & 255)] ^
      table[crc >>> 24];
  }
  for (; at < bytes.length; at++) crc = crc >>> 8 ^ table[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}
