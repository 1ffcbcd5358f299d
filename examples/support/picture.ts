/** Draws with Observable Plot and saves the result as SVG. */
import { dirname } from "node:path";
import * as Plot from "@observablehq/plot";
import { parseHTML } from "linkedom";

export { Plot };

/** Colours that people with any colour vision can tell apart. */
export const BLUE = "#0072b2", ORANGE = "#e69f00", RED = "#d55e00", GREY = "#999999";

const WIDTH = 480, HEIGHT = 380;
const FRAME = { width: WIDTH, height: HEIGHT, marginTop: 52, marginRight: 30, marginBottom: 40, marginLeft: 48 };

/** One chart of a picture. */
export interface Panel extends Plot.PlotOptions {
  title: string;
}

/** Saves `panels`, side by side, to the file `path`. */
export async function savePicture(path: string, panels: readonly Panel[]): Promise<void> {
  const { document } = parseHTML("<html></html>") as unknown as Plot.PlotOptions;
  const charts = panels.map(({ title, marks = [], ...options }, i) => {
    const heading = Plot.text([title], { frameAnchor: "top", dy: -26, fontSize: 13, fontWeight: "bold" });
    const chart = Plot.plot({ document, ...FRAME, ...options, marks: [...marks, heading] });
    return `<g transform="translate(${i * WIDTH})">${chart.outerHTML}</g>`;
  });
  const size = `width="${panels.length * WIDTH}" height="${HEIGHT}"`;
  await Deno.mkdir(dirname(path), { recursive: true });
  await Deno.writeTextFile(
    path,
    `<svg xmlns="http://www.w3.org/2000/svg" ${size}><rect ${size} fill="white"/>${charts.join("")}</svg>`,
  );
  console.log(`Saved ${path}`);
}

/** A panel of how `values` changed over the training steps, with their running mean. */
export function learningCurve(
  title: string,
  label: string,
  values: readonly number[],
  type: "linear" | "log" = "linear",
): Panel {
  const window = { k: Math.ceil(values.length / 25), anchor: "end" } as const;
  return {
    title,
    x: { label: "step" },
    y: { label, type, grid: true },
    marks: [
      Plot.lineY(values, { stroke: BLUE, strokeOpacity: 0.25 }),
      Plot.lineY(values, Plot.windowY(window, { stroke: BLUE })),
    ],
  };
}
