#!/usr/bin/env python3
"""Write distinct random sentences from a demo grammar to text.txt, one per line."""

import random
from argparse import Namespace
from pathlib import Path

from demo_grammar import Grammar
from phonolid_recipe.stage import Stage


def main(args: Namespace, output_directory: Path) -> None:
    sentences = Grammar.read(args.grammar).generate_sentences(args.symbol, args.sentences, random.Random("text"))
    (output_directory / "text.txt").write_text("".join(f"{sentence}\n" for sentence in sentences), encoding="utf-8")


if __name__ == "__main__":
    stage = Stage(__doc__)
    stage.add_argument("--symbol", required=True, help="Expand this start symbol of the grammar.")
    stage.add_argument(
        "--sentences", type=int, default=5000, metavar="N", help="Write N sentences. The default is %(default)s."
    )
    stage.add_argument("grammar", type=Path, help="The grammar, a YAML file such as those in data/demo.")
    stage.run(main)
