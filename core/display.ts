/** Shows an array in a Jupyter notebook: a small one as a shaded table, and a large one as a heat map. */
import type { Aval } from "./aval.ts";
import { isComplex } from "./dtype.ts";
import { type ArrayElement, type ElementReader, elementsAt } from "./elements.ts";
import { range } from "./shape.ts";

const MAX_TABLE_ROWS = 20, MAX_TABLE_COLUMNS = 12, MAX_PIXELS = 400;
const BELOW = [0, 114, 178], ABOVE = [213, 94, 0], NOT_FINITE = [128, 128, 128];

/** White at zero, deepening to blue below it and to red above. */
function colour(value: number, largest: number, depth: number): number[] {
  if (!Number.isFinite(value)) return NOT_FINITE;
  const share = largest > 0 ? depth * Math.abs(value) / largest : 0;
  return (value < 0 ? BELOW : ABOVE).map((channel) => Math.round(255 + (channel - 255) * share));
}

function show(value: ArrayElement): string {
  return typeof value !== "number" || Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(4)));
}

/** `text` as HTML that shows it and does nothing else. */
function escaped(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** The elements that are shown, row by row, and the magnitude that has the deepest colour. */
interface Grid {
  readonly values: readonly ArrayElement[];
  readonly height: number;
  readonly width: number;
  readonly largest: number;
}

function table({ values, height, width, largest }: Grid): string {
  const cell = (value: ArrayElement): string =>
    `<td style="color:black;text-align:right;background:rgb(${colour(Number(value), largest, 0.6)})">` +
    `${escaped(show(value))}</td>`;
  const body = range(height).map((i) =>
    `<tr><th>${i}</th>${range(width).map((j) => cell(values[i * width + j])).join("")}</tr>`
  );
  return `<table><tr><th></th>${range(width).map((j) => `<th>${j}</th>`).join("")}</tr>${body.join("")}</table>`;
}

/** An image in the BMP format, which needs no compression, with the proportions of `rows` by `columns`. */
function heatMap({ values, height, width, largest }: Grid, rows: number, columns: number): string {
  const HEADER = 26, stride = 4 * Math.ceil(3 * width / 4), file = new Uint8Array(HEADER + height * stride);
  file.set([0x42, 0x4d]);
  const fields = new DataView(file.buffer);
  [file.length, 0, HEADER, 12, width | height << 16, 1 | 24 << 16].forEach((field, i) =>
    fields.setUint32(2 + 4 * i, field, true)
  );
  values.forEach((value, i) => {
    // Rows run from the bottom, and each pixel from blue to red.
    const y = height - 1 - Math.floor(i / width);
    file.set(colour(Number(value), largest, 1).toReversed(), HEADER + y * stride + 3 * (i % width));
  });
  const [shownHeight, shownWidth] = [rows, columns].map((size) =>
    Math.max(20, Math.round(MAX_PIXELS * size / Math.max(rows, columns)))
  );
  const encoded = btoa(Array.from(file, (byte) => String.fromCharCode(byte)).join(""));
  return `<img width="${shownWidth}" height="${shownHeight}" style="image-rendering:pixelated" src="data:image/bmp;base64,${encoded}">`;
}

/**
 * HTML for an array, with its leading axes run together as rows; `undefined` where plain text serves better. A large
 * array gives every so many of its elements.
 */
export function formatHtml(reader: ElementReader, aval: Aval): string | undefined {
  if (aval.ndim === 0 || aval.size === 0 || isComplex(aval.dtype)) return undefined;
  const columns = aval.shape.at(-1)!, rows = aval.size / columns;
  const [height, width] = [rows, columns].map((size) => Math.min(size, MAX_PIXELS));
  const offsets = range(height).flatMap((y) =>
    range(width).map((x) => Math.floor(y * rows / height) * columns + Math.floor(x * columns / width))
  );
  const values = elementsAt(reader, aval.dtype, offsets), finite = values.map(Number).filter(Number.isFinite);
  const low = finite.reduce((a, b) => Math.min(a, b), Infinity),
    high = finite.reduce((a, b) => Math.max(a, b), -Infinity);
  const grid = { values, height, width, largest: Math.max(-low, high) };
  const extent = low > high
    ? ""
    : `, ${values.length < aval.size ? "a sample " : ""}from ${show(low)} to ${show(high)}`;
  const picture = rows <= MAX_TABLE_ROWS && columns <= MAX_TABLE_COLUMNS ? table(grid) : heatMap(grid, rows, columns);
  return `<div><code>${escaped(String(aval))}</code>${escaped(extent)}<br>${picture}</div>`;
}
