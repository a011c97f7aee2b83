"""The fused recurrent ops, and batching."""

from functools import partial
from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Array, Family, floats

raw = tf.raw_ops
STEPS = 32


def weight(*shape: int) -> tf.Variable:
    return tf.Variable(floats(*shape) / np.float32(np.sqrt(shape[0])))


def lstm_arguments(steps: tuple[int, ...], batch: int, n: int) -> list[Any]:
    states = [floats(batch, n), floats(batch, n)]
    return [floats(*steps, batch, n), *states, weight(2 * n, 4 * n), weight(n), weight(4 * n)]


def lstm(forward: Any, backward: Any, x: Array, c: Array, h: Array, w: Any, p: Any, b: Any) -> Any:
    inputs = {"x": x, "cs_prev": c, "h_prev": h, "w": w, "wci": p, "wcf": p, "wco": p, "b": b}
    is_block = len(x.shape) == 3
    if is_block:
        inputs["seq_len_max"] = tf.shape(x, tf.int64)[0]
    saved = forward(**inputs, use_peephole=True)._asdict()
    if not backward:
        return saved["h"]
    hidden = saved["h"] if is_block else saved.pop("h")
    return list(backward(**inputs, **saved, cs_grad=saved["cs"], h_grad=hidden, use_peephole=True))


def gru_arguments(batch: int, n: int) -> list[Any]:
    weights = [weight(2 * n, 2 * n), weight(2 * n, n), weight(2 * n), weight(n)]
    return [floats(batch, n), floats(batch, n), *weights]


def gru(differentiates: bool, *arguments: Any) -> Any:
    inputs = dict(zip(["x", "h_prev", "w_ru", "w_c", "b_ru", "b_c"], arguments, strict=True))
    r, u, c, h = raw.GRUBlockCell(**inputs)
    return list(raw.GRUBlockCellGrad(**inputs, r=r, u=u, c=c, d_h=h)) if differentiates else h


def batched(x: Array) -> Any:
    return tf.nondifferentiable_batch_function(1, 512, 0, [64, 512])(tf.tanh)(x)


recurrent = Family("recurrent", (16, 256))
for batch in (1, 32):
    for name, forward, backward, steps in [
        ("lstm_cell", raw.LSTMBlockCell, raw.LSTMBlockCellGrad, ()),
        ("block_lstm", raw.BlockLSTM, raw.BlockLSTMGrad, (STEPS,)),
    ]:
        arguments = partial(lstm_arguments, steps, batch)
        recurrent.add(f"{name}_{batch}", partial(lstm, forward, None), arguments)
        recurrent.add(f"{name}_gradient_{batch}", partial(lstm, forward, backward), arguments)
    recurrent.add(f"gru_cell_{batch}", partial(gru, False), partial(gru_arguments, batch))
    recurrent.add(f"gru_cell_gradient_{batch}", partial(gru, True), partial(gru_arguments, batch))
recurrent.add("batch_function", batched, lambda n: [floats(n, 256)])
