/** Backends that throw at the first address outside its buffer, which a real device would not notice. */
import { registerBackend } from "../../mod.ts";
import { createInterpreter } from "../support/interpreter.ts";

/** The compiler picks its algorithms by the kind of device, so there is one backend for each kind. */
export const CHECKED = ["cpu", "gpu"].map((kind) => {
  const name = `checked-${kind}`;
  registerBackend(name, () => createInterpreter(name, { kind }));
  return name;
});
