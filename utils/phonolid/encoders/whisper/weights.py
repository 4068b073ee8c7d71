"""Locating, downloading and loading Whisper's weights. It needs the `neural` extra."""

import hashlib
import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
lazy from huggingface_hub import hf_hub_download, try_to_load_from_cache
lazy from safetensors import safe_open

from phonolid.common.errors import DependencyError, ModelError, PhonolidError
from phonolid.common.progress import logger
from phonolid.encoders.whisper.layers import Decoder, Encoder, Weights

MODEL_SIZES = ("tiny", "base", "small")
# The hub commit of each official model, so that a later upload cannot change the weights under a trained model.
PINNED_REVISIONS = {
    "openai/whisper-tiny": "169d4a4341b33bc18d8881c4b69c2e104e1cc0af",
    "openai/whisper-base": "e37978b90ca9030d5170a5c07aadb050351a65bb",
    "openai/whisper-small": "973afd24965f72e36ca33b3055d56a652f456b4d",
}
CONFIG_FILE = "config.json"
WEIGHTS_FILE = "model.safetensors"
LANGUAGE_TOKEN_COUNT = 99  # they follow the start token in the vocabulary
# The first decoding step attends only to itself, so it never uses these projections.
UNUSED_DECODER_TENSORS = re.compile(r"decoder\.layers\.\d+\.self_attn\.[qk]_proj")


class LoadedEncoder(NamedTuple):
    """Whisper's encoder, the SHA-256 of its weights, and the number of mel bands that it expects."""

    network: Encoder
    digest: str
    mel_band_count: int


class LoadedDecoder(NamedTuple):
    """The first step of Whisper's decoder, and the SHA-256 of the weights that it uses."""

    network: Decoder
    digest: str


def resolve_weights_source(name: str) -> str:
    """Return the hub name or the absolute directory for `name`, which is a model size, a directory or a hub name."""
    if name in MODEL_SIZES:
        return f"openai/whisper-{name}"
    return str(Path(name).absolute()) if Path(name).is_dir() else name


def resolve_revision(source: str) -> str | None:
    """Return the hub commit to read `source` from, or None for a directory."""
    if Path(source).is_absolute():
        return None
    # The hub's cache names each snapshot directory after its commit.
    return PINNED_REVISIONS.get(source) or _locate_file(source, None, CONFIG_FILE).parent.name


@cache
def load_encoder(source: str, revision: str | None, quantised: bool) -> LoadedEncoder:
    """Load the encoder once for each process, with int8 matrix products if `quantised`."""
    with _convert_read_errors(source):
        config, tensors = _read_tensors(source, revision, "encoder.")
        network = Encoder(Weights(tensors, not quantised), config["encoder_layers"], config["encoder_attention_heads"])
        return LoadedEncoder(network, _compute_digest(tensors), config["num_mel_bins"])


@cache
def load_decoder(source: str, revision: str | None) -> LoadedDecoder:
    """Load the decoder once for each process."""
    with _convert_read_errors(source):
        config, tensors = _read_tensors(source, revision, "decoder.")
        network = Decoder(Weights(tensors), config["decoder_layers"], config["decoder_attention_heads"])
        return LoadedDecoder(network, _compute_digest(tensors))


def _compute_digest(tensors: Mapping[str, np.ndarray]) -> str:
    digest = hashlib.sha256()
    for tensor in tensors.values():
        digest.update(tensor.data)
    return digest.hexdigest()


@contextmanager
def _convert_read_errors(source: str) -> Iterator[None]:
    try:
        yield
    except PhonolidError, MemoryError:
        raise
    except Exception as error:  # safetensors has its own error types, which cannot be imported without the extra
        raise ModelError(
            f"{source}: the weights are corrupt, or are not a Whisper model. Name one of: {', '.join(MODEL_SIZES)}."
        ) from error


def _read_tensors(source: str, revision: str | None, prefix: str) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Return the configuration, and the float32 tensors under `prefix` in name order, without that prefix."""
    config = json.loads(_locate_file(source, revision, CONFIG_FILE).read_bytes())
    start_token = config.get("decoder_start_token_id", 0)
    tensors = {}
    with safe_open(_locate_file(source, revision, WEIGHTS_FILE), "numpy") as weights_file:
        for stored_name in sorted(weights_file.keys()):
            name = stored_name.removeprefix("model.")
            if not name.startswith(prefix) or UNUSED_DECODER_TENSORS.match(name):
                continue
            if "embed_tokens" in name:  # the vocabulary is most of the file, and only these rows are needed
                tensor = weights_file.get_slice(stored_name)[start_token : start_token + 1 + LANGUAGE_TOKEN_COUNT]
            else:
                tensor = weights_file.get_tensor(stored_name)
            tensors[name.removeprefix(prefix)] = tensor.astype(np.float32, copy=False)
    return config, tensors


def _locate_file(source: str, revision: str | None, file_name: str) -> Path:
    """Return the path of a file of `source`, and download it if it is not cached."""
    if not (find_spec("safetensors") and find_spec("huggingface_hub")):
        raise DependencyError(
            'Whisper needs the `neural` extra. In phonolid\'s directory, run: pip install ".[neural]"'
        )
    if Path(source).is_absolute():
        path = Path(source, file_name)
        if not path.is_file():
            raise ModelError(f"{source}: no {file_name} there. Give a directory with {CONFIG_FILE} and {WEIGHTS_FILE}.")
        return path
    try:
        cached_path = try_to_load_from_cache(source, file_name, revision=revision)
        if isinstance(cached_path, str):
            return Path(cached_path)
        logger.info("Downloading %s of %s.", file_name, source)
        return Path(hf_hub_download(source, file_name, revision=revision))
    except Exception as error:  # the hub client raises its own error types and those of its HTTP library
        raise DependencyError(
            f"{source}: the weights are not cached and cannot be downloaded ({type(error).__name__}). Check the name "
            f"and the network, or copy {CONFIG_FILE} and {WEIGHTS_FILE} into a directory and give it with --weights."
        ) from None
