"""Random programs of 8 to 25 steps that share intermediates: the differential fuzz of a fusing compiler."""

import math

from oracle import case, f32, i32, rng

import numpy

# Everything here is well conditioned, and comparisons are against constants that no input can equal.
UNARY = [
    "np.sin({x})",
    "np.cos({x})",
    "np.tanh({x})",
    "-{x}",
    "np.abs({x})",
    "np.square({x})",
    "{x} ** 3",
    "np.exp({x} * 0.5)",
    "np.log(np.abs({x}) + 0.75)",
    "np.sqrt({x} * {x} + 0.5)",
    "1.5 / (1.25 + {x} * {x})",
    "{x} * 0.75 + {c}",
    "{c} - {x}",
    "np.maximum({x}, {c})",
    "np.clip({x}, -0.87515, 1.12515)",
    "np.where({x} > {c}, {x}, {x} * 0.25)",
]
BINARY = [
    "{x} + {y}",
    "{x} - {y}",
    "{x} * {y}",
    "{y} - {x}",
    "{x} * {y} + {x}",
    "{x} / (1.5 + np.square({y}))",
    "np.maximum({x}, {y})",
    "np.minimum({y}, {x})",
    "np.where({y} > {c}, {x}, {y})",
    "np.where(({x} < {c}) | ({y} > 0.93755), {y}, -{x})",
    "({y} <= {c}).astype(np.float32) * {x} + {y}",
    "np.sin({x}) * np.cos({y})",
]
NORMALIZE = [
    "{x} - np.mean({x}, {over})",
    "{x} - np.max({x}, {over})",
    "{x} * np.min({x}, {over})",
    "np.exp({x}) / np.sum(np.exp({x}), {over})",
    "{x} / np.sqrt(np.mean({x} * {x}, {over}) + 0.25)",
    "{x} / (np.sum({x} > {c}, {over}) + 1.5)",
]


def pick(options):
    return options[int(rng.integers(len(options)))]


def between(lo, hi):
    return int(rng.integers(lo, hi + 1))


class Program:
    """Grows a program step by step, running it in NumPy on probe inputs to learn each shape and magnitude."""

    def __init__(self, sizes, limit):
        self.sizes, self.limit = sizes, limit
        self.values, self.inputs, self.steps, self.unused = {}, {}, {}, []
        shape = ()
        while not limit // 8 <= math.prod(shape) <= limit // 2:
            shape = tuple(pick(sizes) for _ in range(pick([1, 2, 2, 2, 3, 3, 4])))
        self.unused.append(self.real(shape))

    def real(self, shape):
        name = f"x{len(self.inputs)}"
        self.inputs[name], self.values[name] = f32(*shape), rng.uniform(-2, 2, shape)
        return name

    def indices(self, shape, size):
        name = f"i{len(self.inputs)}"
        self.inputs[name], self.values[name] = i32(*shape, lo=-size, hi=size), rng.integers(-size, size, shape)
        return name

    def reals(self):
        return [name for name in self.values if not name.startswith("i")]

    def partner(self, x, fits, shape):
        """Another value whose shape `fits`, preferably one that nothing uses yet, or else a new input of `shape`."""
        known = [name for name in self.reals() if name != x and fits(self.values[name].shape)]
        if known and (len(self.inputs) >= 4 or rng.random() < 0.75):
            return pick([name for name in known if name in self.unused] or known)
        return self.real(shape)

    def grow(self):
        x = pick(self.unused) if rng.random() < 0.8 or len(self.unused) >= 3 else pick(self.reals())
        before = dict(self.values), dict(self.inputs)
        shape = self.values[x].shape
        code = (pick(STEPS) if shape else binary)(self, x, shape)
        value = numpy.asarray(eval(code, dict(self.values, np=numpy)))
        flat = value.size > 1 and value.std() < 0.05 or abs(value).max() < 0.05
        if flat or value.size > self.limit or value.ndim > 4 or len(self.inputs) > 7 or code in self.steps.values():
            self.values, self.inputs = before
            return
        if abs(value).max() > 4:
            scale = float(f"{2.5 / abs(value).max():.2g}")
            code, value = f"({code}) * {scale}", value * scale
        name = f"t{len(self.steps)}"
        self.steps[name], self.values[name] = code, value
        used = compile(code, "<step>", "eval").co_names
        self.unused = [other for other in self.unused if other not in used] + [name]

    def source(self):
        outputs = dict.fromkeys(self.unused + [pick(list(self.steps)) for _ in range(between(0, 2))])
        body = [f"{name} = {code}" for name, code in self.steps.items()] + [f"return {', '.join(outputs)}"]
        return f"def f({', '.join(self.inputs)}):\n" + "".join(f"    {line}\n" for line in body)


def constant():
    return f"{rng.uniform(-0.6, 0.6):.4f}5"


def axis(shape):
    return between(-len(shape), len(shape) - 1)


def axes(shape):
    return (
        tuple(sorted(map(int, rng.permutation(len(shape))[:2])))
        if len(shape) > 2 and rng.random() < 0.4
        else axis(shape)
    )


def replaced(shape, at, size):
    return tuple(size if i == at % len(shape) else n for i, n in enumerate(shape))


def unary(p, x, shape):
    return pick(UNARY).format(x=x, c=constant())


def binary(p, x, shape):
    def fits(other):
        return all(a == b or 1 in (a, b) for a, b in zip(shape[::-1], other[::-1]))

    fresh = tuple(pick(p.sizes) if n == 1 else pick([n, n, 1]) for n in shape)[pick([0, 0, 1]) :]
    return pick(BINARY).format(x=x, y=p.partner(x, fits, fresh), c=constant())


def join(p, x, shape):
    """Combines two branches whatever their shapes, through a reduction of one of them."""
    y = pick([name for name in p.unused if name != x] or p.reals())
    other = p.values[y].shape
    shared = [(i, j) for i, m in enumerate(other) for j, n in enumerate(shape) if m == n > 1]
    if not shared or len(other) < 2:
        return f"{x} {pick('+-*')} np.{pick(['mean', 'max', 'min'])}({y})"
    i, j = pick(shared)
    rest = tuple(k for k in range(len(other)) if k != i)
    return f"{x} {pick('+-*')} np.{pick(['mean', 'max'])}({y}, axis={rest}).reshape({replaced((1,) * len(shape), j, shape[j])})"


def reshape(p, x, shape):
    rest, sizes = math.prod(shape), []
    for _ in range(between(1, 2)):
        sizes.append(pick([n for n in range(2, rest) if rest % n == 0] or [1]))
        rest //= sizes[-1]
    return f"{x}.reshape({(*sizes, pick([rest, -1]))})"


def transpose(p, x, shape):
    if len(shape) == 1:
        return f"{x}[:, None] {pick('+-*')} np.cos({x})[None, ::2]"
    order = tuple(map(int, rng.permutation(len(shape))))
    return f"{x}.T" if order == tuple(sorted(order)) else f"np.transpose({x}, axes={order})"


def cut(p, x, shape):
    def one(n):
        return (
            pick([":", "1:", ":-1", "::2", "1::2", "::-1", "-2::-2", f"{n // 3}:{n - 1}", str(between(-n, n - 1))])
            if n > 2
            else ":"
        )

    return f"{x}[{', '.join(map(one, shape))}]" if max(shape) > 2 else f"{x}[..., None]"


def flip(p, x, shape):
    return pick(["np.flip({x}, axis={a})", "{x} * 0.5 - np.flip({x}, axis={a})"]).format(x=x, a=axis(shape))


def pad(p, x, shape):
    widths = tuple((pick([0, 0, 1, 2]), pick([0, 1, 1, 3])) for _ in shape)
    return f"np.pad({x}, {widths}{pick(['', f', constant_values={rng.uniform(-1, 1):.2f}'])})"


def concatenate(p, x, shape):
    a = axis(shape)

    def fits(other):
        return len(other) == len(shape) and replaced(other, a, 0) == replaced(shape, a, 0)

    y = p.partner(x, fits, replaced(shape, a, pick(p.sizes)))
    if p.values[y].shape == shape and rng.random() < 0.5:
        return f"np.stack([{x}, {y}], axis={a})"
    return f"np.concatenate([{pick([f'{x}, {y}', f'{y}, {x}', f'{x}, {y}, -{x}'])}], axis={a})"


def broadcast(p, x, shape):
    a = between(0, len(shape))
    return f"np.broadcast_to(np.expand_dims({x}, {a}), {(*shape[:a], between(2, 4), *shape[a:])})"


def gather(p, x, shape):
    a, count = axis(shape) % len(shape), pick(p.sizes)
    match between(0, 3):
        case 0:
            return f"np.take({x}, {p.indices((count,), shape[a])}, axis={a})"
        case 1:
            return f"np.take_along_axis({x}, {p.indices(replaced(shape, a, count), shape[a])}, axis={a})"
        case 2 if len(shape) > 1:
            return f"{x}[{p.indices((count, 1), shape[0])}, {p.indices((between(2, 4),), shape[1])}]"
    return f"{x}[{':, ' * a}{p.indices(pick([(count,), (2, count)]), shape[a])}]"


def reduce(p, x, shape):
    keep = ", keepdims=True" if len(shape) == 1 or rng.random() < 0.5 else ""
    return f"np.{pick(['sum', 'sum', 'mean', 'max', 'min'])}({x}, axis={axes(shape)}{keep})"


def normalize(p, x, shape):
    return pick(NORMALIZE).format(x=x, c=constant(), over=f"axis={axes(shape)}, keepdims=True")


def matmul(p, x, shape):
    if len(shape) > 1 and rng.random() < 0.3:
        return pick(["np.swapaxes({x}, -1, -2) @ np.tanh({x})", "{x} @ np.swapaxes({x}, -1, -2)"]).format(x=x)
    if len(shape) > 1 and rng.random() < 0.3:
        return f"{p.partner(x, lambda other: len(other) in (1, 2) and other[-1] == shape[-2], (pick(p.sizes), shape[-2]))} @ {x}"
    return f"{x} @ {p.partner(x, lambda other: len(other) in (1, 2) and other[0] == shape[-1], (shape[-1], pick(p.sizes)))}"


STEPS = (
    [unary] * 4
    + [binary] * 5
    + [join, transpose, cut, reduce, normalize, matmul] * 2
    + [reshape, flip, pad, concatenate, broadcast, gather]
)

for number in range(70):
    program = (
        Program([1, 3, 4, 8, 13, 16, 33, 64, 67], 4000)
        if number % 4 == 3
        else Program([1, 2, 3, 3, 4, 4, 5, 7, 8, 9], 120)
    )
    length = between(8, 25)
    while len(program.steps) < length:
        program.grow()
    case(program.source(), *program.inputs.values(), rtol=5e-4)
