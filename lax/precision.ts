/** The options that products and convolutions share. */
import { checkDType, type DType } from "../core/dtype.ts";
import { checkChoice } from "../core/options.ts";

const NAMES = ["default", "high", "highest", "fastest", "bfloat16", "bfloat16_3x", "tensorfloat32", "float32"] as const;

/** The least precision that a product may use, for both operands or for each. */
export type PrecisionLike = Precision | readonly [Precision, Precision] | null;

/** The least precision that a product may use. */
export type Precision =
  | "default"
  | "high"
  | "highest"
  | "fastest"
  | "bfloat16"
  | "bfloat16_3x"
  | "tensorfloat32"
  | "float32";

/** JAX's names for precisions. Every product is computed in full precision, which satisfies them all. */
export const Precision: { readonly DEFAULT: "default"; readonly HIGH: "high"; readonly HIGHEST: "highest" } = Object
  .freeze({ DEFAULT: "default", HIGH: "high", HIGHEST: "highest" });

/** How a product is computed. */
export interface ProductOptions {
  /** The least precision to use. Full precision is always used. */
  precision?: PrecisionLike;
  /** The dtype to accumulate in and to return. */
  preferredElementType?: DType | null;
}

/** Checks `options` for the function `caller`, and returns the dtype that they ask for, if any. */
export function checkProductOptions(caller: string, { precision, preferredElementType }: ProductOptions): DType | null {
  for (const name of [precision ?? []].flat()) checkChoice(caller, "precision", name, NAMES);
  return preferredElementType ? checkDType(caller, preferredElementType) : null;
}
