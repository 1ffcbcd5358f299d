/** Watches compilations, and changes settings for the length of a test. */
import { defaultBackend } from "../../core/backend.ts";
import { config } from "../../mod.ts";

/** The programs that the default device prepares while `f` runs. */
function preparedPrograms(f) {
  const backend = defaultBackend(), { prepare } = backend, programs = [];
  backend.prepare = (program) => {
    programs.push(program);
    return prepare.call(backend, program);
  };
  try {
    f();
  } finally {
    backend.prepare = prepare;
  }
  return programs;
}

/** How many programs are compiled while `f` runs. */
export function countCompiles(f) {
  return preparedPrograms(f).length;
}

/** The bytes that the largest program compiled while `f` runs holds at its peak: inputs, outputs and scratch. */
export function plannedBytes(f) {
  return Math.max(...preparedPrograms(f).map(({ slots }) => slots.reduce((total, bytes) => total + bytes, 0)));
}

/** Calls `f` with `changes` made to the settings. */
export function withSettings(changes, f) {
  const before = { ...config.values };
  config.update(changes);
  try {
    return f();
  } finally {
    config.update(before);
  }
}
