"""Builders of current objects from the nodes of format 2 that have since changed. Their parameters are keys on disk."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from phonolid.acoustic.nnet.network import Affine, Network
from phonolid.backend.calibration import DurationCalibration
from phonolid.backend.classifier import ClassifierBackend
from phonolid.backend.decision import LinearDecisionRule
from phonolid.common.stored_types import get_stored_type
from phonolid.frontend.filterbank import Filterbank
from phonolid.inference.classifier_models import assemble_classifier
from phonolid.inference.identifier import Identifier
from phonolid.migrations import format3
from phonolid.migrations.format2_classifier import Format2ClassifierEncoder
from phonolid.migrations.format2_network import Format2AcousticModel, LegacyConfidenceScale, TimeDelayLayer

# Format 2 had one fixed front end and network topology, and stored neither.
FRONT_END_VALUES = {
    "rate": 8000,
    "bands": 30,
    "low": 230.0,
    "high": 3500.0,
    "window_seconds": 0.025,
    "quietest": 1e-6,
    "faintest_band": 0.0,
    "pitch": False,
}
LAYER_DILATIONS = (0, 1, 1, 1, 2, 2)


def _build_network(weights: tuple[np.ndarray, ...], biases: tuple[np.ndarray, ...]) -> Network:
    *hidden, output = (Affine(matrix, bias) for matrix, bias in zip(weights, biases, strict=True))
    layers = (TimeDelayLayer(affine, dilation) for affine, dilation in zip(hidden, LAYER_DILATIONS, strict=True))
    return Network(tuple(layers), output)


def _build_acoustic_model(background: object = None, **values: Any) -> Format2AcousticModel:
    """`background` is discarded: it served only to train classifiers of this format."""
    front_end = get_stored_type(Filterbank).build_instance(FRONT_END_VALUES)
    return get_stored_type(Format2AcousticModel).build_instance(values | {"front_end": front_end})


def _build_identifier(
    languages: tuple[str, ...],
    listener: Format2AcousticModel,
    systems: tuple[Any, ...],
    decision: LinearDecisionRule,
    calibration: DurationCalibration,
    familiarity: LinearDecisionRule,
    unfamiliar: np.ndarray,
    credence: LegacyConfidenceScale | None = None,
) -> Identifier:
    """Merge the separate open-set rule, `familiarity`, and its thresholds, `unfamiliar`, into the decision rule.

    The mean open-set score is added to every language's score, which leaves the closed-set decision unchanged.
    """
    decision_norm = np.linalg.norm(decision.weights, axis=(1, 2)).sum()
    open_set_norm = np.linalg.norm(familiarity.centre_scores().weights, axis=(1, 2)).sum()
    open_set_scale = decision_norm / open_set_norm
    merged_rule = replace(
        decision,
        weights=decision.weights + open_set_scale * familiarity.weights.mean(axis=2, keepdims=True),
        bias=decision.bias + open_set_scale * familiarity.bias.mean(),
    )
    out_of_set_score = float(open_set_scale * unfamiliar.mean())
    return assemble_classifier(
        replace(listener, confidence_scale=credence or LegacyConfidenceScale()),
        Format2ClassifierEncoder(systems, merged_rule),
        ClassifierBackend(languages, calibration, out_of_set_score, confidence_exponent=1.0),
    )


BUILDERS: dict[str, Callable[..., object]] = format3.BUILDERS | {
    "Network": _build_network,
    "HybridRecognisers": _build_acoustic_model,
    "Identifier": _build_identifier,
}
