"""Conversion of a text file to IPA letters, from which a language can be enrolled without audio."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from phonolid.common.errors import CorpusError, InvalidArgumentError
from phonolid.common.files import read_text
from phonolid.common.language_codes import find_language
from phonolid.lm.articulation import SILENCE_LETTER, encode_ipa_letters
from phonolid.lm.g2p import (
    MANDARIN_VOICE,
    VOICE_OVERRIDES,
    NoVoiceError,
    PhoneTranscript,
    get_espeak_voice,
    list_espeak_voices,
    phonemise_with_espeak,
    tokenise_words,
)
from phonolid.lm.lexicon import read_lexicon

MAX_CHARACTER_COUNT = 120_000  # A longer text is subsampled, which bounds the time of conversion and the n-grams.
MIN_LETTER_COUNT = 200
MIN_ESPEAK_COVERAGE = 0.5  # the fraction of sentences that espeak-ng must convert
MIN_LEXICON_COVERAGE = 0.5  # the fraction of word tokens that a lexicon must list
MAX_NON_IPA_FRACTION = 0.2  # of the letters of a phonemic text, or of its pronunciations in a lexicon

_MAX_EXAMPLE_COUNT = 5  # in an error message
_SENTENCE_BOUNDARY_PATTERN = re.compile(r"\n|(?<=[.!?…])\s|(?<=[。！？।؟])")
# The usual IPA values of graphemes in practical orthographies.
_GRAPHEME_TO_IPA = {"ch": "tʃ", "sh": "ʃ", "zh": "ʒ", "ng": "ŋ", "ny": "ɲ", "ñ": "ɲ", "č": "tʃ", "š": "ʃ", "ž": "ʒ"}
_GRAPHEME_PATTERN = re.compile("|".join(_GRAPHEME_TO_IPA))


class PronunciationError(CorpusError):
    """espeak-ng cannot convert a text, so the text needs another voice, a lexicon, or the `phonemic` flag.

    Attributes:
        language: The name of the text's language.
    """

    def __init__(self, message: str, language: str = "") -> None:
        super().__init__(message)
        self.language = language


@dataclass(frozen=True)
class Text:
    """A file of sentences, and the source of their pronunciation.

    At most one of `voice`, `lexicon` and `phonemic` may be set. By default, espeak-ng converts the text with the voice
    of its language, which may be named by a code (`es`, `spa`), a locale (`es-MX`) or a name (`Spanish`).

    Attributes:
        path: A UTF-8 text file with at least about 20 sentences.
        voice: An espeak-ng voice to use instead of the language's.
        lexicon: The path of a pronunciation lexicon whose phones are IPA.
        phonemic: If true, the letters of the text are read with their IPA values.
    """

    path: str | Path
    voice: str | None = None
    lexicon: str | Path | None = None
    phonemic: bool = False

    def transcribe_sentences(self, language: str) -> list[list[str]]:
        """Read the text and convert it to IPA.

        Args:
            language: The name of the text's language, which selects the default espeak-ng voice.

        Returns:
            The phones of each sentence. For a phonemic text, each item is a whole word.

        Raises:
            InvalidArgumentError: If more than one source of pronunciation is set.
            PronunciationError: If espeak-ng has no matching voice, or fails on most sentences.
            CorpusError: If the text is too short, is not IPA, or is mostly missing from the lexicon.
            DependencyError: If espeak-ng is needed and is not installed.
        """
        sources = [name for name in ("voice", "lexicon", "phonemic") if getattr(self, name)]
        if len(sources) > 1:
            raise InvalidArgumentError(
                f'The text of "{language}" has {len(sources)} sources of pronunciation ({", ".join(sources)}). '
                "Set at most one."
            )
        sentences = _read_sentences(Path(self.path))
        if self.phonemic:
            ipa_sentences = [_convert_phonemic_spelling(sentence).split() for sentence in sentences]
            _check_ipa(ipa_sentences, self.path)
        elif self.lexicon:
            ipa_sentences = self._convert_with_lexicon(sentences, self.lexicon)
            _check_ipa(ipa_sentences, self.lexicon)
        else:
            ipa_sentences = self._convert_with_espeak(sentences, language)
        letter_count = len(encode_ipa_sentences(ipa_sentences))
        if letter_count < MIN_LETTER_COUNT:
            raise CorpusError(
                f"{self.path}: too little text: it gives {letter_count} IPA letters, and the minimum is "
                f"{MIN_LETTER_COUNT}. Provide at least 20 sentences."
            )
        return [[unicodedata.normalize("NFC", phone).replace("g", "ɡ") for phone in phones] for phones in ipa_sentences]

    def _convert_with_espeak(self, sentences: Sequence[str], language: str) -> list[list[str]]:
        remedy = "Specify a voice from `espeak-ng --voices` or a lexicon, or declare the spelling phonemic."
        voice = _select_voice(language, self.voice)
        try:
            transcripts = phonemise_with_espeak(sentences, language, voice=voice)
        except NoVoiceError:
            message = f'{self.path}: espeak-ng cannot read "{self.voice or language}": it has no such voice. {remedy}'
            raise PronunciationError(message, language) from None
        ipa_sentences = [[phone for word in words for phone in word] for words in transcripts if words]
        if len(ipa_sentences) < MIN_ESPEAK_COVERAGE * len(sentences):
            message = (
                f"{self.path}: espeak-ng converted {len(ipa_sentences)} of {len(sentences)} sentences with voice "
                f'"{voice}"; the minimum is {MIN_ESPEAK_COVERAGE:.0%}. {remedy}'
            )
            raise PronunciationError(message, language)
        return ipa_sentences

    def _convert_with_lexicon(self, sentences: Sequence[str], lexicon_path: str | Path) -> list[list[str]]:
        """Convert each sentence, skipping its out-of-vocabulary words."""
        lexicon = read_lexicon(lexicon_path)
        tokenised_sentences = [tokenise_words(sentence, lexicon) for sentence in sentences]
        word_count = sum(map(len, tokenised_sentences))
        oov_counts = Counter(word for words in tokenised_sentences for word in words if word not in lexicon)
        covered_word_count = word_count - oov_counts.total()
        if covered_word_count < MIN_LEXICON_COVERAGE * word_count:
            oov_examples = ", ".join(f'"{word}"' for word, _ in oov_counts.most_common(_MAX_EXAMPLE_COUNT))
            raise CorpusError(
                f"{lexicon_path}: the lexicon covers {covered_word_count} of the {word_count} words in {self.path}; "
                f"the minimum is {MIN_LEXICON_COVERAGE:.0%}. Add the out-of-vocabulary words, such as {oov_examples}."
            )
        return [[phone for word in words for phone in lexicon.get(word, ())] for words in tokenised_sentences]


def concatenate_phones(transcript: PhoneTranscript) -> str:
    """Return the phones of `transcript` as one string, without separators."""
    return "".join(phone for word in transcript for phone in word)


def encode_ipa_sentences(sentences: Sequence[Sequence[str]]) -> list[int]:
    """Return the letter ids of the non-empty IPA `sentences`, with a silence before, between and after them."""
    ipa = "".join("".join(phones) + SILENCE_LETTER for phones in sentences if phones)
    return encode_ipa_letters(SILENCE_LETTER + ipa)


def _select_voice(language: str, requested_voice: str | None) -> str:
    """Return the espeak-ng voice for `requested_voice` if it is set, and otherwise for `language`."""
    installed_voices = list_espeak_voices()
    if requested_voice and requested_voice.lower() in installed_voices:
        return requested_voice.lower()
    name = requested_voice or language
    default_voice = get_espeak_voice(name)
    code = find_language(name, [voice.split("-")[0] for voice in installed_voices])
    if code == "cmn":
        return MANDARIN_VOICE
    # espeak-ng also accepts the display names of its voices, so an unrecognised name may still be a voice.
    if code is None or code == default_voice.lower():
        return default_voice
    return VOICE_OVERRIDES.get(code, code)


def _read_sentences(path: Path) -> list[str]:
    """Return an evenly spaced subset of the sentences in `path`, with about MAX_CHARACTER_COUNT characters at most."""
    segments = _SENTENCE_BOUNDARY_PATTERN.split(read_text(path))
    sentences = [" ".join(words) for words in map(str.split, segments) if words]
    stride = 1 + sum(map(len, sentences)) // MAX_CHARACTER_COUNT
    return [sentence[:MAX_CHARACTER_COUNT] for sentence in sentences[::stride]]


def _convert_phonemic_spelling(sentence: str) -> str:
    """Convert a sentence in a practical orthography to IPA."""
    ipa = _GRAPHEME_PATTERN.sub(lambda match: _GRAPHEME_TO_IPA[match[0]], sentence.casefold())
    ipa = unicodedata.normalize("NFD", ipa)
    ipa = re.sub(r"y(?=[aeiou])|(?<=[aeiou])y", "j", ipa)  # y next to a vowel is a glide.
    ipa = re.sub(r"(?<=\w)['’ʼ](?=\w)|ꞌ", "ʔ", ipa)  # A word-internal apostrophe or a saltillo is a glottal stop.
    ipa = ipa.replace(SILENCE_LETTER, "")
    return re.sub(r"(.)\1", r"\1", ipa)  # A doubled letter marks length.


def _check_ipa(sentences: Sequence[Sequence[str]], source_path: str | Path) -> None:
    """Raise CorpusError if more than MAX_NON_IPA_FRACTION of the letters in `sentences` are not IPA."""
    ipa = "".join(phone for phones in sentences for phone in phones)
    letters = [character for character in ipa if unicodedata.category(character) in ("Ll", "Lu", "Lo")]
    non_ipa_letters = [letter for letter in letters if not encode_ipa_letters(letter)]
    if len(non_ipa_letters) > MAX_NON_IPA_FRACTION * len(letters):
        examples = " ".join(list(dict.fromkeys(non_ipa_letters))[:_MAX_EXAMPLE_COUNT])
        raise CorpusError(
            f"{source_path}: {len(non_ipa_letters)} of {len(letters)} letters are not IPA letters (such as "
            f"{examples}); the maximum is {MAX_NON_IPA_FRACTION:.0%}. Write the pronunciations in IPA."
        )
