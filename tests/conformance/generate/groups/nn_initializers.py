"""Weight initializers, which must give JAX's values for a key."""

from oracle import case, key

for initializer, shape in [
    ("uniform(scale=0.5)", (3, 4)),
    ("normal(stddev=2.5)", (3, 4)),
    ("truncated_normal(stddev=0.5)", (3, 4)),
    ("glorot_uniform()", (3, 5)),
    ("glorot_normal()", (2, 2, 3, 2)),
    ("he_uniform()", (3, 2, 4)),
    ("he_normal()", (70, 33)),
    ("lecun_uniform(in_axis=1, out_axis=0)", (3, 5)),
    ("lecun_normal(batch_axis=0)", (2, 3, 4)),
    ('variance_scaling(1.5, "fan_out", "normal")', (3, 5)),
    ("orthogonal()", (5, 3)),
    ("orthogonal(scale=1.5)", (3, 6)),
    ("delta_orthogonal()", (3, 3, 2, 4)),
]:
    case(f"lambda k: nn.initializers.{initializer}(k, {shape})", key())
aliases = ", ".join(
    f"nn.initializers.{name}()(k, (2, 3))"
    for name in "xavier_uniform xavier_normal kaiming_uniform kaiming_normal".split()
)
case(f"lambda k: [{aliases}]", key())
case(
    "lambda k: (nn.initializers.zeros(k, (2, 3)), nn.initializers.ones(k, (2,), np.int32), nn.initializers.constant(0.5)(k, (3,)))",
    key(),
)
