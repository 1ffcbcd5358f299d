"""Everyday mistakes that JAX refuses. The message should name the offending sizes."""

from oracle import f32, fixed, mask, throws


def both(a, b):
    return rf"{a}[\s\S]*{b}|{b}[\s\S]*{a}"


throws("lambda x, y: x + y", f32(5), f32(7), mentions=both(5, 7))
throws("lambda c, x: np.where(c, x, 0)", mask(2, 5), f32(2, 7), mentions=both(5, 7))
throws("lambda x: np.broadcast_to(x, (2, 7))", f32(5), mentions=both(5, 7))
throws("lambda x, y: x @ y", f32(2, 5), f32(7, 2), mentions=both(5, 7))
throws("lambda x, y: np.dot(x, y)", f32(5), f32(7), mentions=both(5, 7))
throws("lambda x, y: np.matmul(x, y)", f32(), f32(3))
throws("lambda x, y: np.einsum('ij,jk->ik', x, y)", f32(2, 5), f32(7, 2), mentions=both(5, 7))
throws("lambda x: np.einsum('ij->ik', x)", f32(2, 3))
throws("lambda x: np.einsum('ijk->i', x)", f32(2, 3))
throws("lambda x: x.reshape((7,))", f32(2, 3), mentions="7")
throws("lambda x: x.reshape((-1, -1))", f32(2, 3))
throws("lambda x: np.sum(x, axis=5)", f32(2, 3), mentions="5")
throws("lambda x: np.mean(x, axis=(0, 0))", f32(2, 3))
throws("lambda x: np.max(x)", f32(0))
throws("lambda x: np.transpose(x, (0, 0))", f32(2, 3))
throws("lambda x: np.squeeze(x, 0)", f32(5, 1))
throws("lambda x, y: np.concatenate([x, y])", f32(2, 5), f32(2, 7), mentions=both(5, 7))
throws("lambda x, y: np.stack([x, y])", f32(5), f32(7))
throws("lambda x: np.split(x, 3)", f32(7))
throws("lambda x: x[0, 0, 0]", f32(2, 3))
throws("lambda x, y: x[y]", f32(4), fixed([0.5, 1.5]))
throws("lambda x, v: x.at[1:].set(v)", f32(6), f32(7), mentions=both(5, 7))
throws("lambda x, y: x & y", f32(3), f32(3))
throws("lambda: np.zeros((2, -3))", mentions="-3")
