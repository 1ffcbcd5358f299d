/** Turns the bytes of a text table into rows of cells, finding their encoding and delimiter. */
import { isNumeric } from "./csv_numbers.ts";
import { FormatError } from "./source.ts";

/** A row's trimmed cells, and the line that it starts on, counted from 1. */
export interface Row {
  readonly cells: readonly string[];
  readonly line: number;
}

/** The part of Papa Parse that is used. */
interface Parser {
  parse(text: string, options: { delimiter: string; newline: string; preview?: number }): {
    data: string[][];
    errors: { row?: number }[];
  };
}

async function loadParser(): Promise<Parser> {
  // Deno fetches an import that is written out before any program starts, even one that reads no CSV.
  const specifier = "Deno" in globalThis ? "npm:papaparse@5.7.2" : "papaparse";
  try {
    return (await import(specifier)).default;
  } catch (cause) {
    throw new Error(
      `io.loadCsv: cannot load its parser, ${specifier}; on Node install it, in Deno run once online, and in a ` +
        `browser bundle it or add it to the import map`,
      { cause },
    );
  }
}

/** In order of preference: a comma comes late, because it may be a decimal mark beside any of the others. */
const DELIMITERS = ["\t", ";", "|", ",", " "];
const SAMPLE_ROWS = 200;

/** The text in `bytes`: UTF-8 or UTF-16, or else the Windows encoding that old spreadsheets use. */
export function decodeText(name: string, bytes: Uint8Array): string {
  const [first, second] = bytes;
  const isLittle = first === 0xff && second === 0xfe || first > 0 && second === 0;
  const isBig = first === 0xfe && second === 0xff || first === 0 && second > 0;
  let text: string;
  try {
    text = new TextDecoder(isLittle ? "utf-16le" : isBig ? "utf-16be" : "utf-8", { fatal: true }).decode(bytes);
  } catch {
    text = new TextDecoder("windows-1252").decode(bytes);
  }
  if (text.includes("\0")) {
    throw new FormatError(`${name} is not text; export a spreadsheet as CSV, and open arrays with io.load`);
  }
  // DOS programs end a file with Ctrl-Z.
  return (text.endsWith("\x1a") ? text.slice(0, -1) : text).replace(/\r\n?/g, "\n");
}

function split(
  parser: Parser,
  text: string,
  delimiter: string,
  preview?: number,
): [Row[], badLine: number | undefined] {
  // Runs of spaces are one delimiter, and Papa Parse only sees a quote that starts its cell.
  const tidy = delimiter === " "
    ? text.replace(/[ \t]+/g, " ").replace(/^ | $/gm, "")
    : text.split(`${delimiter} "`).join(`${delimiter}"`);
  const { data, errors } = parser.parse(tidy, { delimiter, newline: "\n", preview });
  let next = 1;
  const rows = data.map((cells) => {
    const line = next++;
    for (const cell of cells) if (cell.includes("\n")) next += cell.split("\n").length - 1;
    return { cells: cells.map((cell) => cell.trim()), line };
  });
  return [rows, errors.length > 0 ? rows[errors[0].row ?? 0]?.line ?? next : undefined];
}

/** Whether `delimiter` splits most of the rows that hold digits, into cells of which some are numbers. */
function splits(parser: Parser, text: string, delimiter: string): boolean {
  const rows = split(parser, text.slice(0, 2 ** 22), delimiter, SAMPLE_ROWS)[0].filter(({ cells }) =>
    cells.some((cell) => /\d/.test(cell))
  );
  if (delimiter === " " && rows.every(({ cells }) => isNumeric(cells.join(" ")))) return false;
  // Titles are above the table, so its lower half speaks for it.
  const lower = rows.slice(Math.floor(rows.length / 2));
  return 2 * lower.filter(({ cells }) => cells.length > 1 && cells.some(isNumeric)).length > lower.length;
}

/** The rows of `text` that are not blank lines, after the first `skipRows` lines, and the delimiter that was used. */
export async function parseRows(
  name: string,
  text: string,
  skipRows: number,
  chosen?: string,
): Promise<[Row[], string]> {
  const parser = await loadParser();
  // Excel may name the delimiter on a first line of its own.
  const declared = /^"?sep=(.)"?\n/.exec(text)?.[1], skipped = Math.max(skipRows, declared ? 1 : 0);
  // Skipped lines are blanked, not cut, so that line numbers hold. A lone "" is pandas' missing value in one column.
  const kept = skipped > 0 ? text.split("\n").fill("", 0, skipped).join("\n") : text;
  // NumPy writes its header as a comment.
  const body = kept.replace(/^""$/gm, "NaN").replace(/^(\n*)# (?=[^\d\n])/, "$1");
  const delimiter = chosen ?? declared ?? DELIMITERS.find((candidate) => splits(parser, body.trimStart(), candidate)) ??
    ",";
  const [rows, badLine] = split(parser, body, delimiter);
  if (badLine !== undefined) {
    throw new FormatError(`${name}, line ${badLine}: a quote is misplaced or never closed; correct it`);
  }
  return [rows.filter(({ cells }) => cells.length > 1 || cells[0] !== ""), delimiter];
}
