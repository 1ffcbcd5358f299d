"""The options, dtypes and corners of jax.nn and its initializers."""

import math

from oracle import case, f32, fixed, i32, key, throws, uniform

# Values and derivatives at the corners, and at the ends of the line
CORNERS = fixed([-3, -1, 0, 1, 3, 6])
for names in [
    "relu relu6 leaky_relu elu celu selu",
    "hard_sigmoid hard_silu hard_tanh sparse_plus sparse_sigmoid softplus",
]:
    calls = ", ".join(f"nn.{name}(x)" for name in names.split())
    case(f"lambda x: [{calls}]", CORNERS, modes="jvp")
    case(f"lambda x: [{calls}]", fixed([-math.inf, math.inf, math.nan]), modes="")
case(
    "lambda i: (nn.relu(i), nn.relu6(i), nn.hard_tanh(i), nn.leaky_relu(i), nn.gelu(i), nn.softmax(i))",
    i32(5),
    modes="",
)
case(
    "lambda x: (hessian(nn.softplus)(x), hessian(nn.relu)(x), hessian(nn.gelu)(x), hessian(nn.log1mexp)(x))",
    fixed(0.7),
    modes="",
)
case(
    "lambda x: (nn.relu(x), nn.elu(x), nn.log_softmax(x), nn.standardize(x))", uniform(2, 3, dtype="float16"), modes=""
)

# Normalization
KEEP = fixed([[1, 0, 1], [0, 0, 0]], "bool")
case(
    "lambda x, m: (nn.softmax(x, where=m), nn.log_softmax(x, -1, m), nn.logsumexp(x, 1, where=m))",
    f32(2, 3),
    KEEP,
    modes="jit",
)
case(
    "lambda x, m: (nn.logsumexp(x, where=m), nn.logmeanexp(x, 1, m), nn.standardize(x, where=m))",
    f32(2, 3),
    fixed([1, 0, 1], "bool"),
)
case(
    "lambda x: (nn.softmax(x, None), nn.log_softmax(x, (0, -1)), nn.logsumexp(x, (0, 2), keepdims=True))", f32(2, 2, 3)
)
case("lambda x: (nn.softmax(x), nn.logsumexp(x, -1), nn.logsumexp(x, 0))", f32(2, 0), modes="")
case(
    "lambda x, b: (nn.logsumexp(x, 1, b, return_sign=True), nn.logsumexp(x, 1, b))",
    fixed([[1, 2, math.inf], [2, 1, 0]]),
    fixed([1, -1, 0]),
    modes="jit",
)
case(
    "lambda x: (nn.logsumexp(x, 1), nn.logsumexp(x, b=2.5), nn.logsumexp(1.5))",
    fixed([[math.inf, 1], [math.nan, 1]]),
    modes="",
)
case("lambda z: (nn.logsumexp(z, 0), nn.logsumexp(z, return_sign=True))", uniform(3, 2, dtype="complex64"), modes="")
case(
    'lambda x, m, v: (nn.standardize(x, mean=m, variance=v), nn.standardize(x, 0, m, algorithm="stable"))',
    f32(4, 3),
    f32(3),
    f32(3, lo=0.5, hi=2),
)
case(
    "lambda i: (nn.one_hot(i, num_classes=3, axis=1), nn.one_hot(2, 4), nn.one_hot(i, 0))",
    uniform(2, 2, lo=0, hi=3, dtype="uint8"),
)
throws("lambda x: nn.glu(x)", f32(3), mentions="even")

# Attention
QKV = f32(2, 3, 4, 2), f32(2, 4, 2, 2), f32(2, 4, 2, 2)
case(
    "lambda q, k, v, b: nn.dot_product_attention(q, k, v, b, b > -1, is_causal=True, return_residual=True)",
    *QKV,
    f32(4, 3, 4),
    modes="jit vjp",
)
case(
    "lambda q, k, v, n, m: nn.dot_product_attention(q, k, v, query_seq_lengths=n, key_value_seq_lengths=m)",
    *QKV,
    fixed([2, 3], "int32"),
    fixed([4, 0], "int32"),
    modes="jit vjp",
)
case("lambda q, k, v, s: nn.dot_product_attention(q, k, v, scale=s, local_window_size=1)", *QKV, f32(), modes="jvp")
case("lambda q: nn.dot_product_attention(q, q, q, is_causal=True)", uniform(3, 2, 4, dtype="bfloat16"), modes="")
throws("lambda q, k: nn.dot_product_attention(q, k, k)", f32(1, 2, 3, 2), f32(1, 2, 2, 2), mentions="divides")
throws("lambda q: nn.dot_product_attention(q, q, q, mask=q)", f32(1, 2, 2, 2), mentions="bool")

# Initializers
for initializers in [
    [
        'variance_scaling(2, "fan_geo_avg", "uniform", (0, 1), 2)(k, (2, 3, 2))',
        "he_normal(batch_axis=(0, 1))(k, (2, 1, 3, 2))",
    ],
    [
        "glorot_normal()(k, (2, 3), np.complex64)",
        "glorot_uniform(dtype=np.complex64)(k, (2, 3))",
        "normal(1)(k, (2,), np.complex64)",
    ],
    [
        "lecun_normal(0, 0)(k, (4,))",
        "truncated_normal(2, lower=0, upper=1)(k, (4,))",
        "constant(np.arange(3))(k, (2, 3))",
    ],
    ["he_uniform(dtype=np.bfloat16)(k, (3, 2))", "uniform()(k, (3,), np.float16)"],
    ["orthogonal(column_axis=0)(k, (3, 2, 2))", "delta_orthogonal(2)(k, (4, 2, 2))", "orthogonal()(k, (0, 2))"],
]:
    case(f"lambda k: [{', '.join(f'nn.initializers.{call}' for call in initializers)}]", key(), modes="")
throws("lambda k: nn.initializers.glorot_normal()(k, (3,))", key(), mentions="inAxis")
throws("lambda k: nn.initializers.delta_orthogonal()(k, (3, 4, 2))", key(), mentions="outputs")
