"""Whole small pieces of research code, written as their users write them."""

import math

from oracle import case, drawn, f32, fixed, i32, key, mask

LONG = dict(rtol=2e-3)


def weights(*shape):
    scale = 1.5 / math.sqrt(math.prod(shape[:-1]))
    return f32(*shape, lo=-round(scale, 3), hi=round(scale, 3))


# Three Adam steps on a multilayer perceptron
case(
    """
def loss(params, x, labels):
    hidden, last = params
    logits = nn.gelu(x @ hidden["w"] + hidden["b"]) @ last["w"] + last["b"]
    nll = -np.mean(np.sum(nn.log_softmax(logits) * nn.one_hot(labels, 4), axis=-1))
    return nll, np.mean(np.argmax(logits, axis=-1) == labels)
def train(w1, w2, xs, labels):
    def step(state, batch):
        params, m, v, t = state
        x, y = batch
        metrics, grads = value_and_grad(loss, has_aux=True)(params, x, y)
        m = tree.map(lambda a, g: 0.9 * a + 0.1 * g, m, grads)
        v = tree.map(lambda a, g: 0.99 * a + 0.01 * g * g, v, grads)
        params = tree.map(lambda p, a, b: p - 0.05 * a / (1 - 0.9 ** t) / np.sqrt(b / (1 - 0.99 ** t) + 0.001), params, m, v)
        return (params, m, v, t + 1), metrics
    params = [{"w": w1, "b": np.zeros(16)}, {"w": w2, "b": np.zeros(4)}]
    zeros = tree.map(np.zeros_like, params)
    state, history = lax.scan(step, (params, zeros, zeros, np.array(1, dtype=np.int32)), (xs, labels))
    return item(state, 0), history
""",
    weights(6, 16),
    weights(16, 4),
    f32(3, 8, 6),
    i32(3, 8, lo=0, hi=4),
    **LONG,
)

# One SGD step on a convolutional network with batch normalization and max pooling
case(
    """
def loss(p, images, labels):
    conv = lambda x, k, strides: lax.conv_general_dilated(x, k, strides, "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
    h = conv(images, p["k1"], (1, 1))
    h = nn.relu((h - h.mean(axis=(0, 1, 2))) * lax.rsqrt(h.var(axis=(0, 1, 2)) + 0.00001))
    h = h.reshape((3, 4, 2, 4, 2, 4)).max(axis=(2, 4))
    logits = np.tanh(conv(h, p["k2"], (2, 2))).reshape((3, -1)) @ p["dense"]
    return -np.take_along_axis(nn.log_softmax(logits), labels[:, None], axis=1).mean()
def step(k1, k2, dense, images, labels):
    params = {"k1": k1, "k2": k2, "dense": dense}
    value, grads = value_and_grad(loss)(params, images, labels)
    return value, tree.map(lambda p, g: p - 0.5 * g, params, grads)
""",
    weights(3, 3, 2, 4),
    weights(3, 3, 4, 6),
    weights(24, 5),
    f32(3, 8, 8, 2),
    i32(3, lo=0, hi=5),
    **LONG,
)

# The loss gradient of a causal transformer block with tied embeddings
case(
    """
def layer_norm(x):
    return (x - x.mean(axis=-1, keepdims=True)) / np.sqrt(x.var(axis=-1, keepdims=True) + 0.00001)
def loss(p, tokens):
    x = p["embed"][tokens[:, :-1]] + p["position"]
    q, k, v = tree.map(lambda t: t.reshape((2, 6, 2, 4)), np.split(layer_norm(x) @ p["qkv"], 3, axis=-1))
    scores = np.where(np.tril(np.ones((6, 6), dtype=np.bool)), np.einsum("bqhd,bkhd->bhqk", q, k) * 0.5, -np.inf)
    x = x + np.einsum("bhqk,bkhd->bqhd", nn.softmax(scores, axis=-1), v).reshape((2, 6, 8)) @ p["out"]
    x = x + nn.gelu(layer_norm(x) @ p["up"]) @ p["down"]
    logp = nn.log_softmax(layer_norm(x) @ p["embed"].T)
    return -np.take_along_axis(logp, tokens[:, 1:, None], axis=-1).mean()
def f(embed, position, qkv, out, up, down, tokens):
    return value_and_grad(loss)({"embed": embed, "position": position, "qkv": qkv, "out": out, "up": up, "down": down}, tokens)
""",
    weights(11, 8),
    weights(6, 8),
    weights(8, 24),
    weights(8, 8),
    weights(8, 16),
    weights(16, 8),
    i32(2, 7, lo=0, hi=11),
    **LONG,
)

# Greedy decoding with a key-value cache
case(
    """
def decode(embed, wq, wk, wv, head, first):
    def step(state, t):
        token, keys, values = state
        x = embed[token] + np.sin(t * np.linspace(0.1, 1.5, 8))
        keys = lax.dynamic_update_slice(keys, (x @ wk)[None], (t, 0))
        values = values.at[t].set(x @ wv)
        attention = nn.softmax(np.where(np.arange(6) <= t, keys @ (x @ wq) * 0.35, -1e9))
        logits = (x + attention @ values) @ head
        token = np.argmax(logits).astype(np.int32)
        return (token, keys, values), (token, np.max(nn.log_softmax(logits)))
    return item(lax.scan(step, (first, np.zeros((6, 8)), np.zeros((6, 8))), np.arange(6, dtype=np.int32)), 1)
""",
    f32(9, 8),
    weights(8, 8),
    weights(8, 8),
    weights(8, 8),
    weights(8, 9),
    i32(lo=0, hi=9),
    **LONG,
)

# An LSTM over padded sequences
case(
    """
def encode(p, xs, length):
    def cell(state, inputs):
        h, c = state
        x, t = inputs
        i, g, forget, o = np.split(np.concatenate([x, h]) @ p["w"] + p["b"], 4)
        c = nn.sigmoid(forget + 1) * c + nn.sigmoid(i) * np.tanh(g)
        fresh = (nn.sigmoid(o) * np.tanh(c), c)
        return tree.map(lambda a, b: np.where(t < length, a, b), fresh, state), None
    state, nothing = lax.scan(cell, (np.zeros(5), np.zeros(5)), (xs, np.arange(9)))
    return item(state, 0)
def f(w, b, xs, lengths, targets):
    loss = lambda p: np.sum((vmap(encode, in_axes=(None, 1, 0))(p, xs, lengths) - targets) ** 2)
    return value_and_grad(loss)({"w": w, "b": b})
""",
    weights(8, 20),
    f32(20, lo=-0.5, hi=0.5),
    f32(9, 4, 3),
    i32(4, lo=2, hi=10),
    f32(4, 5, lo=-1, hi=1),
    **LONG,
)

# A neural ODE, integrated by RK4 and differentiated through the solver
case(
    """
def solve(field, y0, ts):
    def step(y, span):
        t, h = span
        k1 = field(y, t)
        k2 = field(y + h / 2 * k1, t + h / 2)
        k3 = field(y + h / 2 * k2, t + h / 2)
        k4 = field(y + h * k3, t + h)
        y = y + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
        return y, y
    return item(lax.scan(step, y0, (ts[:-1], np.diff(ts))), 1)
def f(w1, w2, y0, observed):
    def loss(a, b):
        field = lambda y, t: np.tanh(np.append(y, t) @ a) @ b
        return np.mean((vmap(lambda y: solve(field, y, np.linspace(0, 1, 11)))(y0) - observed) ** 2)
    return value_and_grad(loss, argnums=(0, 1))(w1, w2)
""",
    weights(3, 8),
    weights(8, 2),
    f32(3, 2),
    f32(3, 10, 2),
    **LONG,
)

# Hamiltonian Monte Carlo for logistic regression, four chains at once
case(
    """
def sample(k, x, y, starts):
    energy = lambda q: 0.5 * np.sum(q * q) - np.sum(nn.log_sigmoid(np.where(y, x @ q, -(x @ q))))
    def leapfrog(i, state):
        q, p = state
        p = p - 0.15 * grad(energy)(q)
        q = q + 0.3 * p
        return q, p - 0.15 * grad(energy)(q)
    def transition(q, sub):
        keys = random.split(sub)
        p = random.normal(keys[0], (3,))
        q1, p1 = lax.fori_loop(0, 4, leapfrog, (q, p))
        gain = energy(q) + 0.5 * np.dot(p, p) - energy(q1) - 0.5 * np.dot(p1, p1)
        accept = np.log(random.uniform(keys[1])) < gain
        q = np.where(accept, q1, q)
        return q, (q, accept)
    chain = lambda sub, q: item(lax.scan(transition, q, random.split(sub, 4)), 1)
    return vmap(chain)(random.split(k, 4), starts)
""",
    key(),
    f32(12, 3),
    mask(12),
    f32(4, 3, lo=-1, hi=1),
    **LONG,
)

# Gaussian process: the marginal likelihood, its gradient and the posterior
case(
    f"""
def gram(p, a, b):
    kernel = lambda u, v: np.exp(p["amplitude"] - 0.5 * np.sum(((u - v) / np.exp(p["scales"])) ** 2))
    return vmap(lambda u: vmap(lambda v: kernel(u, v))(b))(a)
def evidence(p, x, y, test):
    factor = np.linalg.cholesky(gram(p, x, x) + (0.1 + nn.softplus(p["noise"])) * np.eye(12))
    alpha = scipy.linalg.cho_solve((factor, True), y)
    cross = gram(p, x, test)
    v = scipy.linalg.solve_triangular(factor, cross, lower=True)
    posterior = {{"mean": cross.T @ alpha, "variance": np.exp(p["amplitude"]) - np.sum(v * v, axis=0)}}
    return -0.5 * y @ alpha - np.sum(np.log(np.diag(factor))) - {6 * math.log(2 * math.pi):.6f}, posterior
def f(theta, x, y, test):
    return value_and_grad(evidence, has_aux=True)({{"amplitude": theta[0], "noise": theta[1], "scales": theta[2:]}}, x, y, test)
""",
    f32(4, lo=-0.5, hi=0.5),
    f32(12, 2),
    f32(12),
    f32(3, 2),
    **LONG,
)

# A Kalman filter with missing observations, then the Rauch-Tung-Striebel smoother
case(
    """
def smooth(a, h, ys, seen):
    noise = 0.2 * np.eye(3)
    def forward(state, inputs):
        y, present = inputs
        m = a @ item(state, 0)
        p = a @ item(state, 1) @ a.T + noise
        s = h @ p @ h.T + 0.5 * np.eye(2)
        gain = np.linalg.solve(s, h @ p).T
        r = y - h @ m
        loglik = -0.5 * (r @ np.linalg.solve(s, r) + item(np.linalg.slogdet(s), 1))
        state = lax.cond(present, lambda: (m + gain @ r, p - gain @ s @ gain.T), lambda: (m, p))
        return state, (state, loglik * present)
    def backward(later, state):
        m, p = state
        m = m + p @ a.T @ np.linalg.inv(a @ p @ a.T + noise) @ (later - a @ m)
        return m, m
    last, history = lax.scan(forward, (np.zeros(3), np.eye(3)), (ys, seen))
    filtered, logliks = history
    first, means = lax.scan(backward, item(last, 0), tree.map(lambda v: v[:-1], filtered), reverse=True)
    return np.sum(logliks), means, item(last, 1)
""",
    f32(3, 3, lo=-0.6, hi=0.6),
    f32(2, 3, lo=-1, hi=1),
    f32(8, 2),
    fixed([1, 1, 0, 1, 0, 0, 1, 1], "bool"),
    **LONG,
)

# MAML: the gradient of the loss after two inner gradient steps, over a batch of tasks
case(
    """
def loss(p, x, y):
    w1, b1, w2 = p
    return np.mean((np.tanh(x[:, None] * w1 + b1) @ w2 - y) ** 2)
def adapted_loss(p, x, task):
    y = task[0] * np.sin(x + task[1])
    for i in range(2):
        p = tree.map(lambda a, g: a - 0.05 * g, p, grad(loss)(p, x[:5], y[:5]))
    return loss(p, x[5:], y[5:])
def f(w1, b1, w2, xs, tasks):
    return value_and_grad(lambda p: np.mean(vmap(adapted_loss, in_axes=(None, 0, 0))(p, xs, tasks)))((w1, b1, w2))
""",
    f32(8, lo=-1, hi=1),
    f32(8, lo=-1, hi=1),
    f32(8, lo=-0.5, hi=0.5),
    f32(3, 10),
    f32(3, 2),
    **LONG,
)

# A physics-informed network for Burgers' equation
case(
    """
def u(p, t, x):
    return np.tanh(np.tanh(np.stack([t, x]) @ p["w1"] + p["b1"]) @ p["w2"]) @ p["w3"]
def residual(p, t, x):
    ux = grad(u, argnums=2)
    return grad(u, argnums=1)(p, t, x) + u(p, t, x) * ux(p, t, x) - 0.1 * grad(ux, argnums=2)(p, t, x)
def f(w1, b1, w2, w3, ts, xs):
    def loss(p):
        initial = vmap(u, in_axes=(None, None, 0))(p, 0.0, xs) + np.sin(np.pi * xs)
        return np.mean(vmap(residual, in_axes=(None, 0, 0))(p, ts, xs) ** 2) + np.mean(initial ** 2)
    return value_and_grad(loss)({"w1": w1, "b1": b1, "w2": w2, "w3": w3})
""",
    weights(2, 6),
    f32(6, lo=-1, hi=1),
    weights(6, 6),
    f32(6, lo=-1, hi=1),
    f32(10, lo=0, hi=1),
    f32(10, lo=-1, hi=1),
    **LONG,
)

# Newton's method for Poisson regression, with the standard errors of the estimate
case(
    """
def fit(x, counts):
    objective = lambda w: np.sum(np.exp(x @ w) - counts * (x @ w) + scipy.special.gammaln(counts + 1)) + 0.5 * w @ w
    def step(w, unused):
        value, g = value_and_grad(objective)(w)
        return w - np.linalg.solve(hessian(objective)(w), g), value
    w, values = lax.scan(step, np.zeros(4), None, length=5)
    return w, values, np.sqrt(np.diag(np.linalg.inv(hessian(objective)(w))))
""",
    f32(20, 4, lo=-1, hi=1),
    drawn(lambda r: r.poisson(1.5, 20)),
    **LONG,
)

# Entropic optimal transport by Sinkhorn's iteration in the log domain
case(
    """
def transport(x, y, a, b):
    cost = np.sum((x[:, None] - y[None]) ** 2, axis=-1)
    def sweep(i, potentials):
        u = 0.5 * (np.log(a) - scipy.special.logsumexp((item(potentials, 1)[None, :] - cost) / 0.5, axis=1))
        return u, 0.5 * (np.log(b) - scipy.special.logsumexp((u[:, None] - cost) / 0.5, axis=0))
    u, v = lax.fori_loop(0, 25, sweep, (np.zeros_like(a), np.zeros_like(b)))
    plan = np.exp((u[:, None] + v - cost) / 0.5)
    return np.sum(plan * cost), plan
def f(x, y, a, b):
    return value_and_grad(transport, has_aux=True)(x, y, nn.softmax(a), nn.softmax(b))
""",
    f32(6, 2, lo=-1, hi=1),
    f32(7, 2, lo=-1, hi=1),
    f32(6, lo=-1, hi=1),
    f32(7, lo=-1, hi=1),
    **LONG,
)

# Softened gravity by velocity Verlet, with forces from the gradient of the potential
case(
    """
def simulate(positions, velocities, masses):
    def potential(q):
        squared = np.sum((q[:, None, :] - q[None, :, :]) ** 2, axis=-1)
        return -np.sum(np.triu(np.outer(masses, masses) * lax.rsqrt(squared + 0.25), k=1))
    acceleration = lambda q: -grad(potential)(q) / masses[:, None]
    def step(state, unused):
        q, v, a = state
        q = q + 0.02 * v + 0.0002 * a
        fresh = acceleration(q)
        v = v + 0.01 * (a + fresh)
        return (q, v, fresh), potential(q) + 0.5 * np.einsum("i,ij,ij->", masses, v, v)
    state, energies = lax.scan(step, (positions, velocities, acceleration(positions)), None, length=30)
    q, v, a = state
    return q, v, energies[::10], np.sum(masses[:, None] * np.cross(q, v), axis=0)
""",
    f32(9, 3),
    f32(9, 3, lo=-0.5, hi=0.5),
    f32(9, lo=0.5, hi=1.5),
    **LONG,
)

# Pseudo-spectral steps of two-dimensional Navier-Stokes in vorticity form
case(
    """
def advance(vorticity, viscosity):
    kx = np.fft.fftfreq(16, d=0.0625)[:, None]
    ky = np.fft.rfftfreq(16, d=0.0625)[None, :]
    k2 = kx * kx + ky * ky
    keep = (np.abs(kx) < 5.5) & (ky < 5.5)
    derivative = lambda k, spectrum: np.fft.irfft2(lax.complex(np.zeros_like(k), k) * spectrum)
    def step(i, w):
        stream = w / k2.at[0, 0].set(1)
        advection = derivative(ky, stream) * derivative(kx, w) - derivative(kx, stream) * derivative(ky, w)
        return (w - 0.1 * keep * np.fft.rfft2(advection)) * np.exp(-0.1 * viscosity * k2)
    w = lax.fori_loop(0, 4, step, np.fft.rfft2(vorticity) * keep)
    return np.fft.irfft2(w), np.sum(np.real(w * np.conj(w)), axis=0) / 65536
""",
    f32(16, 16),
    f32(lo=0.02, hi=0.1),
    **LONG,
)

# The evidence lower bound of a variational autoencoder
case(
    """
def elbo(p, k, x):
    mean, log_scale = np.split(np.tanh(x @ p["encoder"]), 2)
    z = mean + np.exp(log_scale) * random.normal(k, (3,))
    logits = nn.silu(z @ p["hidden"]) @ p["decoder"]
    kl = np.sum(0.5 * (mean ** 2 + np.expm1(2 * log_scale)) - log_scale)
    return np.sum(x * logits - np.logaddexp(0.0, logits)) - kl
def f(encoder, hidden, decoder, k, pixels):
    loss = lambda p: -np.mean(vmap(elbo, in_axes=(None, 0, 0))(p, random.split(k, 5), pixels.astype(np.float32)))
    return value_and_grad(loss)({"encoder": encoder, "hidden": hidden, "decoder": decoder})
""",
    weights(10, 6),
    weights(3, 7),
    weights(7, 10),
    key(),
    mask(5, 10),
    **LONG,
)

# A hidden Markov model: posteriors as the gradient of the forward algorithm, and the Viterbi path
case(
    """
def infer(transition, emission, observations):
    log_a = nn.log_softmax(transition)
    evidence = nn.log_softmax(emission)[:, observations].T
    def log_likelihood(e):
        step = lambda alpha, row: (scipy.special.logsumexp(alpha[:, None] + log_a, axis=0) + row, None)
        return scipy.special.logsumexp(item(lax.scan(step, e[0], e[1:]), 0))
    def best(score, row):
        candidates = score[:, None] + log_a
        return np.max(candidates, axis=0) + row, np.argmax(candidates, axis=0)
    score, pointers = lax.scan(best, evidence[0], evidence[1:])
    first, path = lax.scan(lambda s, back: (back[s], s), np.argmax(score), pointers, reverse=True)
    return value_and_grad(log_likelihood)(evidence), np.concatenate([first[None], path])
""",
    f32(4, 4),
    f32(4, 9),
    drawn(lambda r: r.permutation(9), "int32"),
    **LONG,
)

# A graph attention layer on an edge list
case(
    """
def loss(p, nodes, senders, receivers, labels):
    h = nodes @ p["w"]
    scores = np.exp(nn.leaky_relu(np.concatenate([h[senders], h[receivers]], axis=1) @ p["a"], negative_slope=0.2))
    attention = scores / np.zeros(8).at[receivers].add(scores)[receivers]
    logits = nn.elu(h + np.zeros_like(h).at[receivers].add(attention[:, None] * h[senders]))
    return -np.mean(nn.log_softmax(logits)[np.arange(8), labels])
def f(w, a, nodes, senders, receivers, labels):
    return value_and_grad(loss)({"w": w, "a": a}, nodes, senders, receivers, labels)
""",
    weights(5, 3),
    f32(6, lo=-1, hi=1),
    f32(8, 5),
    i32(24, lo=0, hi=8),
    i32(24, lo=0, hi=8),
    i32(8, lo=0, hi=3),
    **LONG,
)

# Differentially private SGD: clip each example's gradient, then add noise
case(
    """
def step(w1, w2, xs, ys, k):
    loss = lambda p, x, y: nn.softplus(np.where(y, -1.0, 1.0) * (np.tanh(x @ item(p, 0)) @ item(p, 1)))
    def clipped(p, x, y):
        g = grad(loss)(p, x, y)
        norm = np.linalg.norm(np.concatenate(tree.leaves(tree.map(np.ravel, g))))
        return tree.map(lambda v: v / np.maximum(1, norm / 0.8), g), norm
    grads, norms = vmap(clipped, in_axes=(None, 0, 0))([w1, w2], xs, ys)
    keys = [random.fold_in(k, 0), random.fold_in(k, 1)]
    return tree.map(lambda p, g, sub: p - 0.1 * (g.sum(axis=0) + 0.3 * random.normal(sub, p.shape)), [w1, w2], grads, keys), norms
""",
    weights(4, 6),
    f32(6, lo=-1, hi=1),
    f32(10, 4),
    mask(10),
    key(),
    **LONG,
)

# The empirical neural tangent kernel and its spectrum
case(
    """
def kernel(w1, w2, x):
    network = lambda p: scipy.special.erf(x @ p["w1"]) @ p["w2"]
    blocks = tree.map(lambda j: j.reshape((5, -1)), jacrev(network)({"w1": w1, "w2": w2}))
    ntk = blocks["w1"] @ blocks["w1"].T + blocks["w2"] @ blocks["w2"].T
    return ntk, np.linalg.eigvalsh(ntk)
""",
    weights(3, 12),
    f32(12, lo=-0.5, hi=0.5),
    f32(5, 3),
    **LONG,
)

# The clipped PPO objective with generalized advantage estimation
case(
    """
def objective(p, states, actions, rewards, done, old_logp):
    values = states @ p["critic"]
    def back(later, inputs):
        delta, alive = inputs
        advantage = delta + 0.94 * alive * later
        return advantage, advantage
    deltas = lax.stop_gradient(rewards + 0.99 * ~done * values[1:] - values[:-1])
    last, advantages = lax.scan(back, 0.0, (deltas, ~done), reverse=True)
    returns = lax.stop_gradient(advantages + values[:-1])
    advantages = (advantages - advantages.mean()) / (advantages.std() + 1e-8)
    logp = nn.log_softmax(states[:-1] @ p["actor"])
    ratio = np.exp(logp[np.arange(12), actions] - old_logp)
    surrogate = np.minimum(ratio * advantages, np.clip(ratio, 0.8, 1.2) * advantages)
    return -surrogate.mean() + 0.5 * np.mean((values[:-1] - returns) ** 2) + 0.01 * np.sum(np.exp(logp) * logp)
def f(actor, critic, states, actions, rewards, done, old_logp):
    return value_and_grad(objective)({"actor": actor, "critic": critic}, states, actions, rewards, done, old_logp)
""",
    weights(4, 3),
    f32(4, lo=-1, hi=1),
    f32(13, 4),
    i32(12, lo=0, hi=3),
    f32(12),
    mask(12),
    f32(12, lo=-1.5, hi=-0.7),
    **LONG,
)
