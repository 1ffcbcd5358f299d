/** Code for routines: scalar statements, with vectors for the parallel loops that walk memory in order. */
import type { Variable } from "../../../compiler/ir/expr.ts";
import type { Block, Counted, Routine, Statement, Total } from "../../../compiler/ir/program.ts";
import { storeElements } from "./access.ts";
import type { Emitter, Scope } from "./emitter.ts";
import { type Code, doWhile, I32, int, Local, set, when, whileDo } from "./encoding.ts";
import { type Job, UNIT_COST } from "./job.ts";
import { Accumulator, spanFrom, sweep } from "./loops.ts";
import { i32, scalarOperation, valueType } from "./scalar_ops.ts";

/** The widths of the vector loops that a parallel loop starts with, before single iterations finish it. */
const WIDTHS = [16, 4];
/** Those of a loop that updates several vectors, whose values would not fit the registers. */
const CROWDED_WIDTHS = [4];

class StatementWriter {
  readonly #locals = new Map<Variable, Local>();

  /** @param scope The block of the task, outside every statement, where variables are bound. */
  constructor(readonly emitter: Emitter, readonly scope: Scope) {}

  #localOf(variable: Variable): Local {
    if (!this.#locals.has(variable)) {
      this.#locals.set(variable, new Local(valueType(variable.type), true));
      this.#bindScalar(variable);
    }
    return this.#locals.get(variable)!;
  }

  #bindScalar(variable: Variable): void {
    this.emitter.bind(variable, { scalar: this.#localOf(variable) }, this.scope);
  }

  /** The code for `statements`. Each computes its own values, since variables and memory change between them. */
  block(statements: Block): Code {
    return statements.map((statement) => this.emitter.fenced(() => this.#statement(statement)));
  }

  #statement(statement: Statement): void {
    const { emitter } = this;
    switch (statement.kind) {
      case "assign": {
        const value = emitter.scalar(statement.value);
        return emitter.emit(set(this.#localOf(statement.variable), value));
      }
      case "store":
        return storeElements(emitter, [statement]);
      case "if": {
        const condition = emitter.scalar(statement.condition);
        emitter.forget();
        return emitter.emit(when(condition, this.block(statement.body), this.block(statement.otherwise)));
      }
      case "while": {
        const condition = emitter.fenced(() => emitter.emit(emitter.scalar(statement.condition)));
        return emitter.emit(whileDo(condition, this.block(statement.body)));
      }
      case "for":
        return this.#counted(statement, [], []);
      case "parallel": {
        const isStraight = statement.body.every(({ kind }) => kind === "assign" || kind === "store");
        const stores = statement.body.filter(({ kind }) => kind === "store").length;
        const widths = stores > 2 ? CROWDED_WIDTHS : WIDTHS;
        return this.#counted(statement, statement.totals, isStraight ? widths : []);
      }
    }
  }

  #counted(loop: Counted, totals: readonly Total[], widths: readonly number[]): void {
    const { emitter } = this;
    const [start, stop] = [loop.start, loop.end].map((bound) => emitter.value(bound));
    const end = emitter.local(I32, stop.scalar!), counter = this.#localOf(loop.counter);
    emitter.emit(set(counter, start.scalar!));
    emitter.forget();
    for (const width of widths) {
      if (start.known !== undefined && stop.known !== undefined && stop.known - start.known < width) continue;
      if (!this.#vectorLoop(loop, totals, end, width)) break;
    }
    const body = this.block(loop.body);
    const joins = emitter.fenced(() => {
      const values = totals.map((total) => emitter.local(valueType(total.value.type), emitter.scalar(total.value)));
      totals.forEach((total, i) => this.#join(total, values[i]));
    });
    const goesOn = i32.lt(counter, end);
    emitter.emit(when(goesOn, doWhile([body, joins, set(counter, i32.plus(counter, 1))], goesOn)));
  }

  #join({ variable, combiner }: Total, value: Code): void {
    const local = this.#localOf(variable);
    this.emitter.emit(set(local, scalarOperation(combiner, variable.type, variable.type, [local, value])));
  }

  /** Emits a loop that does `width` iterations at a time while it can, unless their elements are not neighbours. */
  #vectorLoop(loop: Counted, totals: readonly Total[], end: Code, width: number): boolean {
    const { emitter } = this, counter = this.#localOf(loop.counter), scattered = emitter.scatteredAccesses;
    const fits = i32.lt(i32.plus(counter, width - 1), end);
    const code = emitter.fenced(() => {
      const ahead = emitter.scope;
      emitter.lanes = width;
      const accumulators = totals.map(({ combiner, value }) => new Accumulator(emitter, combiner, value.type, width));
      const body = emitter.block(() => {
        emitter.bind(loop.counter, { scalar: counter, stride: 1 });
        for (const statement of loop.body) {
          if (statement.kind === "store") storeElements(emitter, [statement]);
          else if (statement.kind === "assign") {
            emitter.bind(statement.variable, emitter.value(statement.value));
            // Expressions that were hoisted out of the loop saw the variable's old value.
            emitter.forget(ahead);
          }
          emitter.forget();
        }
        totals.forEach((total, i) => accumulators[i].add(emitter.value(total.value)));
      });
      emitter.emit(doWhile([body, set(counter, i32.plus(counter, width))], fits));
      totals.forEach((total, i) => this.#join(total, accumulators[i].across()));
      emitter.lanes = 1;
    });
    this.#bindScalar(loop.counter);
    for (const statement of loop.body) if (statement.kind === "assign") this.#bindScalar(statement.variable);
    if (emitter.scatteredAccesses > scattered) return false;
    emitter.emit(when(fits, code));
    return true;
  }
}

/** The job that runs `routine`. */
export function routineJob({ task, body, work }: Routine): Job {
  const length = Math.min(task.size, Math.ceil(UNIT_COST / Math.max(work, 1))), units = Math.ceil(task.size / length);
  return {
    units,
    isOrdered: false,
    cost: work * task.size,
    workspaceBytes: 0,
    write(emitter: Emitter, unit: Code): void {
      const range = units > 1 ? spanFrom(emitter, i32.times(unit, length), length, int(task.size)) : undefined;
      sweep(emitter, task, 1, () => emitter.emit(new StatementWriter(emitter, emitter.scope).block(body)), range);
    },
  };
}
