"""Articulatory features of IPA letters, which map the text of any language to the phones of any recogniser."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

SILENCE_LETTER = "#"
# The letters that have each binary feature.
ARTICULATORY_FEATURES = {
    "vowel": "aɐɑɒæeɛəɘɚɜiɪɨᵻoɔøœɵuʊʉɯɤʌyʏ",
    "high": "iɪɨᵻuʊʉɯyʏjwɥ",
    "mid": "eɛəɘɚɜoɔøœɵɤʌ",
    "low": "aɐɑɒæʌ",
    "front": "eɛæiɪøœyʏjɥ",
    "central": "aɐəɘɚɜɨᵻɵʉ",
    "back": "ɑɒoɔuʊɯɤʌw",
    "rounded": "ɒoɔøœɵuʊʉyʏwɥ",
    "lax": "ɪʊʏəɐᵻɛɔ",
    "stop": "pbtdʈɖcɟkɡqɢʔɓɗʄɠ",
    "fricative": "ɸβfvθðszʃʒʂʐɕʑçʝxɣχʁħʕhɦɬɮ",
    "sibilant": "szʃʒʂʐɕʑ",
    "nasal": "mɱnɳɲŋɴ\u0303",
    "lateral": "lɫɭʎɬɮ",
    "rhotic": "rɾɹɻɽʀʁɚ",
    "approximant": "jwɥʋɹɻβðɣʝɰ",
    "voiceless": "ptʈckqʔɸfθsʃʂɕçxχħhɬ",
    "voiced": "bdɖɟɡɢɓɗʄɠβvðzʒʐʑʝɣʁʕɦɮ",
    "labial": "pbmɱɸβfvʋɓw",
    "alveolar": "tdnszlɫrɾɹθðɗɬɮ",
    "postalveolar": "ʃʒʂʐɕʑʈɖɳɭɻɽ",
    "palatal": "cɟɲʎçʝjɕʑʄ",
    "velar": "kɡŋxɣɫqɢχʁʀɴɠɰ",
    "glottal": "ʔhɦħʕ",
    "silence": SILENCE_LETTER,
}
LETTER_IDS = {letter: index for index, letter in enumerate(sorted(set("".join(ARTICULATORY_FEATURES.values()))))}


@dataclass(frozen=True)
class LetterMappingOptions:
    """Options of `compute_sqrt_bigram_frequencies`. The pretrained model was fitted with the defaults.

    Attributes:
        temperature: P(phone | letter) is proportional to exp(−distance / temperature), where the distance is the
            number of articulatory features that differ.
        chunk_letter_count: The length of a chunk of text, which matches the phone count of a chunk of speech.
    """

    temperature: float = 0.7
    chunk_letter_count: int = 50


DEFAULT_LETTER_MAPPING_OPTIONS = LetterMappingOptions()


def encode_ipa_letters(ipa: str) -> list[int]:
    """Return the id of each letter of `ipa`. Characters that are not in LETTER_IDS are skipped."""
    decomposed = unicodedata.normalize("NFD", ipa).replace("c\u0327", "ç").replace("g", "ɡ")
    return [LETTER_IDS[letter] for letter in decomposed if letter in LETTER_IDS]


def compute_sqrt_bigram_frequencies(
    letters: Sequence[int],
    inventories: Sequence[tuple[str, ...]],
    options: LetterMappingOptions = DEFAULT_LETTER_MAPPING_OPTIONS,
) -> np.ndarray:
    """Predict the phone bigram features that recognisers would compute for a reading of a text.

    Each letter is replaced by a distribution over the articulatorily similar phones of each inventory.

    Args:
        letters: The text, from `encode_ipa_letters`. It must have at least 2 letters.
        inventories: The phone names of each recogniser, with silence first.
        options: The temperature of the distributions, and the chunk length.

    Returns:
        The square roots of the relative bigram frequencies, averaged over chunks. The (phone_count, phone_count)
        matrices of all inventories are flattened and concatenated.
    """
    chunk_count = max(1, round(len(letters) / options.chunk_letter_count))
    chunks = np.array_split(np.array(letters), chunk_count)
    matrices = []
    for phones in inventories:
        phone_probs = _compute_phone_probs(phones, options.temperature)
        chunk_probs = (phone_probs[chunk] for chunk in chunks)
        matrices.append(
            sum(np.sqrt(probs[:-1].T @ probs[1:] / (len(probs) - 1)) for probs in chunk_probs) / chunk_count
        )
    return np.concatenate(matrices, axis=None)


def compute_phone_similarities(phones: tuple[str, ...]) -> np.ndarray:
    """Return a distribution over similar phones for each of `phones` but the first, which is silence.

    The result has shape (len(phones) − 1, len(phones) − 1). A phone without IPA letters is similar only to itself.
    """
    phone_probs = _compute_phone_probs(phones, DEFAULT_LETTER_MAPPING_OPTIONS.temperature)[:, 1:]
    similarities = np.eye(len(phones) - 1)
    for row, phone in zip(similarities, phones[1:], strict=True):
        if letters := encode_ipa_letters(phone):
            row[:] = phone_probs[letters].mean(axis=0)
    return similarities


@cache
def _compute_phone_probs(phones: tuple[str, ...], temperature: float) -> np.ndarray:
    """Return P(phone | letter), shape (letter_count, phone_count). The first phone is silence."""
    features = np.array([[letter in members for members in ARTICULATORY_FEATURES.values()] for letter in LETTER_IDS])
    # Two different letters are a further 0.5 apart, so that an exact match is preferred among equal features.
    letter_distances = (features[:, None] != features).sum(axis=2) + (1 - np.eye(len(features))) / 2
    phone_distances = []
    for phone in (SILENCE_LETTER, *phones[1:]):
        phone_letters = [] if phone[-1].isdigit() else encode_ipa_letters(phone)  # A numbered unit is not IPA.
        if phone_letters:
            multi_letter_penalty = 1 if len(phone_letters) > 1 else 0
            phone_distances.append(letter_distances[:, phone_letters].mean(axis=1) + multi_letter_penalty)
        else:
            phone_distances.append(np.full(len(LETTER_IDS), np.inf))
    similarities = np.exp(-np.transpose(phone_distances) / temperature)
    return (similarities / similarities.sum(axis=1, keepdims=True)).astype(np.float32)
