/** Supports `using` without requiring it of the runtime or of the user's TypeScript settings. */

/** The key that `using` calls. Where the runtime has none, bundlers that translate `using` look for this one. */
export const DISPOSE: symbol = (Symbol as { dispose?: symbol }).dispose ?? Symbol.for("Symbol.dispose");

/**
 * The method that `using` calls, if the TypeScript library in use declares its key, and otherwise nothing.
 * @internal
 */
export type UsingTarget = SymbolConstructor extends { readonly dispose: infer Key extends symbol }
  ? { [Name in Key]: () => void }
  : object;
