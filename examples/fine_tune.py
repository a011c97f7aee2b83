"""Fine-tunes an exported Keras model with Optax on four devices, and saves it as a SavedModel.

    python examples/fine_tune.py FOLDER

It needs TensorFlow, JAX and Optax. TensorFlow only writes the first model and scores both.
"""

import sys
from pathlib import Path
from typing import Any

import jax
import keras
import numpy as np
import optax
import statelift
import tensorflow as tf
from jax.sharding import NamedSharding, PartitionSpec

jax.config.update("jax_num_cpu_devices", 4)
random = np.random.default_rng(0)


def stripes(count: int) -> tuple[np.ndarray, np.ndarray]:
    """Returns noisy images of one bright line, with the label 1 where that is upright."""
    images = random.normal(0, 0.3, (count, 8, 8, 1)).astype(np.float32)
    images[np.arange(count), random.integers(8, size=count)] += 1
    labels = random.integers(2, size=count, dtype=np.int32)
    images[labels == 1] = images[labels == 1].swapaxes(1, 2)
    return images, labels


def export_keras_model(path: Path) -> None:
    keras.utils.set_random_seed(0)
    layers = [
        keras.Input((8, 8, 1), name="image"),
        keras.layers.Conv2D(8, 3, activation="relu"),
        keras.layers.GlobalMaxPooling2D(),
        keras.layers.Dense(2),
    ]
    keras.Sequential(layers).export(path, verbose=False)


def fine_tune(source: Path, target: Path) -> None:
    model = statelift.load(source)
    serve = model.signatures["serving_default"].to_jax()
    weights = dict(model.variables)
    optimizer = optax.adam(0.02)

    def loss(weights: Any, images: Any, labels: Any) -> Any:
        _, outputs = serve(weights, image=images)
        return optax.softmax_cross_entropy_with_integer_labels(outputs["output_0"], labels).mean()

    @jax.jit
    def step(weights: Any, moments: Any, images: Any, labels: Any) -> Any:
        updates, moments = optimizer.update(jax.grad(loss)(weights, images, labels), moments)
        return optax.apply_updates(weights, updates), moments

    # Each device has all the weights, and a quarter of each batch.
    mesh = jax.make_mesh((4,), ("batch",))
    whole, split = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("batch"))
    weights, moments = jax.device_put((weights, optimizer.init(weights)), whole)
    for _ in range(60):
        weights, moments = step(weights, moments, *jax.device_put(stripes(64), split))
        # Virtual devices share the processor, so the steps must not queue up.
        jax.block_until_ready(weights)

    model.variables.update(weights)
    model.save(target)


def accuracy_in_tensorflow(path: Path) -> float:
    images, labels = stripes(500)
    loaded = tf.saved_model.load(path)
    return float(np.mean(np.argmax(loaded.serve(images), 1) == labels))


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    export_keras_model(folder / "exported")
    fine_tune(folder / "exported", folder / "tuned")
    for name in "exported", "tuned":
        print(f"accuracy of the {name} model: {accuracy_in_tensorflow(folder / name):.3f}")
