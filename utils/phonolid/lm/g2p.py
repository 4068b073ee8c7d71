"""Grapheme-to-phoneme conversion with espeak-ng or a lexicon, and reduction of the resulting phone inventory."""

import os
import re
import shutil
import subprocess
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path

from phonolid.common.errors import DependencyError, InvalidArgumentError

PhoneTranscript = list[list[str]]  # The phones of each word of a sentence.

MANDARIN_VOICE = "cmn-latn-pinyin"  # The plain voice "cmn" reads pinyin as English.
# The languages whose voice is not the primary subtag of their code.
VOICE_OVERRIDES = {"en": "en-us", "zh-CN": MANDARIN_VOICE, "zh-HK": "yue", "zh-TW": MANDARIN_VOICE, "no": "nb"}

_ESPEAK_PROGRAM = "espeak-ng"
_TONAL_VOICES = {MANDARIN_VOICE, "yue", "vi", "th"}  # These write tone 3 as the vowel ɜ.
# A phoneme string that precedes each sentence in the input, because one sentence may produce several output lines.
_SENTENCE_DELIMITER = "[[p'apa,papa,papa]]"
# espeak-ng synthesises audio even with -q, so a high speaking rate makes the conversion faster.
_IPA_ARGUMENTS = ("-q", "-s", "440", "--ipa", "--sep=_")
# A language switch such as "(en)", an unknown phoneme, or invalid UTF-8.
_CONVERSION_FAILURE_PATTERN = re.compile(r"[(?\ufffd]")
# Some voices leave ASCII phoneme names in their IPA output.
_ASCII_TO_IPA = {"s.": "ʂ", "S": "ʃ", "Z": "ʒ", "N": "ŋ", "A": "ɑ", "X": "x", "g": "ɡ", "onɡ": "oŋ", "nɡ": "ŋ"}
_ASCII_PHONE_PATTERN = re.compile("|".join(map(re.escape, _ASCII_TO_IPA)))
# The diacritics that distinguish phones: nasalisation, apical and laminal (Basque's two s), and the cedilla of ç.
# All others, such as stress, tone and length, are removed, because they would multiply the size of the inventory.
_PHONEMIC_DIACRITICS = "\u0303\u033a\u033b\u0327"


class NoVoiceError(InvalidArgumentError):
    """espeak-ng does not have the requested voice."""


def get_espeak_voice(language: str) -> str:
    """Return the espeak-ng voice for a language code or locale. The voice is not checked for existence."""
    return VOICE_OVERRIDES.get(language, language.split("-")[0])


def _find_espeak_executable() -> str:
    """Search PATH, and then the directories of the Windows installer, Homebrew and MacPorts, which PATH may lack."""
    windows_roots = [os.environ[name] for name in ("PROGRAMFILES", "PROGRAMFILES(X86)") if name in os.environ]
    directories = [str(Path(root, "eSpeak NG")) for root in windows_roots]
    directories += ["/opt/homebrew/bin", "/usr/local/bin", "/opt/local/bin"]
    executable = shutil.which(_ESPEAK_PROGRAM) or shutil.which(_ESPEAK_PROGRAM, path=os.pathsep.join(directories))
    if executable is None:
        raise DependencyError(
            "espeak-ng is not installed, or is not on PATH. Install it with your system's package manager."
        )
    return executable


def run_espeak(voice: str, options: Sequence[str], text: str) -> bytes:
    """Run the espeak-ng program.

    Args:
        voice: The value of its `-v` argument.
        options: Its other arguments.
        text: Its standard input.

    Returns:
        Its standard output.

    Raises:
        DependencyError: If espeak-ng is not installed.
        NoVoiceError: If it exits with an error, which it does for an unknown `voice`.
    """
    command = [_find_espeak_executable(), "-v", voice, *options]
    process = subprocess.run(command, input=text.encode(), capture_output=True, check=False)
    if process.returncode:
        raise NoVoiceError(f'espeak-ng has no voice "{voice}". See `espeak-ng --voices`, or provide a lexicon.')
    return process.stdout


def list_espeak_voices() -> list[str]:
    """Return the lower-case language tag of each installed voice, such as `eu` or `pt-br`.

    Raises:
        DependencyError: If espeak-ng is not installed.
    """
    process = subprocess.run([_find_espeak_executable(), "--voices"], capture_output=True, check=False)
    rows = [line.split() for line in process.stdout.decode(errors="replace").splitlines()[1:]]
    return [row[1].lower() for row in rows if len(row) > 1]


def phonemise_with_espeak(
    sentences: Sequence[str], language: str, *, voice: str | None = None
) -> list[PhoneTranscript | None]:
    """Convert sentences to IPA phones with one run of espeak-ng.

    Args:
        sentences: The text of each sentence.
        language: A language code or locale.
        voice: The espeak-ng voice. The default is `get_espeak_voice(language)`.

    Returns:
        The transcript of each sentence. It is None if the sentence has no phones, or if espeak-ng reads a part of it
        as another language.

    Raises:
        DependencyError: If espeak-ng is not installed, or if its output cannot be matched to `sentences`.
        NoVoiceError: If the voice does not exist.
    """
    voice = voice or get_espeak_voice(language)
    # Square brackets would start phoneme input, and control characters would start embedded commands or new lines.
    plain_sentences = (re.sub(r"[\[\]\x00-\x1f]", " ", sentence) for sentence in sentences)
    text = "".join(f"{_SENTENCE_DELIMITER}\n{sentence}\n" for sentence in plain_sentences)
    output = run_espeak(voice, _IPA_ARGUMENTS, text).decode(errors="replace")
    delimiter_line = output.partition("\n")[0] + "\n"
    ipa_sentences = output.split(delimiter_line)[1:]
    if len(ipa_sentences) != len(sentences):
        raise DependencyError(
            f'espeak-ng returned {len(ipa_sentences)} transcripts for {len(sentences)} sentences with voice "{voice}". '
            f'Provide a lexicon for "{language}".'
        )
    return [_parse_espeak_ipa(ipa, is_tonal=voice in _TONAL_VOICES) for ipa in ipa_sentences]


def _parse_espeak_ipa(ipa: str, *, is_tonal: bool) -> PhoneTranscript | None:
    """Split espeak-ng's output for one sentence into words and phones, without stress, tone or length marks."""
    if _CONVERSION_FAILURE_PATTERN.search(ipa):
        return None
    ipa = _ASCII_PHONE_PATTERN.sub(lambda match: _ASCII_TO_IPA[match[0]], ipa)
    if is_tonal:
        ipa = ipa.replace("ɜ", "")
    ipa = "".join(
        character
        for character in unicodedata.normalize("NFD", ipa)
        if character in "_ \n" + _PHONEMIC_DIACRITICS or unicodedata.category(character) in ("Ll", "Lo")
    )
    ipa = re.sub(r"([^\W_])\1", r"\1", unicodedata.normalize("NFC", ipa))  # A doubled letter also marks length.
    words = ([phone for phone in word.split("_") if phone] for word in ipa.split())
    return [phones for phones in words if phones] or None


def phonemise_with_lexicon(
    sentences: Sequence[str], lexicon: Mapping[str, Sequence[str]]
) -> list[PhoneTranscript | None]:
    """Convert sentences to phones by lexicon look-up.

    Args:
        sentences: The text of each sentence.
        lexicon: The phones of each case-folded NFC word.

    Returns:
        The transcript of each sentence. It is None if the sentence has no words, or an out-of-vocabulary word.
    """

    def convert_sentence(sentence: str) -> PhoneTranscript | None:
        words = tokenise_words(sentence, lexicon)
        if not words or not all(word in lexicon for word in words):
            return None
        return [list(lexicon[word]) for word in words]

    return [convert_sentence(sentence) for sentence in sentences]


def tokenise_words(sentence: str, lexicon: Collection[str]) -> list[str]:
    """Split `sentence` into case-folded NFC words. Outer punctuation is stripped unless `lexicon` lists the token."""
    tokens = unicodedata.normalize("NFC", sentence.casefold()).split()
    words = (token if token in lexicon else _strip_punctuation(token) for token in tokens)
    return [word for word in words if word]


def _strip_punctuation(token: str) -> str:
    return token.strip("".join(character for character in token if unicodedata.category(character).startswith("P")))


def select_frequent_phones(transcripts: Iterable[PhoneTranscript], min_fraction: float) -> set[str]:
    """Return the phones that account for at least `min_fraction` of all phone tokens in `transcripts`."""
    counts = Counter(phone for transcript in transcripts for word in transcript for phone in word)
    min_count = min_fraction * counts.total()
    return {phone for phone, count in counts.items() if count >= min_count}


def find_substitute_phones(
    phone: str, inventory: Collection[str], similar_phones: Mapping[str, Sequence[str]]
) -> list[str] | None:
    """Express one phone with the phones of an inventory.

    Args:
        phone: The phone to express.
        inventory: The available phones.
        similar_phones: The alternatives to each phone, in order of preference.

    Returns:
        The first of these that `inventory` covers: `phone` itself, a similar phone, or the substitutes of its letters
        without diacritics. None if there is no substitute.
    """
    for candidate in (phone, *similar_phones.get(phone, ())):
        if candidate in inventory:
            return [candidate]
    letters = [letter for letter in unicodedata.normalize("NFD", phone) if not unicodedata.combining(letter)]
    if letters == [phone]:
        return None
    substitutes = []
    for letter in letters:
        letter_substitutes = find_substitute_phones(letter, inventory, similar_phones)
        if letter_substitutes is None:
            return None
        substitutes += letter_substitutes
    return substitutes


def map_to_inventory(
    transcripts: Sequence[PhoneTranscript | None],
    inventory: Collection[str],
    similar_phones: Mapping[str, Sequence[str]],
) -> list[PhoneTranscript | None]:
    """Replace every phone of `transcripts` using `find_substitute_phones`.

    Args:
        transcripts: The transcripts to convert.
        inventory: The available phones.
        similar_phones: The alternatives to each phone, in order of preference.

    Returns:
        The converted transcripts. An element is None if it was None or empty, or has a phone without a substitute.
    """
    used_phones = {phone for transcript in transcripts for word in transcript or () for phone in word}
    substitutes = {phone: find_substitute_phones(phone, inventory, similar_phones) or [] for phone in used_phones}

    def convert_transcript(transcript: PhoneTranscript | None) -> PhoneTranscript | None:
        if not transcript or not all(substitutes[phone] for phone in chain.from_iterable(transcript)):
            return None
        return [[substitute for phone in word for substitute in substitutes[phone]] for word in transcript]

    return [convert_transcript(transcript) for transcript in transcripts]
