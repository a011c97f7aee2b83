"""Saves a pretrained model of the Hugging Face hub, with its whole loop of generation.

    python export.py text distilbert/distilgpt2 distilgpt2
    python export.py speech openai/whisper-tiny whisper

Only this script needs TensorFlow. run.py runs what it writes.
"""

import argparse
from typing import Any

import tensorflow as tf
import transformers


def text_model(name: str, options: dict[str, Any]) -> tuple[Any, Any]:
    """A decoder, such as GPT-2, which continues a prompt of any length."""
    net = transformers.TFAutoModelForCausalLM.from_pretrained(name)

    @tf.function(input_signature=[tf.TensorSpec([1, None], tf.int32)])
    def generate(prompt: tf.Tensor) -> dict[str, tf.Tensor]:
        mask, end = tf.ones_like(prompt), net.config.eos_token_id
        return {"tokens": net.generate(prompt, attention_mask=mask, pad_token_id=end, **options)}

    return net, generate


def log_mel_spectrogram(samples: tf.Tensor, features: Any) -> tf.Tensor:
    """Whisper's input: the first 30 seconds, as bands by frames."""
    samples = tf.pad(samples, [[0, features.n_samples]])[: features.n_samples]
    samples = tf.ensure_shape(samples, [features.n_samples])
    centred = tf.pad(samples, [[features.n_fft // 2] * 2], "REFLECT")
    spectrum = tf.signal.stft(centred, features.n_fft, features.hop_length, features.n_fft)[:-1]
    bands = tf.abs(spectrum) ** 2 @ tf.constant(features.mel_filters, tf.float32)
    level = tf.math.log(tf.maximum(bands, 1e-10)) / tf.math.log(10.0)
    return tf.transpose(tf.maximum(level, tf.reduce_max(level) - 8) + 4) / 4


def speech_model(name: str, options: dict[str, Any]) -> tuple[Any, Any]:
    """Whisper, which writes down the English in a WAV file."""
    net = transformers.TFWhisperForConditionalGeneration.from_pretrained(name)
    features = transformers.WhisperFeatureExtractor.from_pretrained(name)

    @tf.function(input_signature=[tf.TensorSpec([], tf.string)])
    def generate(wav: tf.Tensor) -> dict[str, tf.Tensor]:
        samples, rate = tf.audio.decode_wav(wav, desired_channels=1)
        tf.debugging.assert_equal(rate, features.sampling_rate, "resample the sound to 16 kHz")
        bands = log_mel_spectrogram(samples[:, 0], features)[None]
        return {"tokens": net.generate(bands, **options)}

    return net, generate


def main() -> None:
    kinds = {"text": text_model, "speech": speech_model}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("kind", choices=kinds)
    parser.add_argument("name", help="the model's name on the hub, or its folder")
    parser.add_argument("folder", help="where to write the SavedModel")
    parser.add_argument("--tokens", type=int, default=32, help="the most tokens to generate")
    parser.add_argument("--beams", type=int, default=1)
    parser.add_argument("--sample", action="store_true", help="draw each token at random")
    args = parser.parse_args()

    options = {"max_new_tokens": args.tokens, "num_beams": args.beams, "do_sample": args.sample}
    net, generate = kinds[args.kind](args.name, options)
    # Saving only the variables spares tracing each Keras layer again.
    root = tf.Module()
    root.weights = list(net.variables)
    tf.saved_model.save(root, args.folder, generate)
    tokenizer = transformers.AutoTokenizer.from_pretrained(args.name)
    tokenizer.backend_tokenizer.save(f"{args.folder}/tokenizer.json")


if __name__ == "__main__":
    main()
