/** Measures the most that one core can do in WebAssembly: independent fused multiply-adds that touch no memory. */

const ACCUMULATORS = 12, LANES = 4, ITERATIONS = 20_000_000;
const GET = 0x20, SET = 0x21, TEE = 0x22, SIMD = 0xfd, V128 = 0x7b, I32 = 0x7f, F32 = 0x7d;

/** `bytes` after their count, as an unsigned LEB128 of two bytes. */
const sized = (bytes: number[]): number[] => [bytes.length & 127 | 128, bytes.length >> 7, ...bytes];

/** A function `(count: i32, seed: f32) => f32`. Locals 2 and 3 are the factors, and the rest accumulate. */
function moduleBytes(): Uint8Array<ArrayBuffer> {
  const sums = Array.from({ length: ACCUMULATORS }, (_, i) => 4 + i), add = [SIMD, 0xe4, 1], madd = [SIMD, 0x85, 2];
  // Each sum starts differently, so that the engine cannot merge them.
  const begin = [GET, 1, SIMD, 0x13, TEE, 2, TEE, 3, ...sums.flatMap((sum) => [GET, 2, ...add, TEE, sum]), 0x1a];
  const step = sums.flatMap((sum) => [GET, 2, GET, 3, GET, sum, ...madd, SET, sum]);
  const loop = [0x03, 0x40, ...step, ...step, GET, 0, 0x41, 2, 0x6b, TEE, 0, 0x0d, 0, 0x0b];
  const end = [GET, 2, ...sums.flatMap((sum) => [GET, sum, ...add]), SIMD, 0x1f, 0, 0x0b];
  const sections = [
    [1, ...sized([1, 0x60, 2, I32, F32, 1, F32])],
    [3, ...sized([1, 0])],
    [7, ...sized([1, 1, "f".charCodeAt(0), 0, 0])],
    [10, ...sized([1, ...sized([1, 2 + ACCUMULATORS, V128, ...begin, ...loop, ...end])])],
  ];
  return Uint8Array.of(0, 0x61, 0x73, 0x6d, 1, 0, 0, 0, ...sections.flat());
}

/** One core's peak, in float32 GFLOP/s. */
export function fmaCeiling(): number {
  const { exports } = new WebAssembly.Instance(new WebAssembly.Module(moduleBytes()));
  const f = exports.f as (count: number, seed: number) => number;
  let best = Infinity;
  for (let run = 0; run < 6; run++) {
    const started = performance.now();
    f(ITERATIONS, 1e-3);
    best = Math.min(best, performance.now() - started);
  }
  return 2 * LANES * ACCUMULATORS * ITERATIONS / best / 1e6;
}
