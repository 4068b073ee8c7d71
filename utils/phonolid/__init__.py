"""Phonotactic spoken language identification.

>>> phonolid.ready_model().identify("call.wav").language
>>> model, report = phonolid.train("audio")  # audio/<language>/<speaker>/*
>>> model.save("mine.phonolid")
>>> phonolid.Identifier.load("mine.phonolid").identify("call.wav").language
"""

from phonolid.common.errors import (
    AnnotationError,
    AudioError,
    ConfigurationError,
    CorpusError,
    DependencyError,
    InvalidArgumentError,
    ModelError,
    OutputError,
    PhonolidError,
    TrainingError,
    WorkerError,
)
lazy from phonolid.corpus.inputs import read_items
lazy from phonolid.corpus.items import Item
lazy from phonolid.encoders.interface import SpeechEncoder
lazy from phonolid.encoders.registry import register_encoder
lazy from phonolid.encoders.speech_chunk import SpeechChunk
lazy from phonolid.evaluation.label_audit import Finding, audit
lazy from phonolid.evaluation.model_evaluation import Evaluation, evaluate

# Lazy, so that `phonolid --help` does not wait for numba.
lazy from phonolid.exports.clips import cut_clips
lazy from phonolid.exports.segments import Segments
lazy from phonolid.exports.timelines import write_timeline
lazy from phonolid.inference.explanation import Explanation, explain
lazy from phonolid.inference.identifier import Identifier
lazy from phonolid.inference.ngram_evidence import NgramEvidence
lazy from phonolid.inference.pretrained import ready_model
lazy from phonolid.inference.results import Answer, Embedding, Segment, Verdict
lazy from phonolid.inference.streaming import LanguageStream, StreamUpdate
lazy from phonolid.inference.summary import Summary, summarise
lazy from phonolid.inference.transcription import Phone, phones
lazy from phonolid.lm.text import Text
lazy from phonolid.training.report import Report
lazy from phonolid.training.trainer import train

__all__ = [
    "AnnotationError",
    "Answer",
    "AudioError",
    "ConfigurationError",
    "CorpusError",
    "DependencyError",
    "Embedding",
    "Evaluation",
    "Explanation",
    "Finding",
    "Identifier",
    "InvalidArgumentError",
    "Item",
    "LanguageStream",
    "ModelError",
    "NgramEvidence",
    "OutputError",
    "Phone",
    "PhonolidError",
    "Report",
    "Segment",
    "Segments",
    "SpeechChunk",
    "SpeechEncoder",
    "StreamUpdate",
    "Summary",
    "Text",
    "TrainingError",
    "Verdict",
    "WorkerError",
    "audit",
    "cut_clips",
    "evaluate",
    "explain",
    "phones",
    "read_items",
    "ready_model",
    "register_encoder",
    "summarise",
    "train",
    "write_timeline",
]
