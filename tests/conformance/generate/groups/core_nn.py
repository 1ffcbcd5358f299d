"""The activations and normalisations that every network uses, on ordinary and extreme inputs."""

import math

from oracle import case, f32, fixed, i32, uniform

EXTREME = fixed([-1e4, -200, -50, -10, 0.001, 10, 50, 200, 1e4])

for name in "relu sigmoid softplus silu gelu selu".split():
    case(f"lambda x: nn.{name}(x)", f32(3, 4, lo=-4, hi=4))

# Neither values nor derivatives may overflow. The absolute tolerance keeps large elements from hiding small ones.
for name in "sigmoid softplus silu gelu selu".split():
    case(f"lambda x: nn.{name}(x)", EXTREME, atol=2e-5)
case("lambda x: nn.relu(x)", fixed([-1, 0, 1]))
case("lambda x: (nn.sigmoid(x), nn.softplus(x))", fixed([-60, -30, -17, -8]), atol=0, modes="jit vmap")
case("lambda x: nn.gelu(x, approximate=False)", f32(8, lo=-4, hi=4))

case("lambda x: nn.softmax(x)", f32(3, 5))
case("lambda x: nn.softmax(x, axis=0)", uniform(4, 3, dtype="float64"), x64=True)
case(
    "lambda x: (nn.softmax(x), nn.log_softmax(x))",
    fixed([[1000, 1001, 999], [-1000, -1001, -999], [0, -200, 200]]),
    atol=1e-4,
)
case("lambda x, m: nn.softmax(np.where(m, x, -np.inf))", f32(2, 3), fixed([[1, 0, 1], [0, 0, 1]], "bool"))
case("lambda x: nn.log_softmax(x)", f32(7, 301, lo=-8, hi=8))
case("lambda x: (nn.logsumexp(x), nn.logsumexp(x, axis=1, keepdims=True))", f32(3, 4, lo=-5, hi=5))
case(
    "lambda x: nn.logsumexp(x, axis=1)",
    fixed([[1000, 1000], [-1000, -1001], [-math.inf, 2], [-math.inf, -math.inf]]),
    modes="jit vmap",
    atol=1e-4,
)

case("lambda i: nn.one_hot(i, 4)", fixed([[0, 3, 1], [-1, 4, 2]], "int32"))
case("lambda x, y: -np.mean(np.sum(nn.log_softmax(x) * nn.one_hot(y, 5), axis=-1))", f32(6, 5), i32(6, lo=0, hi=5))
