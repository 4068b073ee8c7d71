"""Validation against conf/schema.yaml, and the default settings that the schema declares."""

from typing import Any, Literal

from jsonschema import Draft202012Validator, ValidationError, validators

from phonolid.common.errors import ConfigurationError
from phonolid_recipe.paths import RECIPE
from phonolid_recipe.yaml_files import read_yaml

type Settings = dict[str, Any]
type SchemaName = Literal["config", "corpus", "study", "variation"]

SCHEMAS = read_yaml(RECIPE / "conf/schema.yaml")
TYPE_DESCRIPTIONS = {"object": "a mapping", "array": "a list", "string": "a string", "boolean": "true or false"}
# JSON Schema accepts 3.0 as an integer, but the stage scripts' options do not.
_TYPE_CHECKER = Draft202012Validator.TYPE_CHECKER.redefine("integer", lambda _, value: type(value) is int)
_Validator = validators.extend(Draft202012Validator, type_checker=_TYPE_CHECKER)


def flatten_settings(nested: Settings, prefix: str = "") -> Settings:
    """Convert nested settings to dotted keys: {"ngram": {"order": 3}} becomes {"ngram.order": 3}."""
    flattened = {}
    for key, value in nested.items():
        if isinstance(value, dict):
            flattened.update(flatten_settings(value, f"{prefix}{key}."))
        else:
            flattened[prefix + key] = value
    return flattened


def _collect_defaults(schema: Settings) -> Any:
    if "default" in schema:
        return schema["default"]
    return {key: _collect_defaults(subschema) for key, subschema in schema["properties"].items()}


DEFAULT_SETTINGS = flatten_settings(_collect_defaults(SCHEMAS["settings"]))


def apply_defaults(*layers: Settings) -> Settings:
    """Return every setting by dotted key. Later layers override earlier ones, and all override the defaults.

    Keys that are not settings, such as a table's `title`, are ignored.
    """
    settings = dict(DEFAULT_SETTINGS)
    for layer in layers:
        settings.update((key, value) for key, value in flatten_settings(layer).items() if key in DEFAULT_SETTINGS)
    return settings


def validate_settings(settings: Any, schema_name: SchemaName, origin: object) -> Settings:
    """Validate nested settings.

    Args:
        settings: The parsed YAML.
        schema_name: A top-level key of conf/schema.yaml.
        origin: The file or option that `settings` came from, for error messages.

    Returns:
        `settings`, unchanged.

    Raises:
        ConfigurationError: A key is unknown or missing, or a value is invalid.
    """
    errors = _Validator(SCHEMAS[schema_name]).iter_errors(settings)
    # A misspelt key also counts as a missing key. The unknown key is the more useful one to report.
    first_error = min(errors, key=lambda error: error.validator != "additionalProperties", default=None)
    if first_error is not None:
        raise ConfigurationError(f"{origin}: {_describe_error(first_error)}")
    return settings


def _describe_error(error: ValidationError) -> str:
    schema: Any = error.schema
    instance: Any = error.instance
    key_prefix = "".join(f"{key}." for key in error.absolute_path)
    if error.validator == "additionalProperties":
        unknown_key = next(key for key in instance if key not in schema["properties"])
        return f'unknown key "{key_prefix}{unknown_key}". Choose from: {", ".join(schema["properties"])}.'
    if error.validator == "required":
        missing_key = next(key for key in schema["required"] if key not in instance)
        return f'the required key "{key_prefix}{missing_key}" is missing. Add it.'
    return f"{key_prefix.rstrip('.') or 'the file'} is {instance!r}. {_describe_valid_values(schema)}"


def _describe_valid_values(schema: Settings) -> str:
    if "enum" in schema:
        return f"Choose from: {', '.join(map(str, schema['enum']))}."
    if "minimum" in schema:
        number_type = "an integer" if "integer" in schema["type"] else "a number"
        return f"Expected {number_type} from {schema['minimum']} to {schema['maximum']}."
    return f"Expected {schema.get('description') or TYPE_DESCRIPTIONS[schema['type']]}."
