/** Reads the numbers in a table's cells, as people and spreadsheets in any country write them. */

/** The mark between a number's whole part and its fraction. */
export type DecimalMark = "." | ",";

const WORDS = new Map([
  ...["", "nan", "-nan", "na", "n/a", "#n/a", "null"].map((word) => [word, NaN] as const),
  ...["inf", "+inf", "infinity", "+infinity"].map((word) => [word, Infinity] as const),
  ["-inf", -Infinity],
  ["-infinity", -Infinity],
  ["true", 1],
  ["false", 0],
]);

/** Digits, which may be grouped in threes by the other mark, a space or an apostrophe, then a fraction and exponent. */
const PATTERNS: Readonly<Record<DecimalMark, RegExp>> = {
  ".": /^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[,\s'’]\d{3})+)(?:\.\d*)?|\.\d+)(?:e[-+]?\d+)?$/i,
  ",": /^[-+]?(?:(?:\d+|[1-9]\d{0,2}(?:[.\s'’]\d{3})+)(?:,\d*)?|,\d+)(?:e[-+]?\d+)?$/i,
};

/** The value of the trimmed `cell`, which is NaN if it is empty; `undefined` if it is not a number. */
export function parseCell(cell: string, mark: DecimalMark): number | undefined {
  const text = cell.startsWith("−") ? `-${cell.slice(1)}` : cell;
  if (!PATTERNS[mark].test(text)) return WORDS.get(text.toLowerCase());
  const plain = mark === "." ? Number(text) : NaN;
  if (!Number.isNaN(plain)) return plain;
  return Number(mark === "." ? text.replace(/[,\s'’]/g, "") : text.replace(/[.\s'’]/g, "").replace(",", "."));
}

/** Whether the trimmed `cell` is a number, or a word for a missing one, with either mark. */
export function isNumeric(cell: string): boolean {
  return cell !== "" && (parseCell(cell, ".") ?? parseCell(cell, ",")) !== undefined;
}

/** What `cell` shows of the decimal mark: the one mark that it can have, `"either"` if that changes it, or nothing. */
export function markEvidence(cell: string): DecimalMark | "either" | undefined {
  if (!cell.includes(".") && !cell.includes(",")) return undefined;
  const [withPoint, withComma] = [parseCell(cell, ".") !== undefined, parseCell(cell, ",") !== undefined];
  return withPoint && withComma ? "either" : withPoint ? "." : withComma ? "," : undefined;
}
