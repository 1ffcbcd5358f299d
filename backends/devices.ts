/** The devices that exist, and starting them. */
import type { Backend } from "../compiler/backend.ts";
import { BackendDevice } from "../compiler/device.ts";
import { checkArguments, type Rest } from "../core/declaration.ts";
import { describeValue } from "../core/describe.ts";
import { currentDevice, type LogicalDevice, type MemoryStats, setCurrentDevice } from "../core/device.ts";
import { defaultFloat } from "../core/dtype.ts";
import { mayLoadLibraries } from "../runtime/platform.ts";
import { OutdatedDenoError } from "./deno_version.ts";
import { createWasmBackend } from "./wasm/backend.ts";

/** A device's name: `"wasm"`, `"webgpu"`, `"cuda"`, `"xla"`, or one given to {@linkcode registerBackend}. */
export type Device = string;

/** The options of {@linkcode init}. */
export interface InitOptions {
  /** The device to start; by default, the best there is. */
  device?: Device;
  /** The WebGPU implementation to use in place of `navigator.gpu`, from now on. */
  gpu?: { requestAdapter(): Promise<unknown> };
  /** The path of the PJRT plugin for `"xla"`; by default `JAXTS_PJRT_PLUGIN`, or else one that JAX has installed. */
  plugin?: string;
}

/** Starts a backend, or throws with the cause and the remedy. */
export type BackendFactory = (options: Omit<InitOptions, "device">) => Backend | Promise<Backend>;

/** What {@linkcode deviceInfo} reports. */
export interface DeviceInfo {
  /** The device's name. */
  readonly name: Device;
  /** The hardware, in words. */
  readonly description: string;
  /** Whether it only emulates a GPU. */
  readonly isSoftware: boolean;
}

/** Starts a device, or throws with the cause and the remedy. */
type DeviceFactory = (options: Omit<InitOptions, "device">) => LogicalDevice | Promise<LogicalDevice>;

function withOurCompiler(factory: BackendFactory): DeviceFactory {
  return async (options) => new BackendDevice(await factory(options));
}

const cpu = new BackendDevice(createWasmBackend());
const started = new Map<Device, LogicalDevice>([[cpu.name, cpu]]);
const starting = new Map<Device, Promise<LogicalDevice>>();
/** The options that each device was started with. */
const implementations = new WeakMap<LogicalDevice, Omit<InitOptions, "device">>();
const factories = new Map<Device, DeviceFactory>([
  [cpu.name, () => cpu],
  // Loaded on demand, so that programs on the CPU do not pay for importing it.
  ["webgpu", withOurCompiler(async (options) => (await import("./webgpu/backend.ts")).createWebGpuBackend(options))],
  ["cuda", withOurCompiler(async () => (await import("./cuda/backend.ts")).createCudaBackend())],
  ["xla", async ({ plugin }) => (await import("./xla/device.ts")).createXlaDevice(plugin, cpu)],
]);
setCurrentDevice(cpu);

function unknownDevice(caller: string, device: unknown): RangeError {
  const names = [...factories.keys()].map((name) => `"${name}"`).join(", ");
  return new RangeError(`${caller}: unknown device ${String(device)}; use one of ${names}`);
}

/** The started device called `device`; otherwise throws on behalf of the function `caller`. */
export function deviceNamed(caller: string, device: Device): LogicalDevice {
  const opened = started.get(device);
  if (opened) return opened;
  if (!factories.has(device)) throw unknownDevice(caller, device);
  throw new RangeError(`${caller}: the device ${device} has not been started; call await init("${device}") first`);
}

async function create(device: Device, options: Omit<InitOptions, "device">): Promise<LogicalDevice> {
  const opened = await factories.get(device)!(options);
  if (opened.name !== device) {
    throw new TypeError(`The backend registered as "${device}" calls itself "${opened.name}"; use one name for both`);
  }
  started.set(device, opened);
  implementations.set(opened, options);
  return opened;
}

async function start(device: Device, options: Omit<InitOptions, "device">): Promise<LogicalDevice> {
  if (!factories.has(device)) throw unknownDevice("init", device);
  const running = started.get(device);
  const previous = running && implementations.get(running);
  const { gpu = previous?.gpu, plugin = previous?.plugin } = options;
  if (running && !running.isLost && gpu === previous?.gpu && plugin === previous?.plugin) return running;
  if (!starting.has(device)) {
    starting.set(device, create(device, plugin ? { gpu, plugin } : { gpu }).finally(() => starting.delete(device)));
  }
  return await starting.get(device)!;
}

/** Whether `init()` may try `device` without being asked for it. It never prompts, and a given `gpu` asks for WebGPU. */
function mayChoose(device: Device, { gpu }: InitOptions): boolean {
  if (device === "xla") return false;
  return device !== "cuda" || (gpu === undefined && mayLoadLibraries());
}

let hasWarned = false;

/** A missing GPU is ordinary, but one that an upgrade would bring into use is worth a word. */
function passOver(error: unknown): null {
  if (!(error instanceof OutdatedDenoError) || hasWarned) return null;
  hasWarned = true;
  console.warn(`Running on the CPU: ${error.message}`);
  return null;
}

/**
 * Starts a device, makes it the default and returns its name. With no name it takes the best there is, passing over
 * software GPUs and, under `enableX64`, devices without 64-bit dtypes; with one, it throws if that device is missing.
 * It takes `"cuda"` only if FFI permission has already been granted, and `"xla"` only by name. The CPU, `"wasm"`, works
 * without this call.
 *
 * @example
 * ```ts
 * import { init } from "@x/jaxts";
 *
 * console.log(`Running on ${await init()}`);
 * ```
 */
export async function init(...rest: Rest<InitOptions, ["device"]>): Promise<Device> {
  const { device, ...options } = checkArguments("init", {}, rest, "device: string, *, gpu: object, plugin: string");
  if (options.plugin !== undefined && device !== "xla") {
    throw new TypeError(`init: only the device xla takes a plugin; call init("xla", { plugin })`);
  }
  if (options.gpu !== undefined && typeof options.gpu?.requestAdapter !== "function") {
    throw new TypeError(
      `init: gpu is ${describeValue(options.gpu)}, which has no requestAdapter method; pass an object like ` +
        `navigator.gpu, such as the result of create([]) from the npm package webgpu`,
    );
  }
  if (device !== undefined) {
    setCurrentDevice(await start(device, options));
    return device;
  }
  // The latest registration is tried first, and the CPU, which cannot fail, last.
  for (const name of [...factories.keys()].filter((name) => mayChoose(name, options)).reverse()) {
    const opened = await start(name, options).catch(passOver);
    if (!opened || opened.isSoftware || !opened.dtypes.has(defaultFloat())) continue;
    setCurrentDevice(opened);
    break;
  }
  return defaultDevice();
}

/** The names of the devices that have been started. */
export function devices(): Device[] {
  checkArguments("devices", {}, arguments);
  return [...started.keys()];
}

/** The device that new arrays go to. */
export function defaultDevice(): Device {
  checkArguments("defaultDevice", {}, arguments);
  return currentDevice().name;
}

/** How many chips or cards a started device drives, and so how large a mesh may be. Only `"xla"` can have several. */
export function deviceCount(device: Device = defaultDevice()): number {
  checkArguments("deviceCount", { device }, arguments);
  return deviceNamed("deviceCount", device).cluster?.deviceCount ?? 1;
}

/** Describes a started device; by default, the default one. */
export function deviceInfo(device: Device = defaultDevice()): DeviceInfo {
  checkArguments("deviceInfo", { device }, arguments);
  const { name, description, isSoftware } = deviceNamed("deviceInfo", device);
  return { name, description, isSoftware };
}

/** The memory use of each started device, by name. */
export function memoryStats(): Record<Device, MemoryStats> {
  checkArguments("memoryStats", {}, arguments);
  return Object.fromEntries([...started].map(([name, opened]) => [name, opened.memoryStats()]));
}

/** Adds a device that `init(name)` can start, and that `init()` prefers to the built-in ones. */
export function registerBackend(name: Device, factory: BackendFactory): void {
  checkArguments("registerBackend", { name, factory }, arguments);
  if (typeof name !== "string" || typeof factory !== "function") {
    throw new TypeError("registerBackend: pass a name and a function that returns the backend");
  }
  if (factories.has(name)) throw new RangeError(`registerBackend: the name "${name}" is taken; choose another`);
  factories.set(name, withOurCompiler(factory));
}
