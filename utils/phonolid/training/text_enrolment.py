"""Enrolling languages from text: as phone n-grams over the universal recogniser, and as a predicted embedding."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path

import numpy as np

from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.plda_backend import PldaBackend
from phonolid.backend.text_fusion import TextCalibration, TextEnrolment, TextFusionBackend
from phonolid.common.archive import load_archive
from phonolid.common.errors import InvalidArgumentError, ModelError
from phonolid.common.packaged_models import TEXT_SCORING_PATH, UNIVERSAL_MODEL_PATH
from phonolid.common.probability import softmax
from phonolid.common.stored_types import register_stored_type
from phonolid.decoding.ctc_forward import BLANK
from phonolid.encoders.text_ngrams import PosteriorCohort, TextNgramEncoder, TextNgramOptions
from phonolid.encoders.universal.networks import (
    EmbeddedPhoneNetwork,
    UniversalModel,
    WhisperPhoneNetwork,
    compute_network_digest,
)
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.inference.identifier import Identifier
from phonolid.lm.articulation import compute_phone_similarities, compute_sqrt_bigram_frequencies
from phonolid.lm.g2p import PhoneTranscript
from phonolid.lm.inventory import convert_to_phone_ids
from phonolid.lm.text import encode_ipa_sentences

# The probabilities that a recognised phone stands for something else in the text.
ARTICULATORY_SUBSTITUTION_PROB = 0.1  # a similar phone, since transcription conventions differ between languages
POSTERIOR_SUBSTITUTION_PROB = 0.05  # a phone with which the recogniser shares its posterior mass
INSERTION_PROB = 0.05  # no phone
MIN_PHONE_PRIOR = 1e-5


@register_stored_type("TextScoringDefaults", cohort="cohort", calibration="calibration")
@dataclass(frozen=True)
class TextScoringDefaults:
    """What was measured for one size of the shipped universal recogniser."""

    cohort: PosteriorCohort
    calibration: TextCalibration


@register_stored_type("PretrainedTextScoring", embedded="embedded", whisper="whisper")
@dataclass(frozen=True)
class PretrainedTextScoring:
    """The contents of the archive at TEXT_SCORING_PATH."""

    embedded: TextScoringDefaults
    whisper: TextScoringDefaults


def check_text_support(model: Identifier) -> None:
    """Raise InvalidArgumentError unless every subsystem of `model` can predict its embedding from text."""
    if not all(subsystem.text_projection for subsystem in model.extractor.embedding_subsystems):
        raise InvalidArgumentError(
            "Only the shipped recognisers and the default neural weights can be trained from text. Use those."
        )


def select_phone_network(
    model: Identifier, path: Path = UNIVERSAL_MODEL_PATH
) -> EmbeddedPhoneNetwork | WhisperPhoneNetwork:
    """Return the largest universal recogniser in the archive at `path` that runs on an encoder of `model`.

    Raises:
        ModelError: If neither size does.
    """
    universal = load_archive(path, UniversalModel)
    for encoder in model.extractor.encoders:
        if isinstance(encoder, WhisperEncoder) and encoder.encoder_digest == universal.whisper.encoder.encoder_digest:
            return replace(universal.whisper, encoder=encoder)
    if compute_network_digest(model.acoustic_model) != universal.embedded.encoder_digest:
        raise ModelError(
            "The model's network is not the one that this version's universal recogniser runs on, so text cannot be "
            "added to it. Train a new model from the audio and the text."
        )
    return universal.embedded


def make_text_encoder(network: EmbeddedPhoneNetwork | WhisperPhoneNetwork, cohort: PosteriorCohort) -> TextNgramEncoder:
    """Return an encoder without texts, whose confusions and priors are estimated from `network`'s `cohort`."""
    options = TextNgramOptions()
    posteriors = softmax(cohort.compute_logits() / np.float32(options.temperature))
    phones = network.inventories[0]
    phone_posteriors = posteriors[:, BLANK + 1 :]
    # Substitutes are weighted by their frequency. Otherwise a text with rare phones would match all speech.
    articulatory = compute_phone_similarities(phones) * (phone_posteriors.mean(axis=0) + MIN_PHONE_PRIOR)
    cooccurrences = phone_posteriors.T @ phone_posteriors + MIN_PHONE_PRIOR * np.eye(len(phones) - 1)
    substitutions = (
        (1 - ARTICULATORY_SUBSTITUTION_PROB - POSTERIOR_SUBSTITUTION_PROB) * np.eye(len(phones) - 1)
        + ARTICULATORY_SUBSTITUTION_PROB * articulatory / articulatory.sum(axis=1, keepdims=True)
        + POSTERIOR_SUBSTITUTION_PROB * cooccurrences / cooccurrences.sum(axis=1, keepdims=True)
    )
    confusions = np.eye(len(phones), dtype=np.float32)
    confusions[BLANK + 1 :, BLANK + 1 :] = (1 - INSERTION_PROB) * substitutions
    confusions[BLANK + 1 :, BLANK] = INSERTION_PROB
    phone_masses = posteriors.sum(axis=0) @ confusions
    phone_masses[BLANK] = 0
    return TextNgramEncoder(network, confusions, phone_masses / phone_masses.sum() + MIN_PHONE_PRIOR, cohort, options)


def convert_text_to_ids(sentences: PhoneTranscript, encoder: TextNgramEncoder) -> np.ndarray:
    """Return the phones of all `sentences` as one sequence of indices into the inventory of `encoder`."""
    # The blank is left out of the inventory, because a phonemic word may contain its name, "sil".
    return np.array(convert_to_phone_ids(sentences, encoder.phones[BLANK + 1 :]), np.int16) + (BLANK + 1)


def predict_text_embedding(model: Identifier, language: str, sentences: PhoneTranscript) -> EnrolmentSet:
    """Return the enrolment record of `language` that the text projections of `model` predict from `sentences`."""
    letters = encode_ipa_sentences(sentences)
    bigrams = compute_sqrt_bigram_frequencies(letters, model.acoustic_model.phones)
    return model.extractor.enrol_text(language, len(letters), bigrams)


def enrol_texts(model: Identifier, texts: Sequence[tuple[str, PhoneTranscript]]) -> Identifier:
    """Return `model` with `texts` added, each a language and the phones of its sentences.

    A model that already has n-grams keeps its own recogniser and calibration. A language's texts are concatenated.
    """
    backend = model.get_plda_backend()
    encoder = model.extractor.text_encoder
    if isinstance(backend, TextFusionBackend) and encoder:
        calibration = backend.calibration
        ids_by_language = dict(zip((text.language for text in backend.texts), encoder.texts, strict=True))
    else:
        network = select_phone_network(model)
        pretrained = load_archive(TEXT_SCORING_PATH, PretrainedTextScoring)
        defaults = pretrained.whisper if isinstance(network, WhisperPhoneNetwork) else pretrained.embedded
        encoder = make_text_encoder(network, defaults.cohort)
        calibration = defaults.calibration
        ids_by_language = {}

    enrolments = backend.enrolments
    for language, sentences in texts:
        enrolments += predict_text_embedding(model, language, sentences)
        earlier_ids = ids_by_language.get(language, np.empty(0, np.int16))
        ids_by_language[language] = np.append(earlier_ids, convert_text_to_ids(sentences, encoder))
    languages = sorted(ids_by_language)
    encoder = replace(encoder, texts=tuple(ids_by_language[language] for language in languages))
    phone_counts = map(len, encoder.texts)
    backend = replace(backend, enrolments=enrolments)
    fusion_backend = TextFusionBackend(
        **{field.name: getattr(backend, field.name) for field in fields(PldaBackend)},
        texts=tuple(map(TextEnrolment, languages, phone_counts, encoder.score_cohort().tolist(), strict=True)),
        calibration=calibration,
    )
    return Identifier(model.acoustic_model, model.extractor.replace_text_encoder(encoder), fusion_backend)
