"""The array methods that stand in for Python's operators, and JavaScript numbers."""

from oracle import case, f32, fixed, i32, mask

for method, operator in dict(
    add="+", sub="-", mul="*", div="/", pow="**", mod="%", gt=">", ge=">=", lt="<", le="<=", eq="==", ne="!="
).items():
    case(
        f"lambda x, y: (x {operator} y, x {operator} 1.5)",
        f32(2, 3, lo=0.5, hi=3),
        fixed([1.5, 0.7, 2.25]),
        js=f"(x, y) => [x.{method}(y), x.{method}(1.5)]",
    )
case("lambda x, y: -(x @ y)", f32(2, 3), f32(3, 4), js="(x, y) => x.matmul(y).neg()")
case("lambda a, b: (a & b, a | b, ~a)", mask(6), mask(6), js="(a, b) => [a.and(b), a.or(b), a.not()]")
case("lambda x: (1 - x, 2 / x)", f32(4, lo=0.5), js="(x) => [np.subtract(1, x), np.divide(2, x)]")
case("lambda i: (i + 1, i * 0.5, i / 2)", i32(4))
case("lambda m: (np.where(m, 1.0, 0.0), np.array([1.0, 2.0]), np.power(2.0, -1.0))", mask(4))
case("lambda i: (jit(lambda a, n: a * n)(i, 3), jit(lambda a, n: a * n)(i, 0.5), jit(lambda a, n: a[n])(i, 2))", i32(4))
case("lambda x: grad(lambda t: t * t * x)(3.0)", f32())
