"""Registration of custom speech encoders, and construction of encoders by name."""

import dataclasses

from phonolid.common.errors import InvalidArgumentError
from phonolid.common.stored_types import find_stored_type, register_stored_type
from phonolid.encoders.interface import SpeechEncoder
from phonolid.encoders.whisper.encoder import WhisperEncoder
from phonolid.encoders.whisper.weights import resolve_weights_source


def register_encoder[Encoder: type[SpeechEncoder]](encoder_class: Encoder) -> Encoder:
    """Register a custom encoder, so that `train` accepts its name and models can store it. Use it as a decorator.

    It is stored under its `name`, with its field names as keys. A field may hold a number, a string, a boolean,
    None, a NumPy array, or a tuple of these.

    Raises:
        InvalidArgumentError: If the class is not a dataclass with a `name`, or the name is in use.
    """
    name = getattr(encoder_class, "name", None)
    if not (isinstance(name, str) and name.isidentifier() and dataclasses.is_dataclass(encoder_class)):
        raise InvalidArgumentError(
            f'{encoder_class!r} must be a dataclass with a class attribute such as name = "my_encoder", got {name!r}.'
        )
    keys = {field.name: field.name for field in dataclasses.fields(encoder_class)}
    register_stored_type(name, **keys)(encoder_class)
    return encoder_class


def create_encoder(name: str) -> SpeechEncoder:
    """Return the custom encoder that is registered as `name`, with its default settings.

    Raises:
        InvalidArgumentError: If no imported module or installed entry point registers `name`.
    """
    stored_type = find_stored_type(name)
    if stored_type is None or SpeechEncoder not in stored_type.data_class.__mro__:
        raise InvalidArgumentError(f'No encoder is registered as "{name}". Import the module that registers it.')
    return stored_type.data_class()


def open_neural_encoder(weights: str, *, use_language_head: bool = False) -> SpeechEncoder:
    """Open the large encoder that `train(neural=...)` adds.

    Args:
        weights: "tiny", "base", "small", a model hub name, or a directory.
        use_language_head: Whether to add the outputs of its language classifier.
    """
    encoder = WhisperEncoder.open(weights)
    return encoder.add_language_head() if use_language_head else encoder


def match_weights(encoder: SpeechEncoder, weights: str) -> SpeechEncoder | None:
    """Return `encoder` reading from `weights` if those are identical to its own weights, and otherwise None."""
    if not isinstance(encoder, WhisperEncoder):
        return None
    if encoder.source == resolve_weights_source(weights):
        return encoder
    candidate = WhisperEncoder.open(weights)
    if candidate.encoder_digest != encoder.encoder_digest:
        return None
    if encoder.decoder_digest and candidate.add_language_head().decoder_digest != encoder.decoder_digest:
        return None
    return dataclasses.replace(encoder, source=candidate.source, revision=candidate.revision)
