"""Generates text with a model that export.py wrote. It needs only statelift and tokenizers.

python run.py distilgpt2 "The capital of France is"
python run.py whisper speech.wav
"""

import argparse
from pathlib import Path

import statelift
from tokenizers import Tokenizer


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("inputs", nargs="+", help="prompts, or WAV files for a model of speech")
    args = parser.parse_args()

    generate = statelift.load(args.folder).signatures["serving_default"]
    tokenizer = Tokenizer.from_file(str(args.folder / "tokenizer.json"))
    for given in args.inputs:
        if "wav" in generate.inputs:
            outputs = generate(wav=Path(given).read_bytes())
        else:
            outputs = generate(prompt=[tokenizer.encode(given).ids])
        print(tokenizer.decode(outputs["tokens"][0].tolist()).strip())


if __name__ == "__main__":
    main()
