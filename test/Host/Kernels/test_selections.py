"""Ops that pick elements by their values, against TensorFlow."""

import numpy as np
import pytest
import tensorflow as tf
from case_table import ExampleTable
from harness import normal

ops = tf.raw_ops
random = np.random.default_rng(0)

EXAMPLES = {
    "ints": np.array([4, -1, 4, 0, 7, -1, 4], np.int32),
    "odd": np.array([np.nan, -0.0, 1.5, 0.0, np.nan, np.inf, 1.5], np.float32),
    "words": np.array([b"a", b"", b"ab", b"a", b"b", b"", b"a\0"], object),
    "cube": random.integers(0, 2, (2, 9, 1)),
    "parts": np.array([2, 0, 2, 2, 0, 0, 2], np.int32),
    "axis": np.array([-2]),
    # Corners come in either order, and some boxes are outside the image.
    "boxes": random.uniform(-0.2, 1.2, (60, 4)).astype(np.float32),
    "scores": normal(60),
    "class_boxes": random.uniform(-0.2, 1.2, (2, 20, 3, 4)).astype(np.float32),
    # TensorFlow mistakes its own padding for a detection if a score is below -1.
    "class_scores": random.uniform(0, 1, (2, 20, 3)).astype(np.float32),
    "limit": np.array(12, np.int32),
    "overlap": np.array(0.3, np.float32),
}
EMPTY = {
    **dict.fromkeys(["ints", "odd", "words", "parts", "scores"], ()),
    "cube": np.zeros((2, 0, 1)),
    "boxes": np.zeros((0, 4)),
    "class_boxes": np.zeros((2, 0, 3, 4)),
    "class_scores": np.zeros((2, 0, 3)),
}

CASES = {
    "where": lambda cube, odd: (tf.where(cube > 0), tf.where(cube), tf.where(odd)),
    "where_complex": lambda odd: tf.where(tf.complex(0.0, odd)),
    "boolean_mask": lambda ints, odd: tf.boolean_mask(odd, ints > 0),
    "unique": lambda ints, odd, words: (
        tf.unique(ints, tf.int64),
        tf.unique(odd),
        tf.unique(words),
        tf.unique(ints > 0),
    ),
    "unique_with_counts": lambda ints, words: (
        tf.unique_with_counts(ints),
        tf.unique_with_counts(words),
    ),
    "unique_slices": lambda cube, axis: ops.UniqueWithCountsV2(x=cube, axis=axis),
    "unique_rows_of_strings": lambda words: ops.UniqueV2(
        x=tf.stack([words, words[::-1]], 1), axis=[0]
    ),
    "list_diff": lambda ints, odd, words: [ops.ListDiff(x=x, y=x[:2]) for x in (ints, odd, words)],
    "partition": lambda words, parts: tf.dynamic_partition(words, parts, 3),
    "partition_rows": lambda cube: tf.dynamic_partition(cube, tf.cast(cube[..., 0], tf.int32), 2),
    "partition_by_scalar": lambda odd: tf.dynamic_partition(odd, 1, 2),
    "suppression_v1": lambda boxes, scores, limit: ops.NonMaxSuppression(
        boxes=boxes, scores=scores, max_output_size=limit, iou_threshold=0.2
    ),
    "suppression_v2": lambda boxes, scores, limit, overlap: ops.NonMaxSuppressionV2(
        boxes=boxes, scores=scores, max_output_size=limit, iou_threshold=overlap
    ),
    "suppression": lambda boxes, scores, limit, overlap: tf.image.non_max_suppression(
        boxes, scores, limit, overlap, 0.5
    ),
    "suppression_of_ties": lambda boxes, scores: tf.image.non_max_suppression(
        boxes, tf.round(scores), 99, 0.0
    ),
    "suppression_padded": lambda boxes, scores: ops.NonMaxSuppressionV4(
        boxes=boxes,
        scores=scores,
        max_output_size=40,
        iou_threshold=0.1,
        score_threshold=0.0,
        pad_to_max_output_size=True,
    ),
    "suppression_soft": lambda boxes, scores, overlap: [
        tf.image.non_max_suppression_with_scores(boxes, scores, 50, overlap, lowest, sigma)
        for lowest, sigma in [(0.1, 0.5), (-1.0, 0.2), (0.0, 0.0)]
    ],
    "suppression_by_overlaps": lambda boxes, scores: tf.image.non_max_suppression_overlaps(
        boxes[:, :1] * boxes[:, 1], scores, 20, 0.4
    ),
    "combined": lambda class_boxes, class_scores, limit, overlap: (
        tf.image.combined_non_max_suppression(class_boxes, class_scores, 5, limit, overlap, 0.7)
    ),
    "combined_with_shared_boxes": lambda class_boxes, class_scores: (
        tf.image.combined_non_max_suppression(
            class_boxes[:, :, :1], class_scores, 9, 99, 0.1, pad_per_class=True, clip_boxes=False
        )
    ),
    "segments": lambda ints, parts: [
        op(ints, tf.cumsum(parts)) for op in (tf.math.segment_sum, tf.math.segment_max)
    ],
}


@pytest.fixture(scope="module")
def cases(tmp_path_factory):
    return ExampleTable(tmp_path_factory.mktemp("shapes"), CASES, EXAMPLES)


@pytest.mark.parametrize("changes", [{}, EMPTY], ids=["full", "empty"])
@pytest.mark.parametrize("name", CASES)
def test_matches_tensorflow(cases, name, changes):
    cases.check(name, changes)


@pytest.mark.parametrize(
    ("name", "changes", "message"),
    [
        ("unique_slices", {"axis": [3]}, "has no axis 3"),
        ("unique_slices", {"axis": []}, "must have rank 1"),
        ("partition", {"parts": [0, 1, 2, 3, 0, 0, 0]}, r"partition 3 is not in \[0, 3\)"),
        ("partition", {"parts": [0, 1]}, "do not fit data"),
        ("suppression", {"scores": [1.0]}, "do not fit"),
        ("suppression", {"boxes": np.zeros((60, 3))}, "do not fit"),
        ("suppression", {"limit": -1}, "asked for -1 boxes"),
        ("suppression", {"overlap": 1.5}, r"must be in \[0, 1\]"),
        ("combined", {"class_boxes": np.zeros((2, 20, 2, 4))}, "do not fit boxes"),
        ("combined", {"limit": 0}, "must be positive"),
        ("segments", {"parts": [2, -1, 0, 0, 0, 0, 0]}, "below the one before"),
    ],
)
def test_bad_input_is_refused(cases, name, changes, message):
    cases.check_refused(name, changes, message)
