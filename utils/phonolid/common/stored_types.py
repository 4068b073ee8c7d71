"""The registry of classes that a model archive can hold.

Each class declares a tag and the keys of its fields on disk. Those belong to the file format and never change without a
migration; the Python names are free to change. A new field needs a default under which older files behave as before.
"""

import dataclasses
import importlib
import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from types import UnionType
from typing import Any, get_args, get_origin, is_protocol
lazy from importlib.metadata import entry_points

from phonolid.common.errors import InvalidArgumentError, ModelError

# An installed package provides a stored type through an entry point of this group that is named after the tag.
ENTRY_POINT_GROUP = "phonolid.stored_types"

# The module that registers each built-in tag. It is imported only when an archive names the tag.
BUILT_IN_MODULES = {
    "Mixtures": "phonolid.acoustic.gmm",
    "MappedRecogniser": "phonolid.acoustic.mapped_recogniser",
    "AcousticModel": "phonolid.acoustic.nnet.acoustic_model",
    "Affine": "phonolid.acoustic.nnet.network",
    "Attention": "phonolid.acoustic.nnet.network",
    "Convolution": "phonolid.acoustic.nnet.network",
    "HalfRate": "phonolid.acoustic.nnet.network",
    "Network": "phonolid.acoustic.nnet.network",
    "Patches": "phonolid.acoustic.nnet.network",
    "Recogniser": "phonolid.acoustic.recogniser",
    "Scenes": "phonolid.augmentation.rir_noise_bank",
    "Calibration": "phonolid.backend.calibration",
    "ClassifierBackend": "phonolid.backend.classifier",
    "Decision": "phonolid.backend.decision",
    "Languages": "phonolid.backend.enrolment",
    "Scatter": "phonolid.backend.plda",
    "PldaBackend": "phonolid.backend.plda_backend",
    "TextCalibration": "phonolid.backend.text_fusion",
    "TextEnrolment": "phonolid.backend.text_fusion",
    "TextFusionBackend": "phonolid.backend.text_fusion",
    "PosteriorCohort": "phonolid.encoders.text_ngrams",
    "TextNgramEncoder": "phonolid.encoders.text_ngrams",
    "TextNgramOptions": "phonolid.encoders.text_ngrams",
    "PretrainedTextScoring": "phonolid.training.text_enrolment",
    "TextScoringDefaults": "phonolid.training.text_enrolment",
    "TextMap": "phonolid.backend.text_projection",
    "Space": "phonolid.backend.wccn",
    "EmbeddedEncoder": "phonolid.encoders.embedded",
    "GmmEncoder": "phonolid.encoders.gmm",
    "WhisperEncoder": "phonolid.encoders.whisper.encoder",
    "NeuralRecogniser": "phonolid.encoders.universal.recogniser",
    "PhoneHead": "phonolid.encoders.universal.networks",
    "EmbeddedPhoneNetwork": "phonolid.encoders.universal.networks",
    "WhisperPhoneNetwork": "phonolid.encoders.universal.networks",
    "UniversalModel": "phonolid.encoders.universal.networks",
    "Mfcc": "phonolid.frontend.features",
    "Filterbank": "phonolid.frontend.filterbank",
    "ClassifierEncoder": "phonolid.inference.classifier_models",
    "EmbeddingExtractor": "phonolid.inference.extractor",
    "Subsystem": "phonolid.inference.extractor",
    "Identifier": "phonolid.inference.identifier",
    "PretrainedBackend": "phonolid.inference.pretrained",
    "NGram": "phonolid.lm.ngram",
    "Units": "phonolid.lm.sequences",
    "Format2ClassifierEncoder": "phonolid.migrations.format2_classifier",
    "Format2LinearSystem": "phonolid.migrations.format2_classifier",
    "Credence": "phonolid.migrations.format2_network",
    "Format2AcousticModel": "phonolid.migrations.format2_network",
    "TimeDelay": "phonolid.migrations.format2_network",
    "LatticePrlm": "phonolid.systems.lattice_prlm",
    "PdPhm": "phonolid.systems.pd_phm",
    "Pdphm": "phonolid.systems.pdphm",
    "Phonotactics": "phonolid.systems.phonotactics",
    "Prlm": "phonolid.systems.pprlm",
}


@dataclass(frozen=True)
class StoredType:
    """The mapping between a dataclass and its node in an archive.

    Attributes:
        tag: The type's name on disk.
        data_class: The Python class.
        keys: The key on disk of each field, by attribute name.
    """

    tag: str
    data_class: type
    keys: Mapping[str, str]

    def get_values(self, instance: object) -> dict[str, Any]:
        """Return the field values of `instance` by their keys on disk."""
        return {key: getattr(instance, attribute) for attribute, key in self.keys.items()}

    def build_instance(self, values: Mapping[str, Any]) -> Any:
        """Return an instance from field values by their keys on disk.

        Raises:
            KeyError: If a key is unknown.
            TypeError: If a required key is missing, or a value does not have its field's type.
        """
        attributes = {key: attribute for attribute, key in self.keys.items()}
        arguments = {attributes[key]: value for key, value in values.items()}
        for field in dataclasses.fields(self.data_class):
            if field.name in arguments and not _matches_annotation(arguments[field.name], field.type):
                raise TypeError(f"{self.tag}.{self.keys[field.name]} has type {type(arguments[field.name]).__name__}")
        return self.data_class(**arguments)


def _matches_annotation(value: object, annotation: Any) -> bool:
    """Check numbers, classes, unions and homogeneous tuples. Any other annotation accepts every value."""
    origin = get_origin(annotation)
    arguments = get_args(annotation)
    if origin is UnionType:
        return any(_matches_annotation(value, option) for option in arguments)
    if origin is tuple and arguments[-1] is Ellipsis:
        return isinstance(value, tuple) and all(_matches_annotation(item, arguments[0]) for item in value)
    if annotation is float:
        return isinstance(value, int | float) and not math.isnan(value)
    if isinstance(annotation, type) and annotation is not Any and not is_protocol(annotation):
        return isinstance(value, annotation)
    return True


_types_by_tag: dict[str, StoredType] = {}
_types_by_class: dict[type, StoredType] = {}


def register_stored_type[Class: type](tag: str, /, **keys: str) -> Callable[[Class], Class]:
    """Return a decorator that lets archives hold instances of a dataclass.

    Args:
        tag: The type's name on disk.
        **keys: The key on disk of every field, as `attribute="key"`.

    Raises:
        InvalidArgumentError: If `keys` does not name exactly the fields, or another class has the tag.
    """

    def register_class(data_class: Class) -> Class:
        attributes = {field.name for field in dataclasses.fields(data_class)}
        if attributes != keys.keys():
            raise InvalidArgumentError(
                f"{data_class.__name__} has the fields {sorted(attributes)}, but declares keys for {sorted(keys)}."
            )
        registered = _types_by_tag.get(tag)
        owner_module = registered.data_class.__module__ if registered else BUILT_IN_MODULES.get(tag)
        if owner_module not in (None, data_class.__module__):
            raise InvalidArgumentError(f'The tag "{tag}" belongs to a class in {owner_module}. Choose another name.')
        _types_by_tag[tag] = _types_by_class[data_class] = StoredType(tag, data_class, keys)
        return data_class

    return register_class


def get_stored_type(data_class: type) -> StoredType:
    """Return the registration of `data_class`, or raise ModelError if it has none."""
    if data_class not in _types_by_class:
        raise ModelError(f"A {data_class.__name__} cannot be saved in a model, because its class is not registered.")
    return _types_by_class[data_class]


def find_stored_type(tag: str) -> StoredType | None:
    """Return the type with `tag`, importing the built-in module or the installed entry point that provides it."""
    if tag in BUILT_IN_MODULES:
        importlib.import_module(BUILT_IN_MODULES[tag])
    elif tag not in _types_by_tag:
        for entry_point in entry_points(group=ENTRY_POINT_GROUP, name=tag):
            entry_point.load()
    return _types_by_tag.get(tag)
