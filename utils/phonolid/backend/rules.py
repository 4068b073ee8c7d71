"""The decision rules by the names under which a recipe selects them."""

from collections.abc import Callable

import numpy as np

from phonolid.backend import decision
from phonolid.backend.calibration import fit_fusion
from phonolid.common.errors import ConfigurationError, TrainingError
from phonolid.corpus.splits import Split
from phonolid.corpus.task import Task
from phonolid.systems.scores import Scores, SplitScores

DECISION_RULE_FITTERS: dict[str, Callable[[Scores, np.ndarray], decision.LinearDecisionRule]] = {
    "product": decision.fit_product_rule,
    "normalised": decision.fit_length_normalised_rule,
    "bias": decision.fit_bias_removal,
    "lda": decision.fit_lda,
    "fusion": fit_fusion,
}


def fit_decision_rule(name: str, task: Task, split: Split, split_scores: SplitScores) -> decision.LinearDecisionRule:
    """Fit a decision rule on the calibration utterances of one split.

    Args:
        name: A key of DECISION_RULE_FITTERS.
        task: Gives the speaker and language of each utterance.
        split: Gives the test utterances.
        split_scores: The scores of all utterances of `task`, with the mask of the calibration utterances.

    Raises:
        ConfigurationError: `name` is unknown.
        TrainingError: The calibration utterances include a test speaker, or lack a language.
    """
    if name not in DECISION_RULE_FITTERS:
        raise ConfigurationError(f'There is no back end "{name}". Choose from: {", ".join(DECISION_RULE_FITTERS)}.')
    calibration_mask = split_scores.calibration_mask
    shared_speakers = np.intersect1d(task.speakers[calibration_mask], task.speakers[split.test])
    if len(shared_speakers):
        raise TrainingError(
            f"{split.name}: {len(shared_speakers)} test speaker(s) are also in the calibration set. "
            "Score this data again with the current splits."
        )
    labels = task.labels[calibration_mask]
    missing_languages = [language for index, language in enumerate(task.languages) if index not in labels]
    if missing_languages:
        raise TrainingError(
            f"{split.name}: the calibration set has no speaker of {', '.join(missing_languages)}. Add speakers."
        )
    return DECISION_RULE_FITTERS[name](split_scores.scores[calibration_mask], labels)
