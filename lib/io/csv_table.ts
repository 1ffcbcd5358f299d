/** Finds the table among a file's rows: where its data starts, what its columns are called, and which to read. */
import { range } from "../../core/shape.ts";
import { isNumeric } from "./csv_numbers.ts";
import type { Row } from "./csv_rows.ts";
import { FormatError } from "./source.ts";

/** The options of `loadCsv` that say where the table is. */
export interface TableOptions {
  /** The columns to read, by name or by position from 0; by default, all. */
  columns?: readonly (string | number)[];
  /** Whether the first full row is a header. By default, rows of text above the data are passed over. */
  header?: boolean;
  /** What a row of only delimiters, between rows of data, stands for. By default such a row is an error. */
  emptyRows?: "skip" | "nan";
}

/** The data of a file. */
export interface Table {
  readonly rows: readonly Row[];
  /** The positions of the cells to read in each row. */
  readonly columns: readonly number[];
  /** The cells of the header, if there is one. */
  readonly names: readonly string[];
}

const isEmpty = ({ cells }: Row): boolean => cells.every((cell) => cell === "");

/** The commonest count of cells in the lower half of `rows`, where there are no titles. */
function usualWidth(rows: readonly Row[]): number {
  const counts = new Map<number, number>();
  for (const { cells } of rows.slice(Math.floor(rows.length / 2))) {
    counts.set(cells.length, (counts.get(cells.length) ?? 0) + 1);
  }
  return [...counts].reduce((a, b) => b[1] > a[1] ? b : a)[0];
}

/** Whether `row` is data. A row of numbers with a flaw counts, so that it is reported and not passed over. */
function isData({ cells }: Row, width: number): boolean {
  const filled = cells.filter((cell) => cell !== "");
  return filled.some(isNumeric) && (cells.length >= width || filled.every(isNumeric));
}

function findColumns(
  name: string,
  wanted: TableOptions["columns"],
  above: readonly Row[],
  rows: readonly Row[],
  width: number,
): Omit<Table, "rows"> {
  const labels = wanted?.filter((column) => typeof column === "string") ?? [];
  const names =
    (above.findLast(({ cells }) => labels.every((label) => cells.includes(label))) ?? above.at(-1))?.cells ?? [];
  // Spreadsheets leave columns beside a table that have neither a name nor a value.
  const isUsed = (at: number): boolean => !!names[at] || rows.some(({ cells }) => !!cells[at]);
  const all = range(Math.max(width, names.length)),
    used = all.slice(all.findIndex(isUsed), all.findLastIndex(isUsed) + 1);
  const columns = wanted?.map((column) => {
    const found = typeof column === "number" ? used.at(column) : used.find((at) => names[at] === column);
    if (found === undefined) {
      const known = names.length > 0
        ? `its columns are ${used.map((at) => names[at]).join(", ")}`
        : `it has ${used.length} and no header`;
      throw new RangeError(`${name} has no column ${JSON.stringify(column)}; ${known}`);
    }
    if (typeof column === "number" || names.lastIndexOf(column) === found) return found;
    throw new RangeError(`${name} has two columns called "${column}"; choose one by its position`);
  });
  const ragged = rows.find(({ cells }) =>
    cells.length <= used.at(-1)! || cells.slice(all.length).some((cell) => cell !== "")
  );
  if (ragged && !isEmpty(ragged)) {
    throw new FormatError(
      `${name}, line ${ragged.line}: the row has ${ragged.cells.length} cells, but the table has ${
        used.at(-1)! + 1
      }; ` +
        `correct the line, or pass { delimiter } or { skipRows }`,
    );
  }
  return { columns: columns ?? used, names };
}

/** The table in `all`, the rows of the file `name`, which `delimiter` split. */
export function findTable(name: string, all: readonly Row[], delimiter: string | null, options: TableOptions): Table {
  const { header, emptyRows } = options, filled = all.filter((row) => !isEmpty(row));
  const width = filled.length > 0 ? usualWidth(filled) : 0;
  const start = header === undefined
    ? filled.findIndex((row) => isData(row, width))
    : header
    ? filled.findIndex(({ cells }) => cells.length >= width && (width === 1 || cells.filter(Boolean).length > 1)) + 1
    : 0;
  if (!filled[start]) throw new FormatError(`${name} has no rows of numbers; check the file, or pass { delimiter }`);
  const above = filled.slice(0, start), body = all.slice(all.indexOf(filled[start]), all.indexOf(filled.at(-1)!) + 1);

  const gap = body.find(isEmpty);
  if (gap && !emptyRows) {
    throw new FormatError(
      `${name}, line ${gap.line}: a row of only delimiters may be a gap or missing values; pass { emptyRows: "skip" } or "nan"`,
    );
  }
  const rows = emptyRows === "skip" ? filled.slice(start) : body;
  const isWhole = ({ cells }: Row): boolean => cells.length <= 2 && /^[-+]?\d+(,\d+)?$/.test(cells.join());
  if (delimiter === "," && width === 2 && above.at(-1)?.cells.length === 1 && rows.every(isWhole)) {
    throw new FormatError(
      `${name}, line ${rows[0].line}: "${rows[0].cells}" may be two columns or one with a decimal comma; ` +
        `pass { delimiter: "," } or { decimal: "," }`,
    );
  }
  // A title is no header: it does not reach across the table.
  const headers = above.filter(({ cells }) =>
    width === 1 || cells.filter(Boolean).length > 1 && cells.length <= width + 1
  );
  return { rows, ...findColumns(name, options.columns, headers, rows, width) };
}
