/** Stand-ins for `navigator.gpu` that make the adapter at hand behave as others do. */

export const DEFAULT_LIMITS = {
  maxBufferSize: 256 << 20,
  maxStorageBufferBindingSize: 128 << 20,
  maxStorageBuffersPerShaderStage: 8,
  maxComputeWorkgroupStorageSize: 16384,
  maxComputeInvocationsPerWorkgroup: 256,
  maxComputeWorkgroupSizeX: 256,
  maxComputeWorkgroupsPerDimension: 65535,
};

/** Makes `buffer` refuse to be read before its mapping has been awaited, as browsers do. */
function keepToStandard(buffer) {
  const { mapAsync, getMappedRange } = buffer;
  let isMapped = false;
  buffer.mapAsync = async (...args) => {
    isMapped = false;
    await mapAsync.apply(buffer, args);
    isMapped = true;
  };
  buffer.getMappedRange = (...args) => {
    if (!isMapped) throw new DOMException("The buffer is not mapped", "OperationError");
    return getMappedRange.apply(buffer, args);
  };
  return buffer;
}

/** Replaces the method `name` of `object` with `replacement`, which gets the original first. */
export function intercept(object, name, replacement) {
  const original = object[name].bind(object);
  object[name] = (...args) => replacement(original, ...args);
}

/** Makes `device` fail to create buffers of more than `limit` bytes, or `limit()`, as a full device does. */
export function refuseBuffersAbove(device, limit) {
  const scopes = ["validation", "out-of-memory", "internal"].map((filter) => ({ filter }));
  const { pushErrorScope, popErrorScope } = device;
  intercept(device, "pushErrorScope", (push, filter) => (scopes.push({ filter }), push(filter)));
  intercept(device, "popErrorScope", (pop) => {
    const real = pop(), { error } = scopes.pop();
    return error ? Promise.resolve(error) : real;
  });
  intercept(device, "createBuffer", (create, descriptor) => {
    if (descriptor.size <= (typeof limit === "function" ? limit() : limit)) return create(descriptor);
    scopes.findLast(({ filter }) => filter === "out-of-memory").error = { message: "not enough memory left" };
    // A buffer that is too large is invalid, as one that could not be allocated is.
    pushErrorScope.call(device, "validation");
    const invalid = create({ ...descriptor, size: 2 ** 40 });
    popErrorScope.call(device);
    return invalid;
  });
}

/**
 * Gives the new buffers of `device` one heap of `capacity` bytes, shared with the staging memory of uploads. As in
 * wgpu, an upload that finds no room raises nothing and loses the device.
 */
export function giveOneHeap(device, capacity) {
  let used = 0;
  let staged = 0;
  refuseBuffersAbove(device, () => capacity - used - staged);
  intercept(device, "createBuffer", (create, descriptor) => {
    const taken = used + staged + descriptor.size <= capacity ? descriptor.size : 0;
    const buffer = create(descriptor);
    used += taken;
    intercept(buffer, "destroy", (destroy) => (used -= taken, destroy()));
    return buffer;
  });
  intercept(device.queue, "writeBuffer", (write, buffer, offset, bytes) => {
    staged += bytes.byteLength;
    if (used + staged > capacity) device.destroy();
    write(buffer, offset, bytes);
  });
  intercept(device.queue, "submit", (submit, commands) => (staged = 0, submit(commands)));
}

/**
 * A `gpu` for `init`, whose `device` is set once it has been opened.
 *
 * - `limits` replaces some of WebGPU's default limits, which then stand in for the adapter's. It then has no features.
 * - `asHardware` hides that the adapter is software, so that it gets the shaders meant for a GPU.
 * - `asSoftware` does the opposite.
 * - `info` replaces what the adapter says of itself.
 * - `isStandard` allows only asynchronous reads.
 */
export function gpuLike({ limits, info, asHardware = false, asSoftware = false, isStandard = false } = {}) {
  const gpu = {
    async requestAdapter(options) {
      const adapter = await navigator.gpu.requestAdapter(options);
      const { description, isFallbackAdapter } = adapter.info;
      const subgroupMinSize = limits ? undefined : adapter.info.subgroupMinSize;
      return {
        info: info ??
          { description, subgroupMinSize, isFallbackAdapter: asSoftware || (isFallbackAdapter && !asHardware) },
        features: new Set(limits ? [] : adapter.features),
        limits: limits ? { ...DEFAULT_LIMITS, ...limits } : adapter.limits,
        async requestDevice(descriptor) {
          gpu.device = await adapter.requestDevice(descriptor);
          if (isStandard) intercept(gpu.device, "createBuffer", (create, buffer) => keepToStandard(create(buffer)));
          return gpu.device;
        },
      };
    },
  };
  return gpu;
}
