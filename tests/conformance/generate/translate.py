"""Translates a small JAX program from Python to the same program written against jaxts."""

import ast
import json

FUNCTIONS = {
    ast.Add: "add",
    ast.Sub: "subtract",
    ast.Mult: "multiply",
    ast.Div: "divide",
    ast.Pow: "power",
    ast.MatMult: "matmul",
    ast.Mod: "mod",
    ast.FloorDiv: "floorDivide",
    ast.BitAnd: "bitwiseAnd",
    ast.BitOr: "bitwiseOr",
    ast.BitXor: "bitwiseXor",
    ast.LShift: "leftShift",
    ast.RShift: "rightShift",
    ast.Gt: "greater",
    ast.GtE: "greaterEqual",
    ast.Lt: "less",
    ast.LtE: "lessEqual",
    ast.Eq: "equal",
    ast.NotEq: "notEqual",
    ast.USub: "negative",
    ast.Invert: "invert",
}


def camel(name: str) -> str:
    head, *rest = name.split("_")
    return head + "".join(word[:1].upper() + word[1:] for word in rest) if head else name


def translate(source: str) -> str:
    """Returns a JavaScript function for a lambda, or for the last `def` of the source."""
    body = ast.parse(source).body
    if isinstance(body[0], ast.Expr):
        return expr(body[0].value)
    if len(body) == 1:
        return function(body[0])
    return f"(() => {{ {block(body, set())} return {camel(body[-1].name)}; }})()"


def function(node: ast.Lambda | ast.FunctionDef) -> str:
    names = [camel(a.arg) for a in node.args.args]
    if isinstance(node, ast.Lambda):
        body = expr(node.body)
        return f"({', '.join(names)}) => " + (f"({body})" if body.startswith("{") else body)
    return f"({', '.join(names)}) => {{ {block(node.body, set(names))} }}"


def block(nodes: list[ast.stmt], declared: set[str]) -> str:
    return " ".join(statement(node, declared) for node in nodes)


def statement(node: ast.stmt, declared: set[str]) -> str:
    match node:
        case ast.Return(value):
            return f"return {expr(value)};"
        case ast.FunctionDef(name):
            return f"const {camel(name)} = {function(node)};"
        case ast.Assign([target], value):
            names = dict.fromkeys(camel(n.id) for n in ast.walk(target) if isinstance(n, ast.Name))
            fresh = [name for name in names if name not in declared]
            declared.update(fresh)
            assignment = f"{expr(target)} = {expr(value)};"
            if len(fresh) == len(names) and "_" not in fresh:
                return f"let {assignment}"
            return (f"let {', '.join(fresh)}; " if fresh else "") + assignment
        case ast.For(ast.Name(i), ast.Call(ast.Name("range"), [count]), body):
            return f"for (let {i} = 0; {i} < {expr(count)}; {i}++) {{ {block(body, set(declared))} }}"
    raise SyntaxError(f"Cannot translate the statement `{ast.unparse(node)}`")


def index(node: ast.expr) -> str:
    def item(n: ast.expr) -> str:
        if isinstance(n, ast.Slice):
            if any(isinstance(part, ast.Name) for part in ast.walk(n)):
                raise SyntaxError(f"Slice bounds must be literals: `{ast.unparse(n)}`")
            return json.dumps(ast.unparse(n).replace(" ", ""))
        return '"..."' if isinstance(n, ast.Constant) and n.value is ... else expr(n)

    return ", ".join(map(item, node.elts if isinstance(node, ast.Tuple) else [node]))


def callee(node: ast.expr) -> str:
    return f"({expr(node)})" if isinstance(node, (ast.Lambda, ast.Constant)) else expr(node)


def expr(node: ast.expr) -> str:
    match node:
        case ast.Constant(value):
            return json.dumps(value)
        case ast.Name(name):
            return camel(name)
        case ast.Tuple(items) | ast.List(items):
            return f"[{', '.join(map(expr, items))}]"
        case ast.Dict(keys, values):
            return "{ " + ", ".join(f"{expr(k)}: {expr(v)}" for k, v in zip(keys, values)) + " }"
        case ast.Lambda():
            return function(node)
        case ast.Attribute(value, name):
            return f"{callee(value)}.{camel(name)}"
        case ast.UnaryOp(ast.USub(), ast.Constant() | ast.Attribute(ast.Name("np")) as value):
            return f"-{expr(value)}"
        case ast.UnaryOp(op, value):
            return f"np.{FUNCTIONS[type(op)]}({expr(value)})"
        case ast.BinOp(left, op, right) | ast.Compare(left, [op], [right]):
            return f"np.{FUNCTIONS[type(op)]}({expr(left)}, {expr(right)})"
        case ast.Subscript(ast.Attribute(value, "at"), where):
            return f"{callee(value)}.at({index(where)})"
        case ast.Subscript(ast.Attribute(_, "shape") as value, ast.UnaryOp() as key) | ast.Call(
            ast.Name("item"), [value, ast.UnaryOp() as key]
        ):
            return f"{callee(value)}.at({expr(key)})"
        case ast.Subscript(ast.Attribute(_, "shape") as value, key) | ast.Subscript(value, ast.Constant(str()) as key):
            return f"{callee(value)}[{expr(key)}]"
        case ast.Subscript(value, where):
            return f"{callee(value)}.get({index(where)})"
        case ast.Call(ast.Name("item"), [value, key]):
            return f"{callee(value)}[{expr(key)}]"
        case ast.Call(func, args, keywords):
            parts = [expr(a) for a in args]
            if keywords:
                parts.append("{ " + ", ".join(f"{camel(k.arg)}: {expr(k.value)}" for k in keywords) + " }")
            return f"{callee(func)}({', '.join(parts)})"
    raise SyntaxError(f"Cannot translate the expression `{ast.unparse(node)}`")
