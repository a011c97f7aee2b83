"""Writes the SavedModel that stream.cpp runs: python make_denoiser.py denoiser

It takes steady noise out of a stream of audio. Only this script needs TensorFlow.
"""

import argparse

import numpy as np
import tensorflow as tf

FRAME = 256
# The square root of a Hann window, since it is applied twice. Its overlapping halves sum to one.
WINDOW = np.sin(np.pi * np.arange(2 * FRAME) / (2 * FRAME)).astype(np.float32)
SMOOTHING = 0.8
NOISE_RISE = 1.01
# The least of the power lies well below its mean, and stray peaks should go too.
OVERSUBTRACTION = 6.0
SILENCE, LEAST_GAIN = 1e-9, 0.1


class Denoiser(tf.Module):
    def __init__(self) -> None:
        self.previous = tf.Variable(tf.zeros(FRAME), name="previous")
        self.overlap = tf.Variable(tf.zeros(FRAME), name="overlap")
        self.power = tf.Variable(tf.zeros(FRAME + 1), name="power")
        self.noise = tf.Variable(tf.zeros(FRAME + 1), name="noise")
        self.frames = tf.Variable(0, dtype=tf.int64, name="frames")

    def follow_noise(self, power: tf.Tensor) -> tf.Tensor:
        """The noise in each band falls with the power at once, and rises slowly."""
        self.power.assign(SMOOTHING * self.power + (1 - SMOOTHING) * power + SILENCE)
        if self.frames.assign_add(1) < 8:
            self.noise.assign(self.power)
        else:
            self.noise.assign(tf.minimum(self.power, NOISE_RISE * self.noise))
        return self.noise.read_value()

    @tf.function(input_signature=[tf.TensorSpec([FRAME])])
    def __call__(self, frame: tf.Tensor) -> dict[str, tf.Tensor]:
        spectrum = tf.signal.rfft(WINDOW * tf.concat([self.previous, frame], 0))
        self.previous.assign(frame)

        power = tf.square(tf.abs(spectrum))
        noise = self.follow_noise(power)
        gain = tf.maximum(1 - OVERSUBTRACTION * noise / (power + SILENCE), LEAST_GAIN)

        first, second = tf.split(WINDOW * tf.signal.irfft(spectrum * tf.complex(gain, 0.0)), 2)
        clean = self.overlap + first
        self.overlap.assign(second)
        return {"clean": clean}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    folder = parser.parse_args().folder
    model = Denoiser()
    tf.saved_model.save(model, folder, signatures=model.__call__)


if __name__ == "__main__":
    main()
