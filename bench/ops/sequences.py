"""The CTC loss and decoders, and the edit distance."""

from typing import Any

import numpy as np
import tensorflow as tf

from ops.family import Family, floats, integers


def logits(n: int) -> list[Any]:
    return [3 * floats(n, 8, 40), np.full(8, n, np.int32)]


def loss(x: tf.Tensor, lengths: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    return tf.compat.v1.nn.ctc_loss(tf.sparse.from_dense(labels), x, lengths)


def distance(a: tf.Tensor, b: tf.Tensor) -> tf.Tensor:
    return tf.edit_distance(tf.sparse.from_dense(a), tf.sparse.from_dense(b))


sequences = Family("sequences", (20, 300))
add = sequences.add
add("ctc_loss", loss, lambda n: [*logits(n), integers(39, 8, n // 4)])
add("ctc_greedy", tf.nn.ctc_greedy_decoder, logits)
add("ctc_beams", tf.nn.ctc_beam_search_decoder, logits, sizes=(4, 60))
add("edit_distance", distance, lambda n: [integers(9, 32, n), integers(9, 32, n)])
