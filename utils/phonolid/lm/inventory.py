"""One IPA inventory for all languages, and the conversion of any language's transcripts to it.

A letter is one base character with its diacritics. A compound phone, such as an affricate or a diphthong, has several.
"""

import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable
from functools import cache
from itertools import chain

from phonolid.common.progress import logger
from phonolid.corpus.utterance import Utterance
from phonolid.lm.articulation import ARTICULATORY_FEATURES
from phonolid.lm.g2p import NoVoiceError, PhoneTranscript, phonemise_with_espeak

MIN_LETTER_COUNT = 40
MIN_COMPOUND_PHONE_COUNT = 200


def phonemise_utterances(utterances: Iterable[Utterance]) -> dict[str, PhoneTranscript]:
    """Return espeak-ng's IPA transcript of each utterance, by id. Those that it cannot read are omitted."""
    texts_by_language: defaultdict[str, dict[str, str]] = defaultdict(dict)
    for utterance in utterances:
        if utterance.text:
            texts_by_language[utterance.language][utterance.id] = utterance.text
    transcripts_by_id: dict[str, PhoneTranscript] = {}
    for language, texts in texts_by_language.items():
        try:
            transcripts = phonemise_with_espeak(list(texts.values()), language)
        except NoVoiceError:
            logger.info('espeak-ng has no voice for "%s", so its %d utterances are skipped.', language, len(texts))
            continue
        transcripts_by_id |= {key: words for key, words in zip(texts, transcripts, strict=True) if words}
    return transcripts_by_id


def build_inventory(transcripts: Iterable[PhoneTranscript]) -> tuple[str, ...]:
    """Return the sorted phones that are frequent enough in `transcripts` to train on.

    A compound phone with fewer than MIN_COMPOUND_PHONE_COUNT tokens is counted as its letters. A letter needs
    MIN_LETTER_COUNT tokens.
    """
    phone_counts = Counter(phone for transcript in transcripts for word in transcript for phone in word)
    compound_phones = []
    letter_counts: Counter[str] = Counter()
    for phone, count in phone_counts.items():
        letters = _split_letters(phone)
        if len(letters) > 1 and count >= MIN_COMPOUND_PHONE_COUNT:
            compound_phones.append(phone)
        else:
            for letter in letters:
                letter_counts[letter] += count
    frequent_letters = [letter for letter, count in letter_counts.items() if count >= MIN_LETTER_COUNT]
    return tuple(sorted(compound_phones + frequent_letters))


def convert_transcript(transcript: PhoneTranscript, inventory: tuple[str, ...]) -> PhoneTranscript:
    """Express `transcript` in the phones of `inventory`, using `convert_phone`. Words that become empty are removed."""
    words = (list(chain.from_iterable(convert_phone(phone, inventory) for phone in word)) for word in transcript)
    return [word for word in words if word]


def convert_to_phone_ids(transcript: PhoneTranscript, inventory: tuple[str, ...]) -> list[int]:
    """Return the index in `inventory` of each phone of `convert_transcript`, without word boundaries."""
    return [inventory.index(phone) for word in convert_transcript(transcript, inventory) for phone in word]


@cache
def convert_phone(phone: str, inventory: tuple[str, ...]) -> tuple[str, ...]:
    """Express one IPA phone in the phones of `inventory`.

    A letter that `inventory` lacks loses its diacritics or, failing that, is replaced by the letter with the most
    similar articulatory features. A character that is not IPA is removed. The letters are then grouped from the left
    into the longest phones of `inventory`.
    """
    if phone in inventory:
        return (phone,)
    substitutes = (_find_nearest_letter(letter, inventory) for letter in _split_letters(phone))
    letters = [letter for letter in substitutes if letter]
    phones = []
    while letters:
        letter_count = max(count for count in range(1, len(letters) + 1) if "".join(letters[:count]) in inventory)
        phones.append("".join(letters[:letter_count]))
        del letters[:letter_count]
    return tuple(phones)


def _split_letters(phone: str) -> list[str]:
    letters: list[str] = []
    for character in phone:
        if letters and unicodedata.combining(character):
            letters[-1] += character
        else:
            letters.append(character)
    return letters


def _get_features(character: str) -> set[str]:
    return {feature for feature, characters in ARTICULATORY_FEATURES.items() if character in characters}


def _find_nearest_letter(letter: str, inventory: tuple[str, ...]) -> str | None:
    if letter in inventory:
        return letter
    # ç is a letter of its own, and must not be decomposed to c.
    base_character = letter[0] if _get_features(letter[0]) else unicodedata.normalize("NFD", letter)[0]
    if base_character in inventory:
        return base_character
    features = _get_features(base_character)
    candidates = [phone for phone in inventory if len(phone) == 1 and _get_features(phone)]
    if not features or not candidates:
        return None
    return min(candidates, key=lambda candidate: len(features ^ _get_features(candidate)))
