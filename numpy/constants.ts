/** The names of the dtypes and of their categories, and mathematical constants. */

/** Booleans, one byte each. */
export const bool = "bool";
/** Signed 8-bit integers. */
export const int8 = "int8";
/** Unsigned 8-bit integers. */
export const uint8 = "uint8";
/** Signed 16-bit integers. */
export const int16 = "int16";
/** Unsigned 16-bit integers. */
export const uint16 = "uint16";
/** Signed 32-bit integers. */
export const int32 = "int32";
/** Unsigned 32-bit integers. */
export const uint32 = "uint32";
/** Signed 64-bit integers, on the CPU only. */
export const int64 = "int64";
/** Unsigned 64-bit integers, on the CPU only. */
export const uint64 = "uint64";
/** IEEE half-precision floats. */
export const float16 = "float16";
/** Floats with float32's range and 8 bits of precision. */
export const bfloat16 = "bfloat16";
/** Single-precision floats, the default. */
export const float32 = "float32";
/** Double-precision floats, on the CPU only. */
export const float64 = "float64";
/** Pairs of float32. */
export const complex64 = "complex64";
/** Pairs of float64, on the CPU only. */
export const complex128 = "complex128";
/** Another name for `float32`. */
export const single = "float32";
/** Another name for `float64`. */
export const double = "float64";
/** Another name for `complex64`. */
export const csingle = "complex64";
/** Another name for `complex128`. */
export const cdouble = "complex128";
/** Another name for `int32`, the default integer. */
export const int = "int32";
/** Another name for `uint32`. */
export const uint = "uint32";
/** The category of every dtype, for `issubdtype`. */
export const generic = "generic";
/** The category of every dtype but bool, for `issubdtype`. */
export const number = "number";
/** The category of the integers, for `issubdtype`. */
export const integer = "integer";
/** The category of the signed integers, for `issubdtype`. */
export const signedinteger = "signedinteger";
/** The category of the unsigned integers, for `issubdtype`. */
export const unsignedinteger = "unsignedinteger";
/** The category of the real and complex floats, for `issubdtype`. */
export const inexact = "inexact";
/** The category of the real floats, for `issubdtype`. */
export const floating = "floating";
/** The category of the complex floats, for `issubdtype`. */
export const complexfloating = "complexfloating";

/** The ratio of a circle's circumference to its diameter. */
export const pi: number = Math.PI;
/** The base of natural logarithms. */
export const e: number = Math.E;
/** The Euler-Mascheroni constant. */
export const eulerGamma: number = 0.5772156649015329;
/** Positive infinity. */
export const inf: number = Infinity;
/** Not a number. */
export const nan: number = NaN;
/** The index entry that adds an axis of size 1. */
export const newaxis: null = null;
