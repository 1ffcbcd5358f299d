/** Runs the project's scripts as users do, in processes of their own. */

const root = new URL("../../", import.meta.url);

/** Runs the script at `path`, from the project's root, and gives its exit code and output. */
export async function runScript(path, args = [], env = {}) {
  const options = { args: ["run", "-A", path, ...args], cwd: root, env: { NO_COLOR: "1", ...env } };
  const { code, stdout, stderr } = await new Deno.Command(Deno.execPath(), options).output();
  return { code, stdout: new TextDecoder().decode(stdout), stderr: new TextDecoder().decode(stderr) };
}

/** Calls `f` with a new folder, which is removed afterwards. */
export async function withFolder(f) {
  const folder = await Deno.makeTempDir();
  try {
    return await f(folder);
  } finally {
    await Deno.remove(folder, { recursive: true });
  }
}
