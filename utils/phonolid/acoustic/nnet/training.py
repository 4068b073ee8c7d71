"""Distillation of the acoustic network from the teacher's targets. Requires PyTorch."""

from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import binary_cross_entropy_with_logits

from phonolid.acoustic.nnet import network, torch_layers
from phonolid.acoustic.nnet.dataset import DistillationDataset
from phonolid.acoustic.nnet.optimisation import DEFAULT_OPTIMISATION_OPTIONS, OptimisationOptions, optimise_model

# The weight of each loss, in the order in which `compute_distillation_losses` returns them.
LOSS_WEIGHTS = {"phones": 1.0, "frame_embeddings": 5.0, "mean_embedding": 4.0, "speech": 0.5}
SILENCE_DISCOUNT = 0.8  # the fraction by which a silent frame's weight in the embedding losses is reduced


def compute_distillation_losses(
    outputs: Tensor, phone_posteriors: Tensor, frame_embeddings: Tensor, speech_labels: Tensor, phone_counts: list[int]
) -> Tensor:
    """Compute the four training losses.

    Args:
        outputs: The network's output, shape (batch_size, frame_count, output_count).
        phone_posteriors: The target field of that name of a `dataset.Batch`.
        frame_embeddings: Likewise.
        speech_labels: Likewise.
        phone_counts: The inventory size of each recogniser.

    Returns:
        Shape (4,): the phone cross-entropy, averaged over the recognisers; the squared error of the frame embeddings;
        the squared error of their mean over the clip, which carries most of the language information; and the
        binary cross-entropy of speech detection.
    """
    output_widths = [*phone_counts, 1, frame_embeddings.shape[-1]]
    *phone_logits, speech_logits, predicted_embeddings = outputs.float().split(output_widths, dim=2)
    phone_log_probs = torch.cat([logits.log_softmax(2) for logits in phone_logits], 2)
    phone_loss = -(phone_log_probs * phone_posteriors).sum(2).mean() / len(phone_counts)
    errors = predicted_embeddings - frame_embeddings
    silence_posteriors = phone_posteriors[:, :, -phone_counts[-1]]  # of the last recogniser
    weighted_errors = errors * (speech_labels * (1 - SILENCE_DISCOUNT * silence_posteriors))[..., None]
    speech_loss = binary_cross_entropy_with_logits(speech_logits[..., 0], speech_labels)
    frame_embedding_loss = (weighted_errors * errors).mean()
    mean_embedding_loss = weighted_errors.mean(1).square().mean()
    return torch.stack([phone_loss, frame_embedding_loss, mean_embedding_loss, speech_loss])


def train_network(
    dataset: DistillationDataset,
    *,
    width: int,
    steps: int,
    jobs: int,
    checkpoint_path: Path,
    run_id: str,
    initial_network: network.Network | None = None,
    options: OptimisationOptions = DEFAULT_OPTIMISATION_OPTIONS,
) -> network.Network:
    """Train the network, on a GPU if there is one.

    Args:
        dataset: The batches.
        width: The number of hidden channels.
        steps: The total number of updates.
        jobs: The number of CPU cores to use.
        checkpoint_path: Training resumes from this file if it has the same `run_id`, and overwrites it regularly.
        run_id: Identifies the data and settings.
        initial_network: The initial weights, which must have this `width`. By default they are random.
        options: The optimisers' settings.

    Returns:
        The trained network, for inference without PyTorch.
    """
    torch.manual_seed(0)
    model = torch_layers.Network(width, dataset.output_count)
    if initial_network is not None:
        model.import_weights(initial_network)
    optimise_model(
        model,
        dataset,
        partial(compute_distillation_losses, phone_counts=list(map(len, dataset.phones))),
        list(LOSS_WEIGHTS.values()),
        step_count=steps,
        jobs=jobs,
        checkpoint_path=checkpoint_path,
        run_id=run_id,
        options=options,
    )
    return model.export_layer()
