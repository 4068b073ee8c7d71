"""Loading the model that the options `--model`, `--neural` and `--weights` select."""

from pathlib import Path

from phonolid.common.errors import ModelError
from phonolid.inference.identifier import Identifier
from phonolid.inference.pretrained import ready_model


def load_model(path: Path | None, *, neural: bool, weights: Path | None = None) -> Identifier:
    """Load the model at `path`, or the pretrained model if `path` is None."""
    if path is None:
        return ready_model(neural=neural, weights=weights)
    model = Identifier.load(path, weights=weights)
    if neural and not model.is_neural:
        raise ModelError(f"{path} was trained without --neural. Retrain it with --neural, or omit that option.")
    return model
