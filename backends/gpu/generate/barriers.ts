/** Spares barriers their wait for global memory, which under Vulkan is a fence for the whole device. */
import type { Body, Instruction, Launch } from "../ir.ts";

/** Finds the barriers that a thread may reach having used global memory since the last that included it. */
class Flow {
  readonly needed = new Set<Instruction>();
  /** Whether the innermost loop may be left after such a use. */
  #isUsedAtBreak = false;

  /** Whether there may be such a use after `body`, given whether there may be one before it. */
  through(body: Body, isUsed: boolean): boolean {
    return body.reduce((isUsed, instruction) => this.#after(instruction, isUsed), isUsed);
  }

  #afterLoop(body: Body, isUsed: boolean): boolean {
    const outer = this.#isUsedAtBreak;
    this.#isUsedAtBreak = false;
    const atEnd = this.through(body, isUsed);
    if (atEnd && !isUsed) this.through(body, true);
    const afterwards = isUsed || atEnd || this.#isUsedAtBreak;
    this.#isUsedAtBreak = outer;
    return afterwards;
  }

  #after(instruction: Instruction, isUsed: boolean): boolean {
    switch (instruction.kind) {
      case "barrier":
        if (isUsed) this.needed.add(instruction);
        return isUsed && !instruction.includesGlobal;
      case "if":
        return [instruction.body, instruction.otherwise].map((body) => this.through(body, isUsed)).includes(true);
      case "for":
      case "loop":
        return this.#afterLoop(instruction.body, isUsed);
      case "break":
        this.#isUsedAtBreak ||= isUsed;
        return false;
      default:
        return isUsed || ("place" in instruction && instruction.place.memory.space === "global");
    }
  }
}

/** `launch`, whose barriers include global memory only where it may have been used since the last that did. */
export function withNarrowBarriers(launch: Launch): Launch {
  const flow = new Flow();
  flow.through(launch.body, false);
  const narrowed = (body: Body): Body =>
    body.map((each) => {
      if (each.kind === "barrier") return flow.needed.has(each) ? each : { ...each, includesGlobal: false };
      if (each.kind === "if") return { ...each, body: narrowed(each.body), otherwise: narrowed(each.otherwise) };
      return "body" in each ? { ...each, body: narrowed(each.body) } : each;
    });
  return { ...launch, body: narrowed(launch.body) };
}
