"""Convolutions, transposed convolutions and windowed reductions."""

from oracle import case, f32, i32, throws, uniform

NHWC = 'dimension_numbers=("NHWC", "HWIO", "NHWC")'
NWC = 'dimension_numbers=("NWC", "WIO", "NWC")'

for arguments, lhs, rhs in [
    ('(1,), "VALID"', (2, 2, 7), (3, 2, 3)),
    ('(2,), "SAME"', (1, 2, 8), (2, 2, 3)),
    (f"(1,), ((4, 0),), rhs_dilation=(2,), {NWC}", (2, 7, 2), (3, 2, 3)),
    ('(1, 1), "SAME"', (1, 2, 4, 5), (3, 2, 3, 3)),
    (f'(2, 2), "SAME", {NHWC}', (2, 6, 5, 2), (3, 3, 2, 3)),
    (f'(1, 2), "VALID", {NHWC}', (1, 5, 7, 2), (2, 3, 2, 2)),
    ('(1, 1), "SAME_LOWER"', (1, 1, 4, 4), (2, 1, 2, 2)),
    ("(1, 1), ((2, 0), (-1, 1))", (1, 2, 4, 5), (2, 2, 3, 2)),
    ("(1, 1), ((1, 1), (2, 2)), lhs_dilation=(2, 3)", (1, 2, 3, 3), (2, 2, 2, 3)),
    ("(2, 1), ((1, 2), (0, 1)), lhs_dilation=(1, 2), rhs_dilation=(2, 1)", (2, 1, 6, 3), (2, 1, 2, 2)),
    ('(1, 1), "VALID", feature_group_count=2', (2, 4, 4, 3), (6, 2, 2, 2)),
    (f'(1, 1), "SAME", {NHWC}, feature_group_count=3', (1, 4, 4, 3), (3, 3, 1, 3)),
    ('(1,), "VALID", batch_group_count=2', (4, 2, 5), (4, 2, 2)),
    ('(1, 1), "VALID", dimension_numbers=("CHWN", "OHWI", "HNWC")', (2, 4, 3, 2), (3, 2, 2, 2)),
    ('(1, 2, 1), "SAME"', (1, 2, 3, 4, 3), (2, 2, 2, 3, 2)),
    ('(1, 1, 1), "VALID", dimension_numbers=("NDHWC", "DHWIO", "NDHWC")', (1, 3, 4, 4, 2), (2, 2, 3, 2, 2)),
    (f'(1, 1), "SAME", {NHWC}', (3, 17, 19, 5), (3, 3, 5, 18)),
]:
    case(f"lambda x, w: lax.conv_general_dilated(x, w, {arguments})", f32(*lhs), f32(*rhs))
case('lambda x, w: lax.conv(x, w, (2, 1), "SAME")', f32(1, 2, 5, 4), f32(2, 2, 3, 2))
case(
    'lambda x, w: lax.conv(x, w, (1,), "VALID")',
    uniform(1, 2, 6, dtype="float64"),
    uniform(2, 2, 3, dtype="float64"),
    x64=True,
)
case("lambda x, w: lax.conv_with_general_padding(x, w, (1,), ((1, 2),), (2,), (1,))", f32(1, 2, 4), f32(2, 2, 3))
case('lambda x: lax.conv_general_dilated_patches(x, (2, 2), (1, 2), "VALID")', f32(1, 2, 3, 4))
throws('lambda x, w: lax.conv(x, w, (1,), "VALID")', f32(1, 3, 6), f32(2, 5, 2), mentions="3.*5|5.*3")

for arguments, lhs, rhs in [
    ('(2,), "VALID"', (1, 4, 2), (3, 2, 2)),
    ('(2, 2), "SAME"', (1, 3, 3, 2), (3, 3, 2, 2)),
    ('(2, 1), "SAME", transpose_kernel=True', (1, 3, 3, 2), (4, 2, 3, 2)),
    ('(3, 2), "VALID", dimension_numbers=("NCHW", "OIHW", "NCHW")', (1, 2, 2, 3), (3, 2, 2, 2)),
]:
    case(f"lambda x, w: lax.conv_transpose(x, w, {arguments})", f32(*lhs), f32(*rhs))

for arguments, shape in [
    ('-np.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"', (2, 4, 5, 2)),
    ('-np.inf, lax.max, (3, 3), (2, 2), "SAME"', (6, 7)),
    ("np.inf, lax.min, (3,), (1,), ((2, 0),)", (7,)),
    ('0.0, lax.add, (1, 2, 2, 1), (1, 2, 2, 1), "VALID"', (1, 4, 6, 2)),
    ('0.0, lax.add, (3, 2), (1, 2), "SAME"', (4, 5)),
    ("0.0, lax.add, (2, 2), (1, 1), ((1, 0), (0, 1)), base_dilation=(2, 1), window_dilation=(1, 2)", (3, 5)),
    ('-np.inf, lax.max, (1, 3, 3, 1), (1, 2, 2, 1), "SAME"', (2, 21, 22, 5)),
]:
    case(f"lambda x: lax.reduce_window(x, {arguments})", f32(*shape))
case('lambda x: lax.reduce_window(x, 0, lax.add, (3,), (2,), "VALID")', i32(9))
