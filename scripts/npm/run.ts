/** Runs the programs that the build needs. */
import { fileURLToPath } from "node:url";

/** The root of the checkout. */
export const ROOT: string = fileURLToPath(new URL("../../", import.meta.url));

const TIMEOUT_MS = 300_000;

/** What `program` prints. If it fails, this throws what it complained of. */
export async function run(program: string, args: string[], cwd: string, timeout: number = TIMEOUT_MS): Promise<string> {
  const signal = AbortSignal.timeout(timeout);
  const command = new Deno.Command(program, { args, cwd, env: { NO_COLOR: "1" }, stdin: "null", signal });
  const { success, stdout, stderr } = await command.output();
  if (success) return new TextDecoder().decode(stdout);
  const complaint = signal.aborted ? `no answer in ${timeout / 1000} s` : new TextDecoder().decode(stderr).trim();
  throw new Error(`${program} ${args[0]} failed`, { cause: complaint });
}
