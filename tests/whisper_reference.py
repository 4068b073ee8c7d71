"""A tiny Whisper with random weights, and a direct NumPy implementation of its encoder and first decoding step."""

import json

import numpy as np
from safetensors.numpy import save_file
from scipy.special import erf, softmax

WIDTH = 16
HEAD_COUNT = 2
LAYER_COUNT = 2
START_TOKEN = 7
LANGUAGE_COUNT = 99


def make_random_weights(layer_shapes, attention_names, seed):
    shapes = layer_shapes | {"layer_norm": (WIDTH,)}
    for index in range(LAYER_COUNT):
        for attention in attention_names:
            shapes |= {f"layers.{index}.{attention}.{name}_proj": (WIDTH, WIDTH) for name in ("q", "k", "v", "out")}
            shapes[f"layers.{index}.{attention}_layer_norm"] = (WIDTH,)
        shapes[f"layers.{index}.final_layer_norm"] = (WIDTH,)
        shapes[f"layers.{index}.fc1"] = (4 * WIDTH, WIDTH)
        shapes[f"layers.{index}.fc2"] = (WIDTH, 4 * WIDTH)
    rng = np.random.default_rng(seed)
    weights = {f"{name}.weight": rng.normal(0, 0.3, shape) for name, shape in shapes.items()}
    weights |= {f"{name}.bias": rng.normal(0, 0.3, shape[0]) for name, shape in shapes.items() if "k_proj" not in name}
    weights["embed_positions.weight"] = rng.normal(0, 0.3, (1500, WIDTH))
    return weights


def write_whisper(directory, seed, decoder_seed=0):
    """Write the model's two files to `directory`, and return the encoder's and the decoder's weights."""
    encoder = make_random_weights({"conv1": (WIDTH, 80, 3), "conv2": (WIDTH, WIDTH, 3)}, ["self_attn"], seed)
    decoder = make_random_weights({}, ["self_attn", "encoder_attn"], decoder_seed)
    decoder["embed_tokens.weight"] = np.random.default_rng(decoder_seed).normal(size=(120, WIDTH))
    tensors = {f"model.encoder.{name}": tensor.astype(np.float32) for name, tensor in encoder.items()}
    tensors |= {f"model.decoder.{name}": tensor.astype(np.float32) for name, tensor in decoder.items()}
    directory.mkdir(parents=True, exist_ok=True)
    save_file(tensors, directory / "model.safetensors")
    config = {"num_mel_bins": 80, "decoder_start_token_id": START_TOKEN}
    for component in ("encoder", "decoder"):
        config |= {f"{component}_layers": LAYER_COUNT, f"{component}_attention_heads": HEAD_COUNT}
    (directory / "config.json").write_text(json.dumps(config))
    return encoder, decoder


def apply_gelu(x):
    return x * (1 + erf(x / 2**0.5)) / 2


def apply_linear(weights, name, x):
    return x @ weights[f"{name}.weight"].T + weights.get(f"{name}.bias", 0)


def apply_layer_norm(weights, name, x):
    standardised = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-5)
    return standardised * weights[f"{name}.weight"] + weights[f"{name}.bias"]


def add_attention(weights, name, x, memory=None):
    normalised = apply_layer_norm(weights, f"{name}_layer_norm", x)
    memory = normalised if memory is None else memory
    queries = np.split(apply_linear(weights, f"{name}.q_proj", normalised), HEAD_COUNT, axis=1)
    keys = np.split(apply_linear(weights, f"{name}.k_proj", memory), HEAD_COUNT, axis=1)
    values = np.split(apply_linear(weights, f"{name}.v_proj", memory), HEAD_COUNT, axis=1)
    scale = (WIDTH / HEAD_COUNT) ** -0.5
    heads = [softmax(scale * q @ k.T, axis=1) @ v for q, k, v in zip(queries, keys, values, strict=True)]
    return x + apply_linear(weights, f"{name}.out_proj", np.hstack(heads))


def add_feed_forward(weights, name, x):
    normalised = apply_layer_norm(weights, f"{name}.final_layer_norm", x)
    return x + apply_linear(weights, f"{name}.fc2", apply_gelu(apply_linear(weights, f"{name}.fc1", normalised)))


def run_encoder(weights, log_mel):
    x = log_mel
    for name, stride in (("conv1", 1), ("conv2", 2)):
        windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, ((1, 1), (0, 0))), 3, axis=0)[::stride]
        x = apply_gelu(np.einsum("tik,oik->to", windows, weights[f"{name}.weight"]) + weights[f"{name}.bias"])
    x = x + weights["embed_positions.weight"][: len(x)]
    for index in range(LAYER_COUNT):
        x = add_attention(weights, f"layers.{index}.self_attn", x)
        x = add_feed_forward(weights, f"layers.{index}", x)
    return apply_layer_norm(weights, "layer_norm", x)


def run_first_decoder_step(weights, encoder_frames):
    """Return the final state of the start token, and the posteriors of the language tokens."""
    x = weights["embed_tokens.weight"][[START_TOKEN]] + weights["embed_positions.weight"][0]
    for index in range(LAYER_COUNT):
        x = add_attention(weights, f"layers.{index}.self_attn", x)
        x = add_attention(weights, f"layers.{index}.encoder_attn", x, encoder_frames)
        x = add_feed_forward(weights, f"layers.{index}", x)
    state = apply_layer_norm(weights, "layer_norm", x)[0]
    language_embeddings = weights["embed_tokens.weight"][START_TOKEN + 1 : START_TOKEN + 1 + LANGUAGE_COUNT]
    return state, softmax(language_embeddings @ state)
