"""YAML parsing for settings files: safe tags only, strict booleans and no duplicate keys."""

import re
from pathlib import Path
from typing import Any

import yaml

from phonolid.common.errors import ConfigurationError, PhonolidError
from phonolid.common.files import read_text

BOOLEAN_TAG = "tag:yaml.org,2002:bool"


class _SettingsLoader(yaml.SafeLoader):
    """Rejects duplicate keys, and reads only `true` and `false` as booleans, because `no` is the code of Norwegian."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        keys = [key_node.value for key_node, _ in node.value]
        for index, (key_node, _) in enumerate(node.value):
            if key_node.value in keys[:index]:
                raise yaml.MarkedYAMLError(
                    problem=f'duplicate key "{key_node.value}"', problem_mark=key_node.start_mark
                )
        return super().construct_mapping(node, deep)


_SettingsLoader.yaml_implicit_resolvers = {
    first_character: [(tag, pattern) for tag, pattern in resolvers if tag != BOOLEAN_TAG]
    for first_character, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
}
_SettingsLoader.add_implicit_resolver(BOOLEAN_TAG, re.compile("^(true|false)$", re.IGNORECASE), list("tTfF"))


def parse_yaml(text: str, origin: object = "YAML") -> Any:
    """Parse one YAML document.

    Args:
        text: The document.
        origin: The file or option that `text` came from, for error messages.

    Returns:
        The document as dictionaries, lists and scalars.

    Raises:
        ConfigurationError: `text` is not valid YAML. The message is one line and starts with `origin`.
    """
    try:
        return yaml.load(text, _SettingsLoader)
    except yaml.MarkedYAMLError as error:
        line_number = error.problem_mark.line + 1 if error.problem_mark else 1
        raise ConfigurationError(f"{origin}, line {line_number}: {error.problem}. Correct the YAML there.") from None
    except (yaml.YAMLError, ValueError, TypeError, OverflowError, LookupError, AttributeError, RecursionError) as error:
        raise ConfigurationError(f"{origin}: {' '.join(str(error).split())}. Correct the YAML.") from None


def read_yaml(path: Path) -> Any:
    """Parse a YAML file with `parse_yaml`. The text is not Unicode-normalised, so that paths match the file system."""
    try:
        text = read_text(path, normalise_nfc=False)
    except PhonolidError as error:
        raise ConfigurationError(str(error)) from None
    return parse_yaml(text, path)
