"""The model that enrolment starts from: an empty one with the requested encoders, or an existing one."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel, load_recogniser
from phonolid.acoustic.recogniser import Recogniser
from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.plda import PldaScorer, ScoreInputs, ScoreModelParameters
from phonolid.backend.plda_backend import PldaBackend
from phonolid.backend.plda_fitting import fit_score_model
from phonolid.common.arguments import convert_list, convert_path
from phonolid.common.arrays import compute_slices
from phonolid.common.errors import InvalidArgumentError, TrainingError
from phonolid.corpus.splits import INNER_FOLD_COUNT, assign_speaker_folds
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.encoders.gmm import GmmEncoder
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.registry import create_encoder, match_weights, open_neural_encoder
from phonolid.inference.extractor import EmbeddingExtractor, make_unfitted_extractor
from phonolid.inference.identifier import Identifier
from phonolid.inference.pretrained import PretrainedBackend, ready_model
from phonolid.training.background import BackgroundData
from phonolid.training.embedding_table import EmbeddingTable
from phonolid.training.trial_sampling import compute_trial_inputs, sample_trials

PRETRAINED_MODEL_NAME = "ready"
DEFAULT_NEURAL_WEIGHTS = "base"
CALIBRATION_TRIALS_PER_FOLD = 600


def make_empty_model(
    recognisers: Sequence[str | Path] = (), neural: str | None = None, encoders: Sequence[SpeechEncoder | str] = ()
) -> Identifier:
    """Return a model without languages. The arguments are those of `train`.

    It has the pretrained transforms wherever its encoders are the pretrained ones. If any transform is missing,
    `fit_missing_transforms` must supply it and the score model.
    """
    custom_recognisers = [
        load_recogniser(convert_path("a recogniser", path)) for path in convert_list("recognisers", recognisers)
    ]
    networks = [recogniser for recogniser in custom_recognisers if isinstance(recogniser, AcousticModel)]
    if len(networks) > 1:
        raise InvalidArgumentError(
            f"recognisers names {len(networks)} networks. Name one, or train one network on all their data."
        )
    acoustic_model = networks[0] if networks else AcousticModel.load_shipped()
    pretrained = PretrainedBackend.load_shipped().make_identifier(acoustic_model, neural=bool(neural))

    extractor = pretrained.extractor.select_encoder(EmbeddedEncoder.name)
    if custom_recognisers:
        gmm_recognisers = tuple(recogniser for recogniser in custom_recognisers if isinstance(recogniser, Recogniser))
        phone_encoders: list[SpeechEncoder] = [EmbeddedEncoder()] if networks else []
        if gmm_recognisers:
            phone_encoders.append(GmmEncoder(gmm_recognisers))
        extractor = make_unfitted_extractor(phone_encoders, acoustic_model, join_outputs=True)
    if neural:
        extractor += _make_neural_extractor(pretrained, neural)
    for encoder in convert_list("encoders", encoders, (SpeechEncoder, str)):
        extractor += make_unfitted_extractor(
            [create_encoder(encoder) if isinstance(encoder, str) else encoder], acoustic_model
        )

    backend = pretrained.get_plda_backend()
    return Identifier(acoustic_model, extractor, replace(backend, enrolments=backend.enrolments.select_languages([])))


def _make_neural_extractor(pretrained: Identifier, weights: str) -> EmbeddingExtractor:
    """Return the pretrained neural subsystems if `weights` are the pretrained weights, or else an unfitted one."""
    for pretrained_encoder in pretrained.extractor.encoders:
        if encoder := match_weights(pretrained_encoder, weights):
            return replace(pretrained.extractor.select_encoder(encoder.name), encoders=(encoder,))
    return make_unfitted_extractor([open_neural_encoder(weights)], pretrained.acoustic_model)


def open_base_model(base: Identifier | str | Path, neural: str | None) -> Identifier:
    """Return the model that `train(add_to=base, neural=neural)` adds to.

    Raises:
        ModelError: If it is a classifier.
        InvalidArgumentError: If `neural` requests an encoder that it does not have.
    """
    weights_directory = neural if neural and Path(neural).is_dir() else None
    if isinstance(base, Identifier):
        model = base
    elif base == PRETRAINED_MODEL_NAME:
        model = ready_model(neural=bool(neural), weights=weights_directory)
    else:
        model = Identifier.load(base, weights=weights_directory)
    model.get_plda_backend("be added to")
    if neural:
        accepts_any_weights = weights_directory is not None or neural == DEFAULT_NEURAL_WEIGHTS
        encoders = model.extractor.encoders
        if not (
            model.is_neural and (accepts_any_weights or any(match_weights(encoder, neural) for encoder in encoders))
        ):
            raise InvalidArgumentError(
                f'A model that is added to keeps its own encoders, and this one does not use the weights "{neural}". '
                "Omit that option, or train on all the audio again."
            )
    return model


def fit_missing_transforms(
    model: Identifier, table: EmbeddingTable, rows: np.ndarray
) -> tuple[Identifier, EmbeddingTable]:
    """Fit the transforms that `model` lacks on the user's own speech, and its score model by cross-validation.

    Args:
        model: From `make_empty_model`. If it has all its transforms, it is returned unchanged.
        table: From `embed_corpus`.
        rows: The indices of the rows that may be used.

    Returns:
        The model, still without languages, and the transformed table.

    Raises:
        TrainingError: If no cross-validation fold has enrolment data for every language.
    """
    if model.extractor.is_fitted:
        return model, table
    data = BackgroundData(table, model.acoustic_model, model.extractor, np.zeros(len(table.utterances), int))
    default_parameters = [ScoreModelParameters()] * len(model.extractor.subsystems)
    rng = np.random.default_rng(0)
    row_folds = np.full(len(table), -1)  # −1 for a row that may not be used
    row_folds[rows] = assign_speaker_folds(
        table.labels[rows].tolist(), table.group_ids[rows].tolist(), INNER_FOLD_COUNT
    )
    trials_per_language = CALIBRATION_TRIALS_PER_FOLD // len(table.languages) + 1
    fold_inputs = []
    trial_labels = []
    for fold in np.unique(row_folds[rows]):
        training_rows = rows[row_folds[rows] != fold]
        test_rows = np.flatnonzero(row_folds == fold)
        if len(set(table.labels[training_rows])) < len(table.languages):
            continue
        extractor, transformed = data.fit_transforms((row_folds >= 0) & (row_folds != fold), fit_text=False)
        subsystem_slices = compute_slices(extractor.subsystem_dimensions)
        statistics = transformed.enrol_rows(subsystem_slices, training_rows).compute_statistics()
        trials: list[np.ndarray] = []
        for label in np.unique(table.labels[test_rows]):
            trials += sample_trials(table, test_rows[table.labels[test_rows] == label], rng, trials_per_language)
        scorer = PldaScorer(subsystem_slices, default_parameters, statistics)
        fold_inputs.append(compute_trial_inputs(scorer, transformed, trials, rng))
        trial_labels += [table.labels[trial[0]] for trial in trials]
    if not fold_inputs:
        raise TrainingError("There is too little speech to cross-validate. Give each language a minute or more.")
    extractor, transformed = data.fit_transforms(row_folds >= 0, fit_text=False)
    parameters = fit_score_model(default_parameters, ScoreInputs.concatenate(fold_inputs), np.array(trial_labels))
    dimensions = extractor.subsystem_dimensions
    backend = PldaBackend(dimensions, parameters, EnrolmentSet.make_empty(sum(dimensions)))
    return Identifier(model.acoustic_model, extractor, backend), transformed
