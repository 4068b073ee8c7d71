"""Training of the phone heads with the CTC loss. Requires PyTorch."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, ctc_loss

from phonolid.acoustic.nnet.acoustic_model import AcousticModel
from phonolid.acoustic.nnet.network import SUBSAMPLING_FACTOR, Network
from phonolid.acoustic.nnet.optimisation import OptimisationOptions, optimise_model
from phonolid.acoustic.nnet.torch_layers import Affine, AttentionBlock, ConvolutionBlock, apply_rms_norm
from phonolid.encoders.universal.dataset import HeadDataset
from phonolid.encoders.universal.networks import INPUT_SHIFTS, PhoneHead

LOSS_WEIGHTS = {"ctc": 2.0, "distillation": 1.0}
MIN_INPUT_STD = 1e-3
# The batches have many shapes, and each would be compiled separately.
OPTIMISATION_OPTIONS = OptimisationOptions(warm_up_steps=30, min_steps_to_compile=sys.maxsize, use_float32_muon=True)


class TrainablePhoneHead(nn.Module):
    """The PyTorch counterpart of `PhoneHead`.

    Args:
        input_mean: The mean of the encoder's frames, shape (input_width,).
        input_std: Their standard deviation.
        input_shift: The encoder's frame shift, in units of 10 ms.
        width: The number of hidden channels.
        output_count: The number of logits per frame.
    """

    def __init__(
        self, input_mean: np.ndarray, input_std: np.ndarray, input_shift: int, width: int, output_count: int
    ) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.tensor(input_mean))
        self.scale = nn.Buffer(1 / torch.tensor(input_std).clamp(min=MIN_INPUT_STD))
        self.input_shift = input_shift
        self.layers = nn.Sequential(
            Affine(len(input_mean), width), ConvolutionBlock(width), AttentionBlock(width), ConvolutionBlock(width)
        )
        self.output = Affine(width, output_count)

    def forward(self, frames: Tensor) -> Tensor:
        projection, input_block = self.layers[:2]
        hidden = input_block(projection((frames - self.mean).mul_(self.scale)).float())
        if self.input_shift != SUBSAMPLING_FACTOR:
            hidden = hidden.repeat_interleave(self.input_shift, 1).unflatten(1, (-1, SUBSAMPLING_FACTOR)).mean(2)
        return self.output(apply_rms_norm(self.layers[2:](hidden)))

    def export_head(self) -> PhoneHead:
        """Return the head for inference without PyTorch."""
        projection, input_block, *blocks = (layer.export_layer() for layer in self.layers)
        network = Network(tuple(blocks), self.output.export_layer())
        mean = self.mean.numpy(force=True)
        return PhoneHead(mean, self.scale.numpy(force=True), projection, input_block, self.input_shift, network)


def compute_head_losses(
    logits: Tensor, embedded_frames: Tensor, phone_ids: Tensor, phone_counts: Tensor, teacher: AcousticModel | None
) -> Tensor:
    """Compute the two training losses, per frame.

    Args:
        logits: The universal recogniser's logits and then those of `teacher`'s recognisers, shape
            (batch_size, frame_count, output_count).
        embedded_frames: The field of that name of a `dataset.Batch`.
        phone_ids: Likewise.
        phone_counts: Likewise.
        teacher: The embedded network, if the head also learns its recognisers.

    Returns:
        Shape (2,): the CTC loss, and the mean cross-entropy with the posteriors of `teacher`'s recognisers.
    """
    batch_size, frame_count, output_count = logits.shape
    teacher_output_count = len(teacher.log_priors) if teacher else 0
    universal_logits, student_logits = logits.float().split(
        [output_count - teacher_output_count, teacher_output_count], dim=2
    )
    log_probs = universal_logits.log_softmax(2).transpose(0, 1)
    frame_counts = [frame_count] * batch_size
    total_ctc_loss = ctc_loss(
        log_probs, phone_ids, frame_counts, phone_counts.tolist(), reduction="sum", zero_infinity=True
    )
    distillation_loss = log_probs.new_zeros(())
    if teacher:
        output_layer = teacher.network.output
        last_layer_output = embedded_frames[:, :, -len(output_layer.weights) :].flatten(0, 1).float()
        teacher_logits = torch.addmm(
            log_probs.new_tensor(output_layer.bias), last_layer_output, log_probs.new_tensor(output_layer.weights)
        )
        for columns in teacher.output_slices:
            posteriors = teacher_logits[:, columns].softmax(1)
            distillation_loss += cross_entropy(student_logits.flatten(0, 1)[:, columns], posteriors) / len(
                teacher.names
            )
    return torch.stack([total_ctc_loss / (batch_size * frame_count), distillation_loss])


def train_head(
    dataset: HeadDataset,
    teacher: AcousticModel | None,
    *,
    width: int,
    step_count: int,
    jobs: int,
    checkpoint_path: Path,
    run_id: str,
) -> PhoneHead:
    """Train a head, on a GPU if there is one.

    Args:
        dataset: The batches.
        teacher: The embedded network, if the head must also output its recognisers.
        width: The number of hidden channels.
        step_count: The total number of updates.
        jobs: The number of CPU cores to use.
        checkpoint_path: Training resumes from this file if it has the same `run_id`, and overwrites it regularly.
        run_id: Identifies the data and settings.
    """
    torch.manual_seed(0)
    output_count = len(dataset.phones) + (len(teacher.log_priors) if teacher else 0)
    model = TrainablePhoneHead(*dataset.compute_input_statistics(), INPUT_SHIFTS[dataset.size], width, output_count)
    optimise_model(
        model,
        dataset,
        partial(compute_head_losses, teacher=teacher),
        list(LOSS_WEIGHTS.values()),
        step_count=step_count,
        jobs=jobs,
        checkpoint_path=checkpoint_path,
        run_id=run_id,
        options=OPTIMISATION_OPTIONS,
    )
    return model.export_head()
