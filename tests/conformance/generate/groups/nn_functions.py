"""The activations, normalisations and attention of jax.nn beyond the basic ones."""

from oracle import case, f32, fixed, i32, uniform

for name in """celu elu hard_sigmoid hard_silu hard_tanh leaky_relu log_sigmoid mish relu6 soft_sign sparse_plus
               sparse_sigmoid squareplus""".split():
    case(f"lambda x: nn.{name}(x)", fixed([-7.5, -3.4, -2.1, -1.2, -0.6, -0.1, 0.2, 0.7, 1.3, 2.6, 4.2, 6.8]))
case("lambda x: (nn.swish(x), nn.hard_swish(x), nn.tanh(x), nn.identity(x))", f32(6, lo=-4, hi=4))
case(
    "lambda x, a: (nn.elu(x, alpha=a), nn.celu(x, alpha=a), nn.leaky_relu(x, negative_slope=a), nn.squareplus(x, b=a))",
    f32(8),
    f32(lo=0.2, hi=2),
)
case(
    "lambda x: (nn.elu(x), nn.celu(x), nn.log_sigmoid(x), nn.mish(x))",
    fixed([-1000, -100, -20, 20, 100, 1000]),
    atol=2e-5,
)
case("lambda x: nn.log1mexp(x)", fixed([1e-4, 0.1, 0.69, 0.7, 3, 20]), atol=0)
case("lambda x: (nn.glu(x), nn.glu(x, axis=0))", f32(2, 6))
for dtype in ["float16", "bfloat16"]:
    case("lambda x: (nn.gelu(x), nn.silu(x), nn.softmax(x))", uniform(2, 4, dtype=dtype), modes="jit vmap")

KEEP = fixed([[1, 0, 1, 1], [0, 1, 1, 0]], "bool")
case("lambda x: nn.softmax(x, axis=(0, 2))", f32(2, 3, 2))
case("lambda x, m: (nn.softmax(x, where=m), np.where(m, nn.log_softmax(x, where=m), 0.0))", f32(2, 4), KEEP)
case("lambda x, b: nn.logsumexp(x, axis=1, b=b)", f32(2, 4), f32(2, 4, lo=0.1, hi=2))
case("lambda x: (nn.logmeanexp(x), nn.logmeanexp(x, axis=0, keepdims=True))", f32(3, 4))
case("lambda x: nn.standardize(x)", f32(3, 6))
case("lambda x: nn.standardize(x, axis=(0, 1), epsilon=0.1)", f32(2, 3, 2))
case(
    "lambda i: (nn.one_hot(i, 3, axis=0), nn.one_hot(i, 3, dtype=np.int32), nn.one_hot(i, 3, dtype=np.bool))",
    i32(4, lo=0, hi=3),
)

# Shapes are (batch, positions, heads, features).
for options, q, kv in [
    ("", (2, 3, 2, 4), (2, 5, 2, 4)),
    (", is_causal=True", (1, 5, 2, 3), (1, 5, 2, 3)),
    (", scale=0.3", (3, 2, 4), (4, 2, 4)),
    ("", (1, 3, 4, 2), (1, 4, 2, 2)),
    (", is_causal=True", (1, 4, 3, 2), (1, 4, 1, 2)),
    (", local_window_size=(1, 2)", (1, 6, 1, 3), (1, 6, 1, 3)),
    (", is_causal=True", (2, 67, 3, 16), (2, 67, 3, 16)),
]:
    case(f"lambda q, k, v: nn.dot_product_attention(q, k, v{options})", f32(*q), f32(*kv), f32(*kv))
QKV = f32(2, 3, 2, 2), f32(2, 4, 2, 2), f32(2, 4, 2, 2)
case("lambda q, k, v, b: nn.dot_product_attention(q, k, v, bias=b)", *QKV, f32(1, 2, 3, 4))
case("lambda q, k, v, m: nn.dot_product_attention(q, k, v, mask=m[:, None, None, :])", *QKV, KEEP)
case("lambda q, k, v, n: nn.dot_product_attention(q, k, v, key_value_seq_lengths=n)", *QKV, i32(2, lo=1, hi=4))
