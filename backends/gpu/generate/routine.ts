/** Generates routines: a thread for each task, or a team where parallel loops repay one. */
import { affine, bounds, plus, scaled } from "../../../compiler/ir/affine.ts";
import * as ir from "../../../compiler/ir/build.ts";
import type { Expr, Variable } from "../../../compiler/ir/expr.ts";
import type { Block, Routine, Statement } from "../../../compiler/ir/program.ts";
import { bytesOf, reachable, termValues } from "../../../compiler/ir/walk.ts";
import type { Capabilities } from "../capabilities.ts";
import type { Launch, Register } from "../ir.ts";
import { withNarrowBarriers } from "./barriers.ts";
import { LaunchBuilder, type ScratchSource } from "./builder.ts";
import { accumulate, combineLanes, newAccumulator, REDUCTION_BYTES } from "./combine.ts";
import { powerOfTwo } from "./heuristics.ts";
import { Scope } from "./scope.ts";
import { assignment, type Region, Team, turnLimit, writeAlone } from "./team.ts";

/** Shared memory that is left for what a leader tells its team. */
const MESSAGE_BYTES = 1024;

type CountedLoop = Statement & { kind: "for" | "parallel" };

/** The statements of `block`, and all those inside them. */
function statementsIn(block: Block): Statement[] {
  return block.flatMap((statement) => [
    statement,
    ..."body" in statement ? statementsIn(statement.body) : [],
    ..."otherwise" in statement ? statementsIn(statement.otherwise) : [],
  ]);
}

function operandsOf(statement: Statement): Expr[] {
  if ("condition" in statement) return [statement.condition];
  if ("start" in statement) return [statement.start, statement.end];
  return [statement.value, ...statement.kind === "store" ? termValues(statement.address) : []];
}

/** About how many operations the code for `block` has. */
export function operationsInBlock(block: Block): number {
  return statementsIn(block).reduce((total, statement) => total + reachable(operandsOf(statement)).length, 0);
}

/** Turns the statements of one routine into regions. Without a `team`, one thread runs them and never pauses. */
export class RoutineTranslator {
  readonly #registers = new Map<Expr, Register>();
  /** The variables that are set outside the team's parallel loops, and so only by its leader. */
  readonly #leaderVariables = new Set<Expr>();

  /** `scope` binds the task, and gains the variables. */
  constructor(readonly scope: Scope) {}

  regions(block: Block, team?: Team): Region[] {
    return block.flatMap((statement) => this.#translate(statement, team));
  }

  #register(variable: Variable, team: Team | undefined): Register {
    const known = this.#registers.get(variable);
    if (known) return known;
    if (team) this.#leaderVariables.add(variable);
    const register = team?.variable(variable.type) ?? this.scope.code.outerVar(variable.type);
    this.#registers.set(variable, register);
    this.scope.bind(variable, register);
    return register;
  }

  /** Each statement computes its values afresh, since variables and memory change between them. */
  #value(expr: Expr): Expr {
    return this.scope.child().value(expr);
  }

  #translate(statement: Statement, team: Team | undefined): Region[] {
    const { code } = this.scope;
    switch (statement.kind) {
      case "assign":
        return [assignment(code, this.#register(statement.variable, team), () => this.#value(statement.value))];
      case "store": {
        const write = (): void => {
          const scope = this.scope.child();
          const [value] = scope.values(operandsOf(statement));
          code.store(scope.place(statement), value);
        };
        return [{ kind: "serial", write }];
      }
      case "if":
      case "while": {
        const condition = (): Expr => this.#value(statement.condition);
        const body = this.regions(statement.body, team);
        if (statement.kind === "while") return [{ kind: "loop", condition, body }];
        return [{ kind: "if", condition, body, otherwise: this.regions(statement.otherwise, team) }];
      }
      case "for":
        return this.#serialLoop(statement, team);
      case "parallel":
        return team && team.size > 1 ? this.#parallelLoop(statement, team) : this.#serialLoop(statement, team);
    }
  }

  #serialLoop(loop: CountedLoop, team: Team | undefined): Region[] {
    const { code } = this.scope;
    const counter = this.#register(loop.counter, team);
    const end = team?.variable("int32") ?? code.outerVar("int32");
    const body = this.regions(loop.body, team);
    for (const { variable, combiner, value } of loop.kind === "parallel" ? loop.totals : []) {
      const total = this.#register(variable, team);
      body.push(assignment(code, total, () => ir.binary(combiner, total, this.#value(value))));
    }
    body.push(assignment(code, counter, () => ir.add(counter, 1)));
    return [
      assignment(code, end, () => this.#value(loop.end)),
      assignment(code, counter, () => this.#value(loop.start)),
      { kind: "loop", condition: () => ir.lt(counter, end), body },
    ];
  }

  #parallelLoop(loop: CountedLoop & { kind: "parallel" }, team: Team): Region[] {
    const { code } = this.scope;
    const counter = this.#register(loop.counter, undefined);
    const body = this.regions(loop.body);
    const terms = loop.totals.map(({ value }) => value);
    const setUp: Region[] = [];
    const limits: Register[] = [];
    const [start, end] = [loop.start, loop.end].map((limit) => {
      if (limit.op === "constant") return limit;
      const register = team.variable("int32");
      limits.push(register);
      setUp.push(assignment(code, register, () => this.#value(limit)));
      return register;
    });
    const inputs = (): Register[] => {
      const used = reachable([...statementsIn(loop.body).flatMap(operandsOf), ...terms]);
      return [...limits, ...used.filter((x) => this.#leaderVariables.has(x)).map((x) => this.#registers.get(x)!)];
    };
    const write = (): void => {
      const partials = loop.totals.map(({ variable, combiner }) => newAccumulator(code, combiner, variable.type));
      code.for(plus(start, code.thread), end, team.size, (turn) => {
        code.assign(counter, turn);
        writeAlone(code, body);
        this.scope.child().values(terms).forEach((value, i) => accumulate(code, partials[i], value));
      });
      combineLanes(code, partials, team.size, 1);
      loop.totals.forEach(({ variable, combiner }, i) => {
        accumulate(code, { register: this.#registers.get(variable)!, combiner }, partials[i].register);
      });
    };
    return [...setUp, { kind: "parallel", inputs, write }];
  }
}

/** How many threads should share one task of `routine`. */
function teamSize({ body, task, work }: Routine, { isSoftware, maxThreads }: Capabilities): number {
  const loops = statementsIn(body).filter((statement) => statement.kind === "parallel");
  // An unknown start is most often a counter, which is not negative.
  const turns = loops.map(({ start, end }) => bounds(affine(end))[1] - Math.max(bounds(affine(start))[0], 0));
  const longest = Math.max(0, ...turns);
  if (longest < 8 || work <= 256 || (task.size >= 4096 && work <= 2048)) return 1;
  // Every thread pays for each barrier and reduction, so only much work repays the largest team.
  const most = isSoftware ? 32 : task.size >= 64 ? 256 : work < 2 ** 22 ? 512 : 1024;
  return powerOfTwo(Math.min(longest, work / 16), isSoftware ? 8 : 32, Math.min(most, maxThreads));
}

/** Keeps the `locals` of a workgroup's task in shared memory, as far as they fit. */
function cacheLocals(code: LaunchBuilder, { task, locals = [] }: Routine): void {
  let room = code.capabilities.sharedBytes - REDUCTION_BYTES - MESSAGE_BYTES;
  for (const buffer of locals) {
    const bytes = bytesOf(buffer) / task.size;
    if (bytes > room) continue;
    room -= bytes;
    code.cache(buffer.slot, bytes, scaled(code.group, buffer.length / task.size));
  }
}

/** The launch for `routine`. */
export function routineLaunch(routine: Routine, capabilities: Capabilities, scratch: ScratchSource): Launch {
  const { name, task, body, work } = routine;
  const size = teamSize(routine, capabilities);
  const code = new LaunchBuilder(capabilities, size > 1 ? size : powerOfTwo(task.size, 1, 64));
  // Where a loop that is too long would give a wrong answer, assume that one thread does all of the work.
  const turns = work / (capabilities.cutsLoopsShort ? 1 : size);
  const mostTurns = turnLimit(capabilities);
  const team = new Team(code, size, turns > mostTurns ? mostTurns : undefined);
  const number = size > 1 ? code.group : code.let(scaled(code.group, code.threads, code.thread));
  code.returnIf(ir.ge(number, task.size));
  // Shared memory does not last through a pause.
  if (size > 1 && team.mostTurns === undefined) cacheLocals(code, routine);
  const regions = new RoutineTranslator(new Scope(code).bind(task, number)).regions(body, team);
  const stateSlot = team.write(regions, number, task.size, scratch);
  return withNarrowBarriers(code.finish(name, Math.ceil(task.size * size / code.threads), task.size * work, stateSlot));
}
