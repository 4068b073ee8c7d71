"""Importing corpora in several layouts as lists of utterances, and reading their audio."""

from phonolid.corpus.importing import FORMATS, import_corpus, open_corpus
from phonolid.corpus.kaldi import read_kaldi, write_kaldi
from phonolid.corpus.samples import load_samples, stream_utterance
from phonolid.corpus.utterance import Utterance
lazy from phonolid.corpus.validation import validate_corpus

__all__ = [
    "FORMATS",
    "Utterance",
    "import_corpus",
    "load_samples",
    "open_corpus",
    "read_kaldi",
    "stream_utterance",
    "validate_corpus",
    "write_kaldi",
]
