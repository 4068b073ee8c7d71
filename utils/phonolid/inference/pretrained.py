"""The pretrained model that is included in the package."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.backend.enrolment import EnrolmentSet
from phonolid.backend.plda import ScoreModelParameters
from phonolid.backend.plda_backend import PldaBackend
from phonolid.common.archive import load_archive
from phonolid.common.arrays import compute_slices
from phonolid.common.packaged_models import PRETRAINED_MODEL_PATH
from phonolid.common.stored_types import register_stored_type
from phonolid.encoders.embedded import EmbeddedEncoder
from phonolid.inference.extractor import EmbeddingExtractor
from phonolid.inference.identifier import Identifier

# A corpus's speakers share its prompts and its type of microphone, and no user's recording is from that corpus. Without
# this limit a well-enrolled language would expect higher cosines than it ever gets, and lose to its neighbours.
MAX_EFFECTIVE_SPEAKERS = 0.8
# Matches the predicted error rate to the error on Common Voice speakers who were held out of the pretrained model.
SEPARATION_SCALE = 1.7


@register_stored_type(
    "PretrainedBackend",
    extractor="extractor",
    embedded_parameters="embedded_parameters",
    neural_parameters="neural_parameters",
    enrolments="enrolments",
)
@dataclass(frozen=True)
class PretrainedBackend:
    """The transforms, score models and languages that were trained for the shipped acoustic model.

    Attributes:
        extractor: The embedded and the neural encoder, with their fitted subsystems.
        embedded_parameters: The score models for use with the embedded encoder alone.
        neural_parameters: The score models for use with all subsystems.
        enrolments: The pretrained languages, with embeddings of all subsystems.
    """

    extractor: EmbeddingExtractor
    embedded_parameters: tuple[ScoreModelParameters, ...]
    neural_parameters: tuple[ScoreModelParameters, ...]
    enrolments: EnrolmentSet

    @staticmethod
    def load_shipped() -> PretrainedBackend:
        """Load the one that is included in the package."""
        return load_archive(PRETRAINED_MODEL_PATH, PretrainedBackend)

    def make_identifier(self, acoustic_model: AcousticModel, *, neural: bool) -> Identifier:
        """Return an identifier of the pretrained languages, with all encoders if `neural`, or else the embedded one."""
        if neural:
            backend = PldaBackend(self.extractor.subsystem_dimensions, self.neural_parameters, self.enrolments)
            return Identifier(acoustic_model, self.extractor, backend)
        extractor = self.extractor.select_encoder(EmbeddedEncoder.name)
        output_names = [subsystem.output_names for subsystem in self.extractor.subsystems]
        columns = dict(zip(output_names, compute_slices(self.extractor.subsystem_dimensions), strict=True))
        means = np.hstack(
            [self.enrolments.means[:, columns[subsystem.output_names]] for subsystem in extractor.subsystems]
        )
        backend = PldaBackend(
            extractor.subsystem_dimensions, self.embedded_parameters, replace(self.enrolments, means=means)
        )
        return Identifier(acoustic_model, extractor, backend)


def ready_model(*, neural: bool = False, weights: str | Path | None = None) -> Identifier:
    """Load the pretrained model.

    Args:
        neural: Whether to add the neural encoder, which is more accurate and slower, and is downloaded on first use.
        weights: A directory with that encoder's weights, to avoid the download. It implies `neural`.
    """
    model = PretrainedBackend.load_shipped().make_identifier(
        AcousticModel.load_shipped(), neural=neural or bool(weights)
    )
    backend = replace(
        model.get_plda_backend(), max_effective_speakers=MAX_EFFECTIVE_SPEAKERS, separation_scale=SEPARATION_SCALE
    )
    model = replace(model, backend=backend)
    return model.relocate_weights(weights) if weights else model
