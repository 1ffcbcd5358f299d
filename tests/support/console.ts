/** Captures what the library prints. */

/** The lines that `f`, and the work that it awaits, pass to `console[method]`. */
export async function captureConsole(method, f) {
  const original = console[method], lines = [];
  console[method] = (line) => lines.push(line);
  try {
    await f();
  } finally {
    console[method] = original;
  }
  return lines;
}
