/**
 * Files of arrays, tables of text, checkpoints and batches. Only paths and URLs need a permission.
 * @module
 */
export { type Batches, batches, type BatchOptions } from "./batches.ts";
export { type CheckpointOptions, encodeCheckpoint, loadCheckpoint, saveCheckpoint } from "./checkpoint.ts";
export { type CsvOptions, loadCsv } from "./csv.ts";
export type { TableOptions } from "./csv_table.ts";
export { load, loadMetadata, type NamedArrays } from "./load.ts";
export { encode, type Format, save, type SaveOptions } from "./save.ts";
export { FormatError, type Location } from "./source.ts";
export type { LoadOptions } from "./stored_array.ts";
