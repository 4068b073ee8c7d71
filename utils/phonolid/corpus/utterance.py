"""The utterance, which every corpus format is converted to."""

from dataclasses import dataclass

STANDARD_SUBSETS = ("train", "dev", "test")


@dataclass(frozen=True, slots=True)
class Utterance:
    """A segment of one recording, in one language.

    Attributes:
        id: Unique within its corpus, and without whitespace.
        audio: An absolute path, a Kaldi archive entry (`PATH:OFFSET`), or a shell command that ends in "|".
        language: The language's code or name.
        speaker: The speaker's name, if known. The same name in two languages denotes the same person.
        start: The start time in seconds.
        end: The end time in seconds. None means the end of the recording.
        channel: The channel, from 1. None downmixes the channels.
        text: The orthographic transcript.
        phones: The phone transcript. Spaces separate words, and "_" separates the phones of a word.
        style: The speaking style: "fixed" vocabulary, "short" answers or "spontaneous".
        part: The subset: "train", "dev" or "test" if the corpus has a split, and otherwise "fold0", "fold1" and so on.
        whole: The id of the long utterance that this one was split from.
    """

    id: str
    audio: str
    language: str
    speaker: str | None = None
    start: float = 0.0
    end: float | None = None
    channel: int | None = None
    text: str | None = None
    phones: str | None = None
    style: str | None = None
    part: str | None = None
    whole: str | None = None

    @property
    def speaker_id(self) -> str:
        """The speaker, or the recording if the speaker is unknown. It must not occur in both training and test."""
        return self.speaker or self.audio

    @property
    def words(self) -> list[list[str]]:
        """The phones of each word. The list is empty without a phone transcript."""
        return [word.split("_") for word in (self.phones or "").split()]


def format_transcript(words: list[list[str]] | None) -> str | None:
    """Return the value of `Utterance.phones` for the phones of each word, or None if there are no words."""
    return " ".join("_".join(word) for word in words) if words else None
