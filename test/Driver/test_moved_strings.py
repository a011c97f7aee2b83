"""A cluster takes over the strings that it only reshapes, and copies those that it moves."""

import numpy as np
import statelift
import tensorflow as tf
from harness import assert_identical
from tf_models import module_of, save, signature

m = module_of(kept=np.array([b""] * 4, object))


@signature(tf.TensorSpec([None], tf.string))
def arrange(words):
    upper, longer = tf.strings.upper(words), words + " and enough to be on the heap"
    return {
        "before": m.kept + "",
        "given": tf.reshape(words, [2, 2]),
        "reshaped": tf.reshape(longer, [2, 2]),
        "again": tf.reshape(longer, [1, 4]),
        "transposed": tf.transpose(tf.reshape(upper, [2, 2])),
        "kept": m.kept.assign(tf.reshape(longer, [4])),
    }


def test_reshaped_and_transposed_strings_outlast_later_calls(tmp_path):
    call = statelift.load(save(tmp_path, m, arrange)).signatures["arrange"]
    batches = [np.array([b"a", b"b", b"c", last], object) for last in (b"d", b"e")]
    results = [call(words=words) for words in batches]
    for result, words in zip(results, batches, strict=True):
        assert_identical(result, arrange(words))
