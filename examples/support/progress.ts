/** A one-line progress bar that shows only on a terminal. */

const WIDTH = 30, REDRAW_MS = 100;
const encoder = new TextEncoder();

/** Yields the numbers from 0 up to `total`, drawing a bar after `label` that is erased at the end. */
export function* withProgress(label: string, total: number): Generator<number> {
  const isShown = Deno.stderr.isTerminal();
  const draw = (text: string): void => {
    if (isShown) Deno.stderr.writeSync(encoder.encode(`\r\x1b[K${text}`));
  };
  let drawnAt = -Infinity;
  try {
    for (let done = 0; done < total; done++) {
      if (isShown && performance.now() - drawnAt > REDRAW_MS) {
        drawnAt = performance.now();
        draw(`${label} ${"█".repeat(Math.round(WIDTH * done / total)).padEnd(WIDTH, "░")} ${done}/${total}`);
      }
      yield done;
    }
  } finally {
    draw("");
  }
}
