"""The options of convolutions, sliding windows and Fourier transforms, and each way that they are computed."""

from oracle import case, f32, fixed, i32, mask, throws, uniform

NHWC = 'dimension_numbers=("NHWC", "HWIO", "NHWC")'

for arguments, lhs, rhs in [
    ('(1, 1), "SAME"', (2, 4, 17, 16), (8, 4, 3, 2)),
    (f'(2, 3), "SAME", {NHWC}, feature_group_count=2', (2, 9, 10, 8), (4, 4, 4, 12)),
    ('(2, 1), "SAME", feature_group_count=3', (2, 3, 7, 6), (6, 1, 3, 3)),
    ("(1,), ((-3, 7),), lhs_dilation=(3,), batch_group_count=2", (4, 2, 5), (6, 2, 4)),
    ('(), "VALID"', (3, 2), (4, 2)),
    ('(1,), "VALID"', (1, 2, 2), (2, 2, 4)),
]:
    case(f"lambda x, w: lax.conv_general_dilated(x, w, {arguments})", f32(*lhs), f32(*rhs), modes="jit vmap vjp")
case(
    'lambda x, w: (vmap(lambda a: lax.conv(a, w[0], (2,), "SAME"))(x), vmap(lambda b: lax.conv(x[0], b, (1,), "VALID"))(w))',
    f32(2, 2, 3, 5),
    f32(3, 2, 3, 2),
    modes="jit vjp",
)
case(
    'lambda x, w, z: (lax.conv(x, w, (1,), "SAME", preferred_element_type=np.int32), lax.conv(z, z, (1,), "SAME"))',
    uniform(1, 2, 5, lo=-128, hi=128, dtype="int8"),
    uniform(2, 2, 3, lo=-128, hi=128, dtype="int8"),
    uniform(2, 2, 3, dtype="complex64"),
    modes="jit",
)
case(
    "lambda x, w: (lax.conv_transpose(x, w, (3,), ((1, 0),), use_consistent_padding=True), "
    'lax.conv_transpose(x, w, (2,), ((1, 2),)), lax.conv_transpose(x, w, (5,), "SAME", (2,)))',
    f32(1, 4, 2),
    f32(2, 2, 3),
    modes="jit",
)
case(f'lambda x: lax.conv_general_dilated_patches(x, (2, 3), (2, 1), "SAME", None, (1, 2), {NHWC})', f32(1, 4, 4, 2))
case(
    'lambda x, w: lax.conv_general_dilated_local(x, w, (1, 2), "VALID", (2, 3), dimension_numbers=("NHWC", "WHIO", "CNHW"))',
    f32(2, 5, 4, 2),
    f32(3, 2, 12, 2),
    modes="jit vjp",
)
throws('lambda x, w: lax.conv_general_dilated(x, w, (1,), "SAME", (2,))', f32(1, 1, 4), f32(1, 1, 2), mentions="SAME")

# The first of equal maxima gets the derivative.
case('lambda x: lax.reduce_window(x, -np.inf, lax.max, (2, 2), (1, 1), "SAME")', fixed([[1, 1, 0], [1, 0, 0]]))
case(
    'lambda x: hessian(lambda y: np.sum(lax.reduce_window(y, np.inf, lax.min, (2,), (2,), "VALID") ** 3))(x)',
    f32(5),
    modes="jit",
)
case('lambda x: lax.reduce_window(x, 0.0, lax.add, (2, 17), (2, 3), "SAME")', f32(5, 20))
case('lambda x: lax.reduce_window(x, -np.inf, lax.max, (1, 17), (2, 3), "VALID")', f32(3, 21), modes="jit vjp")
case(
    'lambda x, b, i: (lax.reduce_window(x, 10.0, lax.add, (2,), (1,), "SAME", (2,), (3,)), '
    'lax.reduce_window(x, 1.0, lambda u, v: u * v, (3,), (2,), "SAME"), lax.reduce_window(x, 0.0, lax.add, (9,)), '
    "lax.reduce_window(b, False, lax.bitwise_or, (2,)), lax.reduce_window(i, -5, lax.max, (2,), (1,), ((2, 0),)))",
    f32(6),
    mask(6),
    i32(6),
    modes="jit",
)

for call, shape in [
    ("fft(x)", (7 * 11,)),
    ("ifft(x, axis=1)", (2, 46, 3)),
    ('irfft(x, n=7, norm="ortho")', (2, 6)),
    ('hfft(x, norm="forward")', (4,)),
    ("irfftn(x, axes=(1, 0))", (3, 2)),
    ("irfft(x, axis=1)", (2, 20, 3)),
]:
    case(f"lambda a, b: np.fft.{call.replace('x', 'lax.complex(a, b)', 1)}", f32(*shape), f32(*shape), modes="jit vjp")
case(
    "lambda x: (np.fft.rfft(x), np.fft.ifft(x, n=53))", uniform(360, dtype="float64"), x64=True, modes="jit", rtol=1e-12
)
case("lambda x: np.fft.fft(x)", f32(100003), modes="", cpu_only=True)  # The chirp's squares overflow int32.
case(
    "lambda i: (np.fft.fft(i, n=1), np.fft.irfft(i[:1]), np.fft.fftn(i, axes=()), np.fft.rfft(i))", i32(3), modes="jit"
)
case(
    'lambda x: (lax.fft(lax.fft(x, "rfft", (2, 3)), "irfft", (2, 3)), lax.fft(x, "IFFT", (3,)))',
    f32(2, 3),
    modes="jit vjp",
)
throws("lambda x: np.fft.fft2(x)", f32(4))
throws("lambda x: np.fft.fft(x, norm='both')", f32(4), mentions="both")
