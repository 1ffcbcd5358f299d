/** Finds out by trial what a device does, where the standard leaves that open or an adapter does not say. */
import { decode, encodeScalar } from "../../core/host_data.ts";
import { range } from "../../core/shape.ts";
import { MAP_READ, USAGE } from "./flags.ts";

/** Past the 65,535 turns after which Mesa's software adapter leaves a loop. */
export const TURNS = 70_000;
/** More threads than any subgroup has. */
const SHUFFLING_THREADS = 128;

/** Ties, subnormal numbers, the edge of overflow and the values that are not finite. */
const HARD_TO_ROUND = [
  ...[0, 1, 3, 1.5, 2.5].map((steps) => 1 + steps * 2 ** -11),
  ...[0, 0.5, 0.75, 1, 1.5, 2.5, 1023.5].map((steps) => steps * 2 ** -24),
  ...[65504, 65519, 65520, 1e30, Infinity, NaN],
].flatMap((value) => [value, -value]);

/** A shader in which each of `threads` runs `body`. It sees its `thread`, and the array `words` of `type`. */
function shaderFor(threads: number, body: string, type: string = "u32"): string {
  return `@group(0) @binding(0) var<storage, read_write> words: array<${type}>;
@compute @workgroup_size(${threads}) fn main(@builtin(local_invocation_index) thread: u32) { ${body} }`;
}

/** What one workgroup of the shader `code` makes of `given`. If the device refuses it, that is all zeros. */
async function run(device: GPUDevice, code: string, given: Uint32Array<ArrayBuffer>): Promise<Uint32Array> {
  const size = given.byteLength;
  const words = device.createBuffer({ size, usage: USAGE.storage | USAGE.copySource | USAGE.copyDestination });
  const staging = device.createBuffer({ size, usage: USAGE.mapRead | USAGE.copyDestination });
  device.queue.writeBuffer(words, 0, given);
  device.pushErrorScope("validation");
  const module = device.createShaderModule({ code });
  const pipeline = device.createComputePipeline({ layout: "auto", compute: { module } });
  if (await device.popErrorScope()) return new Uint32Array(given.length);
  const entries = [{ binding: 0, resource: { buffer: words } }];
  const encoder = device.createCommandEncoder();
  const pass = encoder.beginComputePass();
  pass.setPipeline(pipeline);
  pass.setBindGroup(0, device.createBindGroup({ layout: pipeline.getBindGroupLayout(0), entries }));
  pass.dispatchWorkgroups(1, 1);
  pass.end();
  encoder.copyBufferToBuffer(words, 0, staging, 0, size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(MAP_READ);
  const results = new Uint32Array(staging.getMappedRange()).slice();
  staging.unmap();
  return results;
}

/** Whether `device` fails to run a long loop to its end. Firefox does not say which driver it has. */
export async function cutsLoopsShort(device: GPUDevice): Promise<boolean> {
  // The end comes from the buffer and a hash goes back to it, so that no compiler can do without the loop.
  const body = `let end = words[1];
    var turns = 0u;
    var hash = 1u;
    for (; turns < end; turns++) { hash = (hash * 31u) ^ turns; }
    words[0] = turns;
    words[1] = hash;`;
  const [turns] = await run(device, shaderFor(1, body), Uint32Array.of(0, TURNS));
  return turns !== TURNS;
}

/** Whether each `width` consecutive threads can exchange values by shuffles, in a shader that starts with `preamble`. */
export async function canShuffle(device: GPUDevice, width: number, preamble: string): Promise<boolean> {
  const masks = range(Math.log2(width)).map((bit) => 2 ** bit);
  const steps = masks.map((mask) => `word = 3u * word + subgroupShuffleXor(word, ${mask}u);`);
  const code = preamble +
    shaderFor(SHUFFLING_THREADS, `var word = words[thread]; ${steps.join(" ")} words[thread] = word;`);
  const given = Uint32Array.from(range(SHUFFLING_THREADS));
  const expected = masks.reduce((words, mask) => words.map((word, i) => 3 * word + words[i ^ mask]), given);
  const results = await run(device, code, given);
  return expected.every((word, i) => results[i] === word);
}

/** Whether the device's own conversions of float16 round as ours do. The standard lets them truncate, or flush to zero. */
export async function convertsFloat16(device: GPUDevice): Promise<boolean> {
  const count = HARD_TO_ROUND.length;
  const body = `words[thread] = pack2x16float(vec2f(bitcast<f32>(words[thread]), 0.0));
    words[thread + ${count}] = bitcast<u32>(unpack2x16float(words[thread + ${count}]).x);`;
  const halves = HARD_TO_ROUND.map((value) => encodeScalar(value, "float16"));
  const given = new Uint32Array(Float32Array.from([...HARD_TO_ROUND, ...HARD_TO_ROUND]).buffer);
  given.set(halves.map((bytes) => decode(bytes, "uint16")[0] as number), count);
  const results = await run(device, shaderFor(count, body), given);
  const packed = decode(new Uint8Array(Uint16Array.from(results).buffer), "float16");
  const unpacked = new Float32Array(results.buffer);
  return halves.every((bytes, i) => {
    const [expected] = decode(bytes, "float16");
    return Object.is(packed[i], expected) && Object.is(unpacked[count + i], expected);
  });
}

/** Whether a float32 that is rounded to float16 and stored as an `f16` of `shader-f16` has the value that ours has. */
export async function storesFloat16(device: GPUDevice): Promise<boolean> {
  if (!device.features.has("shader-f16")) return false;
  const count = HARD_TO_ROUND.length;
  // The values are made at run time, since a compiler may fold constants by other rules.
  const body = `var bits = array(${[...new Uint32Array(Float32Array.from(HARD_TO_ROUND).buffer)].map((x) => `${x}u`)});
    words[thread] = f16(unpack2x16float(pack2x16float(vec2f(bitcast<f32>(bits[thread]), 0.0))).x);`;
  const results = await run(device, `enable f16;\n${shaderFor(count, body, "f16")}`, new Uint32Array(count));
  const stored = decode(new Uint8Array(results.buffer), "float16");
  return HARD_TO_ROUND.every((value, i) => Object.is(stored[i], decode(encodeScalar(value, "float16"), "float16")[0]));
}
