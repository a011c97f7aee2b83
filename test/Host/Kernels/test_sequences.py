"""The CTC loss and decoders and the edit distance, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import ExampleTable
from harness import assert_same, normal
from raw_calls import Call, CallModel

ops = tf.raw_ops
random = np.random.default_rng(0)

EXAMPLES = {
    "logits": 2 * normal(30, 6, 5),
    "lengths": np.array([30, 22, 9, 4, 17, 30], np.int32),
    # A -1 is no label. Repeats leave the fourth sequence too short, and a 4 is padding.
    "labels": np.array(
        [[0, 1, 1, 3], [2, 2, 2, 2], [4, -1, -1, -1], [1, 1, 1, 0], [3, 0, 4, 4], [2, -1, -1, -1]],
        np.int32,
    ),
    "said": random.integers(-1, 3, (4, 3, 9)) * [[[1]], [[1]], [[0]], [[1]]],
    "meant": random.integers(-1, 3, (5, 2, 7)) * [[[1], [0]]],
}


def loss(logits, lengths, labels, **options):
    at = tf.where(labels != -1)
    return ops.CTCLoss(
        inputs=logits,
        labels_indices=at,
        labels_values=tf.gather_nd(labels, at),
        sequence_length=lengths,
        **options,
    )


def narrowed(results):
    """TensorFlow's kernels for float64 take some steps in float32."""
    tensors = tf.nest.flatten(results, expand_composites=True)
    return [tf.cast(y, tf.float32) if y.dtype == tf.float64 else y for y in tensors]


def trained(logits, lengths, labels):
    with tf.GradientTape() as tape:
        tape.watch(logits)
        sparse = tf.sparse.from_dense(labels[:2] % 4 + 1)
        costs = tf.nn.ctc_loss(sparse, logits[:, :2], None, lengths[:2], blank_index=0)
    return costs, tape.gradient(costs, logits)


def distances(said, meant, convert):
    def sparse(dense):
        entries = tf.sparse.from_dense(dense)
        return entries.with_values(convert(entries.values))

    return [tf.edit_distance(sparse(said), sparse(meant), flag) for flag in (True, False)]


CASES = {
    "loss": lambda logits, lengths, labels: [
        loss(logits, lengths, labels, preprocess_collapse_repeated=a, ctc_merge_repeated=b)
        for a in (False, True)
        for b in (False, True)
    ],
    "loss_skipping": lambda logits, lengths, labels: narrowed(
        [
            loss(
                tf.cast(logits, tf.float64),
                lengths // 6,
                labels,
                ignore_longer_outputs_than_inputs=True,
                preprocess_collapse_repeated=flag,
            )
            for flag in (False, True)
        ]
    ),
    "trained": trained,
    "greedy": lambda logits, lengths: [
        tf.nn.ctc_greedy_decoder(tf.round(logits), lengths, merges, blank)
        for merges, blank in ((True, None), (False, 0), (True, -2))
    ],
    "beams": lambda logits, lengths: [
        tf.compat.v1.nn.ctc_beam_search_decoder(logits, lengths, width, paths, merges)
        for width, paths, merges in ((1, 1, False), (3, 3, False), (8, 8, True), (100, 2, False))
    ],
    "beams_float64": lambda logits, lengths: narrowed(
        tf.nn.ctc_beam_search_decoder(tf.cast(logits, tf.float64) / 4, lengths, 12, 12)
    ),
    "distance": lambda said, meant: [
        distances(said, meant, convert) for convert in (tf.identity, tf.as_string)
    ],
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return ExampleTable(tmp_path_factory.mktemp("sequences"), CASES, EXAMPLES)


@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(cases, name):
    cases.check(name, {})


@pytest.mark.parametrize("name", ["beams", "beams_float64"])
def test_beams_are_pruned_as_in_tensorflow(cases, name):
    cases.check(name, {"logits": normal(25, 80, 4), "lengths": np.full(80, 25)})


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("loss_skipping", {"lengths": [0, 30, 0, 24, 29, 6]}),
        ("greedy", {"lengths": [0] * 6}),
        ("distance", {"said": np.zeros((4, 3, 9))}),
    ],
)
def test_empty_sequences(cases, name, changes):
    cases.check(name, changes)


def test_the_second_version_of_the_loss_has_its_blank_first(tmp_path):
    """TensorFlow has its kernel only for a GPU, so the first version stands in."""
    logits, values = EXAMPLES["logits"][:, :2], np.array([0, 3, 3, 1], np.int32)
    shared = {
        "labels_indices": np.array([[0, 0], [0, 1], [0, 2], [1, 0]]),
        "sequence_length": EXAMPLES["lengths"][:2],
    }
    last = Call("CTCLoss", shared | {"inputs": logits, "labels_values": values})
    first = Call("CTCLossV2", shared).but(inputs=np.roll(logits, 1, 2), labels_values=values + 1)
    expected = last.on_tensorflow()
    expected["y1"] = np.roll(expected["y1"], 1, 2)
    assert_same(CallModel(tmp_path, [first]).run(first), expected)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("loss", {"lengths": [30, 3, 9, 4, 17, 30]}, "4 labels but only 3 time steps"),
        ("loss", {"labels": [[0, 4, 1]] * 6}, "follows the blank"),
        ("loss", {"labels": [[-2]] * 6}, "is negative"),
        ("loss", {"labels": [[1]] * 7}, "outside the shape"),
        ("greedy", {"lengths": [31] * 6}, r"not in \[0, 30\]"),
        ("greedy", {"lengths": [3]}, "sequence_length has shape"),
        ("greedy", {"logits": normal(30, 6, 1)}, "blank_index -2"),
        ("beams", {"logits": normal(0, 6, 5)}, "must have a time step"),
        ("beams", {"logits": np.full((30, 6, 5), np.nan)}, "hold NaN"),
        ("beams_float64", {"lengths": [1] * 6}, "has only 5 paths"),
    ],
)
def test_bad_input_is_refused(cases, name, changes, message):
    cases.check_refused(name, changes, message)
