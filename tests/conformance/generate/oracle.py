"""Runs small programs on real JAX and records what it returns. Group files call `case` and `throws`."""

import math
import textwrap
import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax, nn, random, scipy, tree
from translate import translate

import numpy

LARGE = 400  # Arrays with more elements are stored as a formula (inputs) or as samples (outputs).
LONG_PROGRAM = 400  # Longer sources are compiled whole; operation by operation they take minutes.
rng = numpy.random.default_rng(0)  # Reseeded for each group; use it to choose shapes and options.
cases: list[dict[str, Any]] = []
problems: list[str] = []


def custom_jvp(f, rule):
    f = jax.custom_jvp(f)
    f.defjvp(rule)
    return f


def custom_vjp(f, fwd, bwd):
    f = jax.custom_vjp(f)
    f.defvjp(fwd, bwd)
    return f


TOP_LEVEL = "jit grad value_and_grad jvp vjp vmap jacfwd jacrev jacobian hessian linearize linear_transpose checkpoint"
SCOPE = {name: getattr(jax, name) for name in TOP_LEVEL.split()} | dict(
    np=jnp,
    lax=lax,
    nn=nn,
    random=random,
    scipy=scipy,
    tree=tree,
    custom_jvp=custom_jvp,
    custom_vjp=custom_vjp,
    item=lambda sequence, i: sequence[i],
)


@dataclass
class Input:
    """How to draw one argument: `draw` returns a NumPy array, or a formula for a large one."""

    draw: Callable[[numpy.random.Generator], Any]


def uniform(*shape: int, lo: float = -2.0, hi: float = 2.0, dtype: str = "float32") -> Input:
    """Values in [lo, hi); integer and bool dtypes round down."""
    shape = tuple(map(int, shape))
    if math.prod(shape) > LARGE and "complex" not in dtype:
        return Input(lambda r: dict(dtype=dtype, shape=shape, seed=int(r.integers(1 << 30)), lo=lo, hi=hi))
    if "int" in dtype or dtype == "bool":
        return Input(lambda r: numpy.asarray(r.integers(lo, hi, shape)).astype(dtype))

    def real(r):
        return numpy.round(r.uniform(lo, hi, shape), 4)

    return Input(
        lambda r: numpy.asarray(real(r) + 1j * real(r) if "complex" in dtype else real(r)).astype(jnp.dtype(dtype))
    )


f32 = uniform


def i32(*shape: int, lo: int = -9, hi: int = 10) -> Input:
    return uniform(*shape, lo=lo, hi=hi, dtype="int32")


def mask(*shape: int) -> Input:
    return uniform(*shape, lo=0, hi=2, dtype="bool")


def key() -> Input:
    return uniform(2, lo=0, hi=1 << 32, dtype="uint32")


def fixed(values: Any, dtype: str = "float32") -> Input:
    return Input(lambda _: numpy.asarray(values, jnp.dtype(dtype)))


def drawn(draw: Callable[[numpy.random.Generator], Any], dtype: str = "float32") -> Input:
    """Any small input with structure (sorted, positive definite, ...), from a function of a generator."""
    return Input(lambda r: numpy.asarray(draw(r)).astype(jnp.dtype(dtype)))


def mix(n: int, seed: int) -> numpy.ndarray:
    """n values in [0, 1) from an integer hash; `mix` in inputs.ts is its twin."""
    x = numpy.arange(n, dtype=numpy.uint32) + numpy.uint32(seed)
    for shift, factor in ((16, 0x7FEB352D), (15, 0x846CA68B)):
        x = (x ^ (x >> shift)) * numpy.uint32(factor)
    return ((x ^ (x >> 16)) >> 8) / 2.0**24


def realize(value: Any) -> jax.Array:
    if isinstance(value, dict):
        x = value["lo"] + (value["hi"] - value["lo"]) * mix(math.prod(value["shape"]), value["seed"])
        value = (
            (x if "float" in value["dtype"] else numpy.floor(x))
            .astype(jnp.dtype(value["dtype"]))
            .reshape(value["shape"])
        )
    return jnp.asarray(value)


def numbers(x: numpy.ndarray) -> list[Any]:
    x = x.ravel()
    if x.dtype.kind in "biu":
        return [int(v) for v in x]
    x = x if x.dtype in (numpy.float32, numpy.float64) else x.astype(numpy.float32)
    return [
        float(str(v)) if numpy.isfinite(v) else str(float(v)).replace("inf", "Infinity").replace("nan", "NaN")
        for v in x
    ]


def encode(value: Any, sample: bool = True) -> Any:
    if value is None or isinstance(value, (bool, int, str)):
        return value
    if isinstance(value, (tuple, list)):
        return [encode(v, sample) for v in value]
    if isinstance(value, dict):
        return (
            value
            if {"seed", "lo", "hi"} <= value.keys()
            else {"fields": {k: encode(v, sample) for k, v in value.items()}}
        )
    x = numpy.asarray(jnp.asarray(value))
    head = dict(dtype=str(x.dtype), shape=x.shape)
    if x.dtype.kind == "c":
        return head | dict(real=encode(x.real, sample), imag=encode(x.imag, sample))
    if x.size <= LARGE or not sample:
        return head | dict(data=numbers(x))
    flat = x.ravel()
    at = sorted({*range(4), *range(x.size - 8, x.size), *(int(u * x.size) for u in mix(36, 1))})
    weighted = numpy.nan_to_num(flat.astype(numpy.float64), nan=0, posinf=0, neginf=0) * mix(x.size, 2)
    return head | dict(
        at=at,
        data=numbers(flat[at]),
        checksum=float(weighted.mean()),
        magnitude=float(abs(weighted).mean()),
        nonFinite=int((~numpy.isfinite(flat.astype(numpy.float64))).sum()),
    )


def evaluate(source: str) -> Callable[..., Any]:
    scope = dict(SCOPE)
    if source.startswith("lambda"):
        return eval(source, scope)
    exec(source, scope)
    return scope[[line for line in source.splitlines() if line.startswith("def ")][-1][4:].split("(")[0]]


def is_real(x: Any) -> bool:
    return isinstance(x, jax.Array) and jnp.issubdtype(x.dtype, jnp.floating)


def case(
    source: str,
    *inputs: Input,
    modes: str = "jit vmap jvp vjp",
    rtol: float | None = None,
    atol: float | None = None,
    x64: bool = False,
    cpu_only: bool = False,
    slow: bool = False,
    js: str | None = None,
) -> None:
    """Records a program's eager result, and its result under each of `modes`.

    Derivatives are taken for the real inputs, and are left out where no output is real. `atol` is
    absolute; by default it is a tenth of `rtol` times the largest expected magnitude, or 1 if that is more.
    `js` replaces the translated program, for forms that Python does not have.
    """
    source = textwrap.dedent(source).strip()
    seed = [int(rng.integers(1 << 30)), zlib.crc32(source.encode())]
    compiled = "jit" in modes and len(source) > LONG_PROGRAM
    try:
        with jax.enable_x64(x64):
            f = evaluate(source)
            record = observe(jax.jit(f) if compiled else f, inputs, modes, seed)
            # XLA can round two fused copies of a value differently, which makes the derivative of max NaN.
            if compiled and "NaN" in str(record):
                record = observe(f, inputs, modes, seed)
            record = dict(program=js or translate(source)) | record
    except Exception as error:
        problems.append(f"{source}\n    {type(error).__name__}: {str(error)[:300]}")
        return
    options = dict(rtol=rtol, atol=atol, x64=x64 or None, cpuOnly=cpu_only or x64 or None, slow=slow or None)
    cases.append(record | {k: v for k, v in options.items() if v is not None})


def observe(f: Callable[..., Any], inputs: tuple[Input, ...], modes: str, seed: list[int]) -> dict[str, Any]:
    r = numpy.random.default_rng(seed)
    drawn_args = [i.draw(r) for i in inputs]
    args = [realize(a) for a in drawn_args]
    out = f(*args)
    record = dict(args=encode(drawn_args, False), out=encode(out))
    if "jit" in modes:
        jax.eval_shape(f, *args)
        record["jit"] = True
    if "vmap" in modes and args:
        second = [i.draw(r) for i in inputs]
        batch = [jnp.stack([a, realize(b)]) for a, b in zip(args, second)]
        record["vmap"] = dict(args=encode(second, False), out=encode(jax.vmap(f)(*batch)))
    return record | derivatives(f, args, out, modes, r)


def derivatives(
    f: Callable[..., Any], args: list[jax.Array], out: Any, modes: str, r: numpy.random.Generator
) -> dict[str, Any]:
    wrt = [i for i, a in enumerate(args) if is_real(a)]
    outs = [i for i, y in enumerate(jax.tree.leaves(out)) if is_real(y)]
    if not wrt or not outs:
        return {}

    def real_part(*primals: jax.Array) -> list[jax.Array]:
        given = dict(zip(wrt, primals))
        leaves = jax.tree.leaves(f(*(given.get(i, a) for i, a in enumerate(args))))
        return [leaves[i] for i in outs]

    def like(xs):
        return [uniform(*x.shape, lo=-1, hi=1, dtype=str(x.dtype)).draw(r) for x in xs]

    primals, record = [args[i] for i in wrt], {}
    if "jvp" in modes:
        tangents = like(primals)
        record["jvp"] = dict(
            seeds=encode(tangents, False), out=encode(jax.jvp(real_part, primals, [realize(t) for t in tangents])[1])
        )
    if "vjp" in modes:
        ys, pullback = jax.vjp(real_part, *primals)
        cotangents = like(ys)
        record["vjp"] = dict(seeds=encode(cotangents, False), out=encode(pullback([realize(c) for c in cotangents])))
    return record | dict(wrt=wrt, outs=outs) if record else {}


def throws(source: str, *inputs: Input, mentions: str = "") -> None:
    """Records a program that JAX refuses. jaxts must refuse it too, in words that match the regex `mentions`."""
    source = textwrap.dedent(source).strip()
    args = [i.draw(rng) for i in inputs]
    try:
        evaluate(source)(*map(realize, args))
    except (NameError, SyntaxError, AttributeError) as error:
        problems.append(f"{source}\n    {error}")
    except Exception:
        cases.append(dict(program=translate(source), args=encode(args, False), throws=mentions))
    else:
        problems.append(f"{source}\n    JAX accepts it")
