/** Shows an array in a Jupyter notebook: a small one as a shaded table, and a large one as a heat map. */
import type { Aval } from "./aval.ts";
import { isComplex } from "./dtype.ts";
import type { TypedArray } from "./host_data.ts";
import { range } from "./shape.ts";

const MAX_TABLE_ROWS = 20, MAX_TABLE_COLUMNS = 12, MAX_PIXELS = 400;
const BELOW = [0, 114, 178], ABOVE = [213, 94, 0], NOT_FINITE = [128, 128, 128];

/** White at zero, deepening to blue below it and to red above. */
function colour(value: number, largest: number, depth: number): number[] {
  if (!Number.isFinite(value)) return NOT_FINITE;
  const share = largest > 0 ? depth * Math.abs(value) / largest : 0;
  return (value < 0 ? BELOW : ABOVE).map((channel) => Math.round(255 + (channel - 255) * share));
}

const show = (value: number | bigint): string =>
  typeof value === "bigint" || Number.isInteger(value) ? String(value) : String(Number(value.toPrecision(4)));

function table(data: TypedArray, rows: number, columns: number, largest: number, isBool: boolean): string {
  const cell = (value: number | bigint): string =>
    `<td style="color:black;text-align:right;background:rgb(${colour(Number(value), largest, 0.6)})">` +
    `${isBool ? value !== 0 : show(value)}</td>`;
  const body = range(rows).map((i) =>
    `<tr><th>${i}</th>${range(columns).map((j) => cell(data[i * columns + j])).join("")}</tr>`
  );
  return `<table><tr><th></th>${range(columns).map((j) => `<th>${j}</th>`).join("")}</tr>${body.join("")}</table>`;
}

/** An image in the BMP format, which needs no compression. A large array gives every so many of its elements. */
function heatMap(data: TypedArray, rows: number, columns: number, largest: number): string {
  const [height, width] = [rows, columns].map((size) => Math.min(size, MAX_PIXELS));
  const HEADER = 26, stride = 4 * Math.ceil(3 * width / 4), file = new Uint8Array(HEADER + height * stride);
  file.set([0x42, 0x4d]);
  const fields = new DataView(file.buffer);
  [file.length, 0, HEADER, 12, width | height << 16, 1 | 24 << 16].forEach((field, i) =>
    fields.setUint32(2 + 4 * i, field, true)
  );
  for (const y of range(height)) {
    for (const x of range(width)) {
      const value = data[Math.floor(y * rows / height) * columns + Math.floor(x * columns / width)];
      // Rows run from the bottom, and each pixel from blue to red.
      file.set(colour(Number(value), largest, 1).toReversed(), HEADER + (height - 1 - y) * stride + 3 * x);
    }
  }
  const [shownHeight, shownWidth] = [rows, columns].map((size) =>
    Math.max(20, Math.round(MAX_PIXELS * size / Math.max(rows, columns)))
  );
  const encoded = btoa(Array.from(file, (byte) => String.fromCharCode(byte)).join(""));
  return `<img width="${shownWidth}" height="${shownHeight}" style="image-rendering:pixelated" src="data:image/bmp;base64,${encoded}">`;
}

/** HTML for an array, with its leading axes run together as rows; `undefined` where plain text serves better. */
export function formatHtml(data: TypedArray, aval: Aval): string | undefined {
  if (aval.ndim === 0 || aval.size === 0 || isComplex(aval.dtype)) return undefined;
  const columns = aval.shape.at(-1)!, rows = aval.size / columns;
  let low = Infinity, high = -Infinity;
  for (let i = 0; i < data.length; i++) {
    const value = Number(data[i]);
    if (Number.isFinite(value)) [low, high] = [Math.min(low, value), Math.max(high, value)];
  }
  const largest = Math.max(-low, high), extent = low <= high ? `, from ${show(low)} to ${show(high)}` : "";
  const isSmall = rows <= MAX_TABLE_ROWS && columns <= MAX_TABLE_COLUMNS;
  const picture = isSmall
    ? table(data, rows, columns, largest, aval.dtype === "bool")
    : heatMap(data, rows, columns, largest);
  return `<div><code>${aval}</code>${extent}<br>${picture}</div>`;
}
