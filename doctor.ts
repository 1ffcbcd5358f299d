/**
 * Checks this machine's CPU and GPU backends, and says what to do about any fault. It needs no permissions.
 *
 * ```sh
 * deno run jsr:@x/jaxts/doctor [--json] [--seconds N]
 * ```
 * @module
 */
import { parseArgs } from "node:util";
import { examine } from "./lib/doctor/examine.ts";
import { formatReport } from "./lib/doctor/report.ts";

function readFlags(): { json: boolean; seconds: number } {
  try {
    const options = { json: { type: "boolean", default: false }, seconds: { type: "string", default: "10" } } as const;
    const { json, seconds } = parseArgs({ args: Deno.args, options }).values;
    if (!/^\d+(\.\d+)?$/.test(seconds)) throw new RangeError(`--seconds is "${seconds}"; use a number`);
    return { json, seconds: Number(seconds) };
  } catch (error) {
    console.error(`error: ${(error as Error).message}\nusage: doctor [--json] [--seconds N]`);
    Deno.exit(2);
  }
}

if (import.meta.main) {
  const { json, seconds } = readFlags();
  const report = await examine(seconds, json ? undefined : (stage) => console.error(`${stage}...`));
  console.log(json ? JSON.stringify(report, null, 2) : formatReport(report));
  Deno.exit(report.status === "failure" ? 1 : 0);
}
