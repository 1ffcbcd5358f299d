/** Turns a program's steps into shaders, and the control flow that the host must drive between them. */
import { affine } from "../../core/ir/affine.ts";
import * as ir from "../../core/ir/build.ts";
import type { Buffer } from "../../core/ir/expr.ts";
import { withExpressionTable } from "../../core/ir/intern.ts";
import type { Callback, Kernel, Program, Step } from "../../core/ir/program.ts";
import type { Capabilities } from "./adapter.ts";
import type { Pipelines, Prepared } from "./pipelines.ts";
import { controlLaunch } from "./wgsl/control.ts";
import { kernelLaunch } from "./wgsl/kernel.ts";
import { matmulLaunches } from "./wgsl/matmul.ts";
import { routineLaunch } from "./wgsl/routine.ts";
import type { Launch } from "./wgsl/shader.ts";

/** A shader with its pipeline, and its workgroups along two axes. */
export interface Dispatch {
  readonly kind: "dispatch";
  readonly launch: Launch;
  readonly pipeline: Prepared;
  readonly x: number;
  readonly y: number;
}

/** Something for the host to do. */
export type Action =
  | Dispatch
  | Callback
  | { readonly kind: "repeat"; readonly count: number; readonly body: readonly Action[] }
  | {
    readonly kind: "while";
    readonly test: readonly Action[];
    readonly predicate: Buffer;
    readonly body: readonly Action[];
  }
  | { readonly kind: "branch"; readonly selector: Buffer; readonly cases: readonly (readonly Action[])[] };

/** The kernel that sets a loop's `counter` to 0, or adds one to it. */
function counting(counter: Buffer, isFirst: boolean): Kernel {
  const address = affine(0);
  const value = withExpressionTable(() => isFirst ? ir.constant(0, "int32") : ir.add(ir.load(counter, address), 1));
  return {
    kind: "kernel",
    axes: [],
    inner: [],
    stores: [{ buffer: counter, address, value, axes: [] }],
    collisions: [],
  };
}

/** A program as actions. */
export class Plan {
  /** The program's slots, and then one for the backend's own scratch, which may be empty. */
  readonly slots: number[];
  readonly actions: readonly Action[];
  readonly launches: Launch[] = [];

  constructor(program: Program, readonly capabilities: Capabilities, readonly pipelines: Pipelines) {
    this.slots = [...program.slots, 0];
    this.actions = this.#actions(program.steps);
  }

  readonly #scratch = (bytes: number): number => {
    const { slots, capabilities: { maxBufferBytes } } = this, slot = slots.length - 1;
    if (bytes > maxBufferBytes) {
      throw new RangeError(
        `A step needs ${bytes} bytes of scratch, but webgpu's limit is ${maxBufferBytes}; work on smaller pieces`,
      );
    }
    slots[slot] = Math.max(slots[slot], bytes);
    return slot;
  };

  #dispatch(launch: Launch): Dispatch {
    this.launches.push(launch);
    const y = Math.ceil(launch.groups / this.capabilities.maxGroups);
    return { kind: "dispatch", launch, pipeline: this.pipelines.prepare(launch), x: Math.ceil(launch.groups / y), y };
  }

  #actions(steps: readonly Step[]): Action[] {
    return steps.flatMap((step) => this.#actionsOf(step));
  }

  #actionsOf(step: Step): Action[] {
    const { slots, capabilities } = this;
    switch (step.kind) {
      case "kernel":
        return [this.#dispatch(kernelLaunch(step, slots, capabilities))];
      case "matmul":
        return matmulLaunches(step, slots, capabilities, this.#scratch).map((launch) => this.#dispatch(launch));
      case "routine":
        return [this.#dispatch(routineLaunch(step, capabilities, this.#scratch))];
      case "callback":
        return [step];
    }
    const whole = controlLaunch(step, capabilities, this.#scratch);
    if (whole) return [this.#dispatch(whole)];
    switch (step.kind) {
      case "loop": {
        const start = this.#actionsOf(counting(step.counter, true));
        return [...start, {
          kind: "repeat",
          count: step.count,
          body: this.#actions([...step.body, counting(step.counter, false)]),
        }];
      }
      case "while":
        return [{ ...step, test: this.#actions(step.test), body: this.#actions(step.body) }];
      case "branch":
        return [{ ...step, cases: step.cases.map((steps) => this.#actions(steps)) }];
    }
  }
}
