#!/usr/bin/env python3
"""Select one of a network's recognisers for decoding, or restrict its universal recogniser to one language's phones."""

from argparse import Namespace
from pathlib import Path

import numpy as np

from phonolid.acoustic.mapped_recogniser import MappedRecogniser, assign_source_phones
from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR
from phonolid.acoustic.training import collect_phone_inventory
from phonolid.common.archive import save_archive
from phonolid.common.errors import CorpusError
from phonolid.corpus import read_kaldi
from phonolid.encoders.universal.recogniser import UNIVERSAL, load_neural_recogniser
from phonolid.lm.inventory import convert_phone
from phonolid_recipe.stage import Stage

# The exponent of the phone priors by which the posteriors are divided. A value of 1 would overweight rare phones.
PRIOR_SCALE = 0.5
# Subtracted from each frame of a phone that the source lacks. Otherwise it would tie with the phone that replaces it.
SUBSTITUTE_PENALTY = 0.001


def get_log_priors(name: str, phone_count: int) -> np.ndarray:
    """Return the log priors of a recogniser's phones. CTC has no frame alignments, so the universal one's are 0."""
    if name == UNIVERSAL:
        return np.zeros(phone_count)
    acoustic_model = AcousticModel.load_shipped()  # Whisper's head is distilled from it, and has the same priors.
    return acoustic_model.log_priors[acoustic_model.output_slices[acoustic_model.names.index(name)]]


def find_pronunciation(phone: str, source_phones: tuple[str, ...], data_directory: Path) -> tuple[str, ...]:
    """Return the source phones that express `phone`, a phone of the transcripts in `data_directory`."""
    pronunciation = convert_phone(phone, source_phones)
    if not pronunciation:
        raise CorpusError(
            f'{data_directory}: the neural recogniser has no substitute for the phone "{phone}". '
            "Write the transcripts and the lexicon in IPA, or set `acoustic_model: gmm`."
        )
    return pronunciation


def main(args: Namespace, output_directory: Path) -> None:
    source = load_neural_recogniser(args.network, args.name)
    phones = collect_phone_inventory(args.phones, read_kaldi(args.phones)) if args.phones else source.phones
    pronunciations = [find_pronunciation(phone, source.phones, args.phones) for phone in phones]
    source_phone_ids = assign_source_phones(pronunciations, source.phones)
    log_priors = get_log_priors(args.name, len(source.phones))[source_phone_ids[0]]
    is_substituted = np.isin(phones, source.phones, invert=True)
    phone_offsets = -PRIOR_SCALE * log_priors / SUBSAMPLING_FACTOR - SUBSTITUTE_PENALTY * is_substituted
    recogniser = MappedRecogniser(
        source,
        args.network,
        phones,
        source_phone_ids,
        phone_offsets=(args.scale * phone_offsets).astype(np.float32),
        acoustic_scale=args.scale,
        insertion_penalty=args.scale * source.insertion_penalty,
    )
    save_archive(output_directory / "all.phonolid", recogniser)


if __name__ == "__main__":
    stage = Stage(__doc__, "--network")
    stage.add_argument("--name", default=UNIVERSAL, help="Select this recogniser. The default is %(default)s.")
    stage.add_argument(
        "--phones",
        type=Path,
        nargs="?",
        metavar="DATA",
        help="Use the phone inventory of this output directory of prepare_phones.py instead of the recogniser's.",
    )
    stage.add_argument(
        "--scale",
        type=float,
        default=12,
        help="Multiply the log posteriors by this factor. The default is %(default)s.",
    )
    stage.run(main)
