"""Writes the SavedModel that the demo trains: python examples/make_spirals.py examples/spirals

A small network learns to tell three spirals apart. Only this script needs TensorFlow.
"""

import argparse

import numpy as np
import tensorflow as tf

CLASSES, POINTS_PER_CLASS, HIDDEN = 3, 64, 32
LEARNING_RATE = 0.2


def make_data(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    labels = np.repeat(np.arange(CLASSES, dtype=np.int32), POINTS_PER_CLASS)
    radius = np.tile(np.linspace(0.1, 1, POINTS_PER_CLASS), CLASSES)
    angle = 2 * np.pi * labels / CLASSES + 6 * radius + rng.normal(0, 0.15, labels.shape)
    points = np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1)
    return points.astype(np.float32), labels


class Spirals(tf.Module):
    def __init__(self) -> None:
        rng = np.random.default_rng(0)
        self._points, self._labels = make_data(rng)
        self.w1 = tf.Variable(rng.normal(0, 1, (2, HIDDEN)), dtype=tf.float32, name="w1")
        self.b1 = tf.Variable(tf.zeros(HIDDEN), name="b1")
        self.w2 = tf.Variable(rng.normal(0, 0.1, (HIDDEN, CLASSES)), dtype=tf.float32, name="w2")
        self.step = tf.Variable(0, name="step")

    def logits(self, points: tf.Tensor) -> tf.Tensor:
        return tf.tanh(points @ self.w1 + self.b1) @ self.w2

    def loss(self) -> tf.Tensor:
        logits = self.logits(tf.constant(self._points))
        return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(self._labels, logits))

    @tf.function(input_signature=[tf.TensorSpec([], tf.int32)])
    def train(self, steps: tf.Tensor) -> dict[str, tf.Tensor]:
        weights = [self.w1, self.b1, self.w2]
        for _ in tf.range(steps):
            with tf.GradientTape() as tape:
                loss = self.loss()
            for weight, gradient in zip(weights, tape.gradient(loss, weights), strict=True):
                weight.assign_sub(LEARNING_RATE * gradient)
            self.step.assign_add(1)
        return {"loss": self.loss()}

    @tf.function(input_signature=[tf.TensorSpec([None, 2])])
    def predict(self, points: tf.Tensor) -> dict[str, tf.Tensor]:
        return {"classes": tf.argmax(self.logits(points), axis=1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    model = Spirals()
    tf.saved_model.save(model, folder, signatures={"train": model.train, "predict": model.predict})


if __name__ == "__main__":
    main()
