/** Finds a GPU, opens it with its own limits, and says what the generated code may assume. */
import { checkDenoVersion, isDenoBefore } from "../deno_version.ts";
import type { Capabilities } from "../gpu/capabilities.ts";
import { canShuffle, convertsFloat16, cutsLoopsShort, storesFloat16 } from "./trials.ts";

/** What the generators may assume, and what only the driver needs. */
export interface WebGpuCapabilities extends Capabilities {
  /** The most workgroups along one axis of a dispatch. */
  readonly maxGroups: number;
  /** What a shader that shuffles must start with. */
  readonly shufflePreamble: string;
  /** Whether arrays of `f16` may be written, so that a store of one float16 needs no atomic. */
  readonly storesFloat16: boolean;
}

/** An open device. */
export interface Connection {
  /** Dawn for Node shuts down when this is collected, so it must be held for as long as the device. */
  readonly gpu: GPU;
  readonly device: GPUDevice;
  readonly description: string;
  readonly capabilities: WebGpuCapabilities;
}

/** The limits that decide what can run. A device is opened with the most that its adapter allows of each. */
export const LIMITS = [
  "maxBufferSize",
  "maxStorageBufferBindingSize",
  "maxStorageBuffersPerShaderStage",
  "maxComputeWorkgroupStorageSize",
  "maxComputeInvocationsPerWorkgroup",
  "maxComputeWorkgroupSizeX",
  "maxComputeWorkgroupsPerDimension",
] as const;

/** Drivers allow millions of bindings, but a kernel with many more than this runs out of registers. */
const USEFUL_BINDINGS = 32;
const REMEDY = 'or use the CPU with init("wasm")';

/** The device of `adapter`. Deno grants subgroups without listing them, so they are asked for if it gives their size. */
async function openDevice(adapter: GPUAdapter, requiredLimits: Record<string, number>): Promise<GPUDevice> {
  const listed = (["shader-f16"] as const).filter((feature) => adapter.features?.has(feature));
  const wanted = [...listed, ...adapter.info.subgroupMinSize ? ["subgroups" as const] : []];
  for (let count = wanted.length; count > 0; count--) {
    try {
      return await adapter.requestDevice({ requiredLimits, requiredFeatures: wanted.slice(0, count) });
    } catch {
      // Any other cause shows in the last request.
    }
  }
  return adapter.requestDevice({ requiredLimits });
}

/** Opens the best adapter of `gpu`, or throws with the cause and the remedy. */
export async function connect(gpu: GPU | undefined): Promise<Connection> {
  checkDenoVersion();
  if (!gpu) {
    throw new Error(
      `Cannot start webgpu: this runtime has no navigator.gpu; use Deno or a browser with WebGPU, ` +
        `pass an implementation with init("webgpu", { gpu }), ${REMEDY}`,
    );
  }
  const adapter = await gpu.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) {
    throw new Error(
      `Cannot start webgpu: no GPU adapter was found; install a Vulkan, Metal or Direct3D 12 driver ` +
        `(on Debian, mesa-vulkan-drivers has a software one), ${REMEDY}`,
    );
  }
  const { info, limits } = adapter;
  const description = info.description || [info.vendor, info.architecture].join(" ").trim() || "an unnamed GPU";
  const requiredLimits = Object.fromEntries(LIMITS.map((name) => [name, limits[name]!]));
  const device = await openDevice(adapter, requiredLimits).catch((cause) => {
    throw new Error(`Cannot start webgpu on ${description}: ${cause.message}; update its driver, ${REMEDY}`, { cause });
  });
  const threads = Math.min(requiredLimits.maxComputeInvocationsPerWorkgroup, requiredLimits.maxComputeWorkgroupSizeX);
  const aligned = (...bounds: number[]): number => Math.floor(Math.min(...bounds, 2 ** 32 - 1) / 256) * 256;
  const maxBindings = Math.min(requiredLimits.maxStorageBuffersPerShaderStage, USEFUL_BINDINGS);
  const bindingBytes = aligned(requiredLimits.maxBufferSize, requiredLimits.maxStorageBufferBindingSize);
  // The standard requires the directive, but Deno refuses it for as long as it does not list the feature.
  const shufflePreamble = adapter.features?.has("subgroups") ? "enable subgroups;\n" : "";
  const leastSubgroup = info.subgroupMinSize ?? 1;
  const [isCut, hasShuffles, hasFloat16, hasFloat16Stores] = await Promise.all([
    cutsLoopsShort(device),
    leastSubgroup > 1 && canShuffle(device, leastSubgroup, shufflePreamble),
    convertsFloat16(device),
    storesFloat16(device),
  ]);
  // Up to 2.8.0 at least, Deno says of every adapter that it is no fallback.
  const isFallback = isDenoBefore(2, 9) ? info.isFallbackAdapter || undefined : info.isFallbackAdapter;
  const capabilities: WebGpuCapabilities = {
    isSoftware: isFallback ?? (isCut || /llvmpipe|swiftshader/i.test(description)),
    cutsLoopsShort: isCut,
    maxThreads: 2 ** Math.floor(Math.log2(threads)),
    sharedBytes: requiredLimits.maxComputeWorkgroupStorageSize,
    hasWideTypes: false,
    checksBounds: true,
    arithmetic: { nativeDtypes: hasFloat16 ? ["float16"] : [] },
    // A driver may give each shader another size.
    subgroupSize: 1,
    shuffleWidth: hasShuffles ? leastSubgroup : 1,
    shufflePreamble,
    storesFloat16: hasFloat16Stores,
    matrixInstructions: [],
    // Every array is one of u32, so signed extremes are built from exchanges.
    atomics: { int32: ["add", "and", "or", "xor"], uint32: ["add", "and", "or", "xor", "min", "max"] },
    maxGroups: requiredLimits.maxComputeWorkgroupsPerDimension,
    maxBindings,
    bindingBytes,
    // A step can then bind any four arrays.
    maxBufferBytes: aligned(requiredLimits.maxBufferSize, bindingBytes * Math.floor(maxBindings / 4)),
  };
  return { gpu, device, description, capabilities };
}
