/**
 * The settings of the whole process.
 * @module
 */
import { isPlainObject } from "../core/cache.ts";
import { type Settings, settings } from "../core/config.ts";
import { describeValue } from "../core/describe.ts";
import { readOptions } from "../core/options.ts";

export type { Settings };

/** A read-only view of the settings in force. */
export const values: Readonly<Settings> = Object.create(
  null,
  Object.fromEntries(
    Object.keys(settings).map((name) => [name, { get: () => settings[name as keyof Settings], enumerable: true }]),
  ),
);

/** Changes some settings, as in `config.update({ debugNans: true })`. If any of `changes` is invalid, none is made. */
export function update(changes: Partial<Settings>): void {
  if (!isPlainObject(changes)) {
    throw new TypeError(
      `config.update: expected an object such as { enableX64: true }, but got ${describeValue(changes)}`,
    );
  }
  const valid = readOptions<Settings>("config.update", [changes], [], Object.keys(settings) as (keyof Settings)[]);
  for (const [name, value] of Object.entries(valid)) {
    if (name !== "threads" && typeof value !== "boolean") {
      throw new TypeError(`config.update: ${name} must be true or false, but is ${describeValue(value)}`);
    }
    if (name === "threads" && value !== null && !(Number.isInteger(value) && value >= 1)) {
      throw new RangeError(
        `config.update: threads must be a whole number of 1 or more, or null for all cores, but is ${
          describeValue(value)
        }`,
      );
    }
  }
  Object.assign(settings, valid);
}
