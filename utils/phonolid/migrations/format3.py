"""Builders of current objects from the nodes of format 3 that have since changed. Their parameters are keys on disk.

Format 3 stored an "embedder" for each encoder output, grouped in "streams", and stored a classifier as a PLDA model
whose languages were the axes of the score vector.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.common.stored_types import get_stored_type
lazy from phonolid.backend.calibration import DurationCalibration
lazy from phonolid.backend.classifier import ClassifierBackend
lazy from phonolid.backend.decision import LinearDecisionRule
lazy from phonolid.backend.enrolment import EnrolmentSet
lazy from phonolid.backend.plda import REFERENCE_PHONE_CONFIDENCE, ScoreModelParameters
lazy from phonolid.backend.plda_backend import PldaBackend
lazy from phonolid.backend.text_projection import TextProjection
lazy from phonolid.backend.wccn import WccnTransform
lazy from phonolid.encoders.embedded import FRAME_STATISTICS, EmbeddedEncoder
lazy from phonolid.encoders.gmm import GmmEncoder
lazy from phonolid.encoders.interface import SpeechEncoder
lazy from phonolid.encoders.phone_bigrams import PHONE_BIGRAMS
lazy from phonolid.encoders.whisper.encoder import DECODER_STATE, LANGUAGE_POSTERIORS, LAYER_STATISTICS, WhisperEncoder
lazy from phonolid.encoders.whisper.weights import PINNED_REVISIONS
lazy from phonolid.inference.classifier_models import LANGUAGE_SCORES, ClassifierEncoder, assemble_classifier
lazy from phonolid.inference.extractor import EmbeddingExtractor, Subsystem, qualify_output_name
lazy from phonolid.inference.identifier import Identifier
lazy from phonolid.inference.pretrained import PretrainedBackend
lazy from phonolid.migrations.format2_classifier import Format2ClassifierEncoder, LinearSystem
lazy from phonolid.migrations.format2_network import Format2AcousticModel

# Format 3 did not record a decoder's digest. It is known for weights that were read from the hub.
DECODER_DIGESTS = {"openai/whisper-base": "9e732017b58507773f18cdee12f5ae8a1b4d559f89f2b82cb2b78134aef94f9b"}


class EncoderOutput(NamedTuple):
    """An "embedder": one output of one encoder."""

    encoder: SpeechEncoder
    output_name: str


class _Stream(NamedTuple):
    embedders: tuple[EncoderOutput, ...]
    space: WccnTransform | None = None
    text_map: TextProjection | None = None


def _build_acoustic_model(states: int = 1, credence: object = None, **values: Any) -> AcousticModel:
    if states == 1:
        return get_stored_type(AcousticModel).build_instance(values)
    return get_stored_type(Format2AcousticModel).build_instance(values | {"credence": credence})


def _build_network_bigrams(stay: float = 0.1, prior_weight: float = 0.5) -> EncoderOutput:
    return EncoderOutput(EmbeddedEncoder(stay, prior_weight), PHONE_BIGRAMS)


def _build_frame_statistics() -> EncoderOutput:
    return EncoderOutput(EmbeddedEncoder(), FRAME_STATISTICS)


def _build_gmm_bigrams(recognisers: tuple[Any, ...], acoustic_scale: float = 0.1) -> EncoderOutput:
    return EncoderOutput(GmmEncoder(recognisers, acoustic_scale), PHONE_BIGRAMS)


def _build_layer_statistics(source: str, digest: str, filters: np.ndarray, quick: bool = False) -> EncoderOutput:
    encoder = WhisperEncoder(source, PINNED_REVISIONS.get(source), digest, filters, quantised=quick)
    return EncoderOutput(encoder, LAYER_STATISTICS)


def _build_language_head(embedder: EncoderOutput, votes: bool) -> EncoderOutput:
    assert isinstance(embedder.encoder, WhisperEncoder)
    decoder_digest = DECODER_DIGESTS.get(embedder.encoder.source)
    encoder = replace(embedder.encoder, use_language_head=True, decoder_digest=decoder_digest)
    return EncoderOutput(encoder, LANGUAGE_POSTERIORS if votes else DECODER_STATE)


def _build_linear_system(
    embedder: EncoderOutput, centre: np.ndarray, scale: np.ndarray, weights: np.ndarray, offsets: np.ndarray
) -> LinearSystem:
    return LinearSystem(embedder.encoder, embedder.output_name, centre, scale, weights, offsets)


def _build_classifier(systems: tuple[Any, ...], decision: LinearDecisionRule) -> EncoderOutput:
    has_linear_system = any(isinstance(system, LinearSystem) for system in systems)
    encoder_class = Format2ClassifierEncoder if has_linear_system else ClassifierEncoder
    return EncoderOutput(encoder_class(systems, decision), LANGUAGE_SCORES)


def _build_extractor(streams: Sequence[_Stream]) -> EmbeddingExtractor:
    encoders: dict[str, SpeechEncoder] = {}
    subsystems = []
    for stream in streams:
        for encoder, output_name in stream.embedders:
            # An encoder's first output carries its settings, but only the head's outputs enable the language head.
            if encoder.name not in encoders or output_name in (DECODER_STATE, LANGUAGE_POSTERIORS):
                encoders[encoder.name] = encoder
        names = tuple(qualify_output_name(encoder.name, output_name) for encoder, output_name in stream.embedders)
        subsystems.append(Subsystem(names, stream.space, stream.text_map))
    return EmbeddingExtractor(tuple(encoders.values()), tuple(subsystems))


def _build_identifier(
    acoustic_model: AcousticModel,
    streams: tuple[_Stream, ...],
    scatters: tuple[ScoreModelParameters, ...],
    known: EnrolmentSet,
    most_worth: float | None = None,
    ease: float = 1.0,
) -> Identifier:
    extractor = _build_extractor(streams)
    if extractor.is_fitted:
        backend_values = {
            "subsystem_dimensions": extractor.subsystem_dimensions,
            "parameters": scatters,
            "enrolments": known,
            "max_effective_speakers": most_worth,
            "separation_scale": ease,
        }
        return Identifier(acoustic_model, extractor, get_stored_type(PldaBackend).build_instance(backend_values))
    (encoder,) = extractor.encoders
    (parameters,) = scatters
    assert isinstance(encoder, ClassifierEncoder)
    variance = parameters.variance_floor * REFERENCE_PHONE_CONFIDENCE**parameters.confidence_exponent
    calibration = DurationCalibration(parameters.max_target_cosine / variance, parameters.half_saturation_seconds)
    backend = ClassifierBackend(
        known.names, calibration, parameters.max_target_cosine / 2, parameters.confidence_exponent
    )
    return assemble_classifier(acoustic_model, encoder, backend)


def _build_pretrained_backend(
    streams: tuple[_Stream, ...], scatters: tuple[tuple[ScoreModelParameters, ...], ...], known: EnrolmentSet
) -> PretrainedBackend:
    embedded_parameters, neural_parameters = scatters
    return PretrainedBackend(_build_extractor(streams), embedded_parameters, neural_parameters, known)


BUILDERS: dict[str, Callable[..., object]] = {
    "AcousticModel": _build_acoustic_model,
    "HybridCounts": _build_network_bigrams,
    "PooledFrames": _build_frame_statistics,
    "GaussianCounts": _build_gmm_bigrams,
    "WhisperFrames": _build_layer_statistics,
    "WhisperGuess": _build_language_head,
    "VectorSystem": _build_linear_system,
    "Classifier": _build_classifier,
    "Stream": _Stream,
    "Identifier": _build_identifier,
    "Ready": _build_pretrained_backend,
}
