/** Compiles shaders and makes bind groups, each once. */
import { BoundedCache } from "../../core/cache.ts";
import type { Queue } from "./queue.ts";
import type { Block } from "./storage.ts";
import type { Launch } from "./wgsl/shader.ts";

const COMPUTE_STAGE = 4;
const CACHED_PIPELINES = 1024, CACHED_BIND_GROUPS = 8192;

/** Which bindings are written. Pipelines that agree on that share bind groups. */
interface Layout {
  readonly id: number;
  readonly group: GPUBindGroupLayout;
  readonly pipeline: GPUPipelineLayout;
}

/** A compiled shader. */
export interface Pipeline {
  readonly compute: GPUComputePipeline;
  readonly layout: Layout;
}

interface BoundBlocks {
  readonly layout: Layout;
  readonly ids: readonly number[];
  readonly group: GPUBindGroup;
}

/** The pipelines and bind groups of one device. */
export class Pipelines {
  readonly #layouts = new Map<string, Layout>();
  readonly #pipelines = new BoundedCache<string, Pipeline>(CACHED_PIPELINES);
  #groups = new BoundedCache<number, BoundBlocks>(CACHED_BIND_GROUPS);

  constructor(readonly queue: Queue) {}

  #layout(isWritten: readonly boolean[]): Layout {
    const { device } = this.queue, key = isWritten.map(Number).join("");
    let layout = this.#layouts.get(key);
    if (layout) return layout;
    const entries = isWritten.map((writes, binding): GPUBindGroupLayoutEntry => (
      { binding, visibility: COMPUTE_STAGE, buffer: { type: writes ? "storage" : "read-only-storage" } }
    ));
    const group = device.createBindGroupLayout({ entries });
    layout = { id: this.#layouts.size, group, pipeline: device.createPipelineLayout({ bindGroupLayouts: [group] }) };
    this.#layouts.set(key, layout);
    return layout;
  }

  /** The pipeline for `launch`. If its shader is refused, this throws, or else the batches that use it fail. */
  compile({ name, code, isWritten }: Launch): Pipeline {
    const { queue } = this, { device } = queue, known = this.#pipelines.get(code);
    if (known) return known;
    const [pipeline, error] = queue.attempt("validation", () => {
      const layout = this.#layout(isWritten), module = device.createShaderModule({ label: name, code });
      const compute = device.createComputePipeline({ label: name, layout: layout.pipeline, compute: { module } });
      return { compute, layout };
    });
    if (error !== undefined) throw new Error(`The webgpu device refused the shader for a ${name} step: ${error}`);
    return this.#pipelines.set(code, pipeline);
  }

  /** The bind group that gives `pipeline` the `blocks` at the positions `slots`. */
  bind({ layout }: Pipeline, slots: readonly number[], blocks: readonly (Block | undefined)[]): GPUBindGroup {
    let hash = layout.id;
    for (const slot of slots) hash = Math.imul(hash ^ (hash >>> 15), 0x2c1b3c6d) + blocks[slot]!.id & 0x3fffffff;
    const known = this.#groups.get(hash);
    if (known?.layout === layout && slots.every((slot, i) => known.ids[i] === blocks[slot]!.id)) return known.group;
    const entries = slots.map((slot, binding) => ({ binding, resource: { buffer: blocks[slot]!.buffer } }));
    const group = this.queue.device.createBindGroup({ layout: layout.group, entries });
    return this.#groups.set(hash, { layout, ids: slots.map((slot) => blocks[slot]!.id), group }).group;
  }

  /** Forgets every bind group, and so the buffers in them. */
  dropBindGroups(): void {
    this.#groups = new BoundedCache(CACHED_BIND_GROUPS);
  }
}
