/** What the console, a template string and a notebook show of an array. Only the elements shown are read. */
import type { NDArray } from "../core/array.ts";
import { ConcreteArray } from "../core/concrete.ts";
import { settings } from "../core/config.ts";
import { formatHtml } from "../core/display.ts";
import type { ElementReader } from "../core/elements.ts";
import { formatFull, formatPlain, framed } from "../core/printing.ts";
import { Tracer, withTrace } from "../core/trace.ts";
import { flat } from "./arguments.ts";
import { takeAxis } from "./axes.ts";
import { asArray } from "./promotion.ts";

/** Up to this size, copying a whole array takes less time than compiling a program that picks from it. */
const WHOLE_READ_BYTES = 2 ** 20;

/** Reads chosen elements of `x`. Throws at once if it has no values. */
export function readerOf(x: NDArray): ElementReader {
  const array = x.concrete("print its values");
  if (array.nbytes <= WHOLE_READ_BYTES) return array.readSync();
  return (offsets) => {
    const { debugNans } = settings, temporaries: NDArray[] = [];
    // Looking at a NaN is not making one.
    settings.debugNans = false;
    try {
      return withTrace(null, () => {
        const indices = asArray("print", Int32Array.from(offsets)), picked = takeAxis(flat(array), 0, indices);
        temporaries.push(indices, picked);
        return picked.dataSync();
      });
    } finally {
      settings.debugNans = debugNans;
      for (const temporary of temporaries) temporary.dispose();
    }
  };
}

/** The text for `console.log`. It says why there are no values to show where there are none, and never throws. */
export function consoleText(x: NDArray): string {
  const transform = x instanceof Tracer ? x.owner.transform : undefined;
  try {
    const text = formatFull(readerOf(x), x.aval), prefix = transform ? `Traced by ${transform}: ` : "";
    return prefix + text.replace(/\n(?=.)/g, "\n" + " ".repeat(prefix.length));
  } catch (error) {
    if (transform) return framed(`<traced by ${transform}>`, x.aval);
    return framed(x instanceof ConcreteArray && x.isDisposed ? "<disposed>" : `<${(error as Error).message}>`, x.aval);
  }
}

/** {@linkcode consoleText}, but for a scalar its value alone. */
export function templateText(x: NDArray): string {
  try {
    return x.ndim === 0 ? formatPlain(readerOf(x), x.aval) : consoleText(x);
  } catch {
    return consoleText(x);
  }
}

/** What a notebook shows, by media type. An array that cannot be read is shown as text. */
export function notebookBundle(x: NDArray): Record<string, string> {
  const plain = { "text/plain": consoleText(x) };
  try {
    const html = formatHtml(readerOf(x), x.aval);
    return html ? { ...plain, "text/html": html } : plain;
  } catch {
    return plain;
  }
}
