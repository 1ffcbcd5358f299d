/** The rules of the primitives that move elements, or reinterpret them. */
import { Aval } from "../../../core/aval.ts";
import { isInteger } from "../../../core/dtype.ts";
import { deviceCountOf } from "../../../core/partition.ts";
import { convertElementType } from "../../../primitives/convert.ts";
import { asViewOf } from "./extremes.ts";
import { shardingOf } from "./meshes.ts";
import { integers, op, type SomeRules, stretched, typeOf, writer } from "./writer.ts";

/** The rules of the primitives that move elements. */
export const SHAPE_RULES = {
  stopGradient: (args) => args,
  checkpointName: (args) => args,
  markKey: (args) => args,
  shardingConstraint([x], constraint) {
    const { deviceCount } = writer();
    if (deviceCount === 1 || deviceCountOf(constraint.grid) !== deviceCount) return [x];
    const rest = `${shardingOf(constraint)} : ${typeOf(x.aval)}`;
    return writer().write([x], [x.aval], ([name]) => `sdy.sharding_constraint ${name} ${rest}`);
  },
  bitcastConvertType: (args, _, [result]) => [op("bitcast_convert", args, result)],
  iota(_, { dtype, shape, axis }) {
    const counts = new Aval(shape, isInteger(dtype) ? dtype : "int32");
    return [convertElementType(op("iota", [], counts, `iota_dimension = ${axis} : i64`), dtype)];
  },
  reshape: ([x], _, [result]) => [asViewOf(op("reshape", [x], result), x)],
  broadcastInDim: ([x], { dims }, [result]) => [
    asViewOf(op("broadcast_in_dim", [x], result, `broadcast_dimensions = ${integers(dims)}`), x, dims),
  ],
  transpose: (args, permutation, [result]) => [op("transpose", args, result, `permutation = ${integers(permutation)}`)],
  rev: (args, axes, [result]) => [op("reverse", args, result, `dimensions = ${integers(axes)}`)],
  slice(args, { starts, limits, strides }, [result]) {
    const bounds = `start_indices = ${integers(starts)}, limit_indices = ${integers(limits)}`;
    return [op("slice", args, result, `${bounds}, strides = ${integers(strides)}`)];
  },
  pad([x, value], config, [result]) {
    if (x.size === 0) return [stretched(value, result.shape)];
    const [low, high, interior] = [0, 1, 2].map((side) => integers(config.map((amounts) => amounts[side])));
    const attributes = `edge_padding_low = ${low}, edge_padding_high = ${high}, interior_padding = ${interior}`;
    return [op("pad", [x, value], result, attributes)];
  },
  concatenate: (args, axis, [result]) => [op("concatenate", args, result, `dimension = ${axis} : i64`)],
} satisfies SomeRules;
