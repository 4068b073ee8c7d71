"""A resumable PyTorch training loop, with Muon for the hidden weight matrices and AdamW for the other parameters."""

import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from phonolid.acoustic.nnet.muon import Float32Muon
from phonolid.common.files import write_atomically
from phonolid.common.progress import logger, track_progress


@dataclass(frozen=True)
class OptimisationOptions:
    """Settings of `optimise_model`.

    Attributes:
        learning_rate: The peak learning rate of both optimisers.
        warm_up_steps: The learning rate rises linearly over this many steps.
        decay_fraction: It falls linearly over this final fraction of the steps.
        final_learning_rate_ratio: The last step's learning rate, relative to the peak.
        muon_weight_decay: The weight decay of the hidden matrices.
        muon_momentum: Muon's momentum.
        newton_schulz_steps: The iterations with which Muon orthogonalises an update.
        adam_betas: AdamW's decay rates for the first and second moments.
        checkpoint_interval_steps: How often a checkpoint is written.
        min_steps_to_compile: A shorter run would not recover the time that `torch.compile` takes.
        use_float32_muon: Whether Muon orthogonalises in float32, and not in bfloat16.
    """

    learning_rate: float = 0.005
    warm_up_steps: int = 60
    decay_fraction: float = 0.75
    final_learning_rate_ratio: float = 0.01
    muon_weight_decay: float = 0.05
    muon_momentum: float = 0.9
    newton_schulz_steps: int = 4
    adam_betas: tuple[float, float] = (0.9, 0.98)
    checkpoint_interval_steps: int = 100
    min_steps_to_compile: int = 1000
    use_float32_muon: bool = False

    def compute_learning_rate(self, step: int, step_count: int) -> float:
        """Return the learning rate of `step`, which counts from 1 to `step_count`."""
        decay_ratio = (step_count - step) / step_count / self.decay_fraction + self.final_learning_rate_ratio
        return self.learning_rate * min(step / self.warm_up_steps, 1, decay_ratio)


DEFAULT_OPTIMISATION_OPTIONS = OptimisationOptions()


def optimise_model(
    model: nn.Module,
    batches: Any,
    compute_losses: Callable[..., Tensor],
    loss_weights: Sequence[float],
    *,
    step_count: int,
    jobs: int,
    checkpoint_path: Path,
    run_id: str,
    options: OptimisationOptions = DEFAULT_OPTIMISATION_OPTIONS,
) -> None:
    """Train `model` in place, on an accelerator if there is one, and in bfloat16 where the hardware supports it.

    Args:
        model: Muon trains those parameters of its submodule `layers` whose names end in "weight".
        batches: `batches[n]` is the tuple of arrays for step n + 1: the model's input, and then the targets.
        compute_losses: Maps the model's output and the targets to a vector of losses.
        loss_weights: The weight of each loss in the objective.
        step_count: The total number of updates.
        jobs: The number of CPU cores, for PyTorch's threads and the data loader's processes together.
        checkpoint_path: Training resumes from this file if it has the same `run_id`, and overwrites it regularly.
        run_id: Identifies the data and settings.
        options: The optimisers' settings.
    """
    device = torch.accelerator.current_accelerator(check_available=True) or torch.device("cpu")
    loader_worker_count = jobs // 4 if device.type == "cpu" else jobs
    torch.set_num_threads(max(1, jobs - loader_worker_count))
    model.to(device)
    optimisers = _make_optimisers(model, options)
    completed_steps = _restore_checkpoint(checkpoint_path, run_id, model, optimisers, device)
    if completed_steps:
        logger.info("Resuming from step %d of %d.", completed_steps, step_count)
    use_bfloat16 = _supports_bfloat16(device)

    def compute_batch_losses(inputs: Tensor, *targets: Tensor) -> Tensor:
        with torch.autocast(device.type, torch.bfloat16, enabled=use_bfloat16):
            outputs = model(inputs)
        return compute_losses(outputs, *targets)

    should_compile = step_count >= options.min_steps_to_compile and shutil.which("g++") is not None
    run_forward_pass = torch.compile(compute_batch_losses, dynamic=False, disable=not should_compile)
    weights = torch.tensor(loss_weights, dtype=torch.float32, device=device)
    loader = torch.utils.data.DataLoader(
        batches, batch_size=None, sampler=range(completed_steps, step_count), num_workers=loader_worker_count
    )
    recent_losses = []
    for step, batch in enumerate(track_progress(loader, "training", step_count - completed_steps), completed_steps + 1):
        losses = run_forward_pass(*(tensor.to(device) for tensor in batch))
        (losses @ weights).backward()
        for optimiser in optimisers.values():
            optimiser.param_groups[0]["lr"] = options.compute_learning_rate(step, step_count)
            optimiser.step()
            optimiser.zero_grad()
        recent_losses.append(losses.numpy(force=True))
        if step % options.checkpoint_interval_steps == 0 or step == step_count:
            logger.info("Step %d of %d; losses %s", step, step_count, np.mean(recent_losses, axis=0).round(3))
            recent_losses.clear()
            _write_checkpoint(checkpoint_path, run_id, step, model, optimisers)


def _make_optimisers(model: nn.Module, options: OptimisationOptions) -> dict[str, torch.optim.Optimizer]:
    """Return the optimisers by their keys in a checkpoint."""
    matrices = [parameter for name, parameter in model.layers.named_parameters() if name.endswith("weight")]
    matrix_ids = set(map(id, matrices))
    other_parameters = [parameter for parameter in model.parameters() if id(parameter) not in matrix_ids]
    make_muon = Float32Muon if options.use_float32_muon else partial(torch.optim.Muon, adjust_lr_fn="match_rms_adamw")
    muon = make_muon(
        matrices,
        weight_decay=options.muon_weight_decay,
        momentum=options.muon_momentum,
        ns_steps=options.newton_schulz_steps,
    )
    return {"muon": muon, "adam": torch.optim.AdamW(other_parameters, betas=options.adam_betas, fused=True)}


def _supports_bfloat16(device: torch.device) -> bool:
    if device.type == "cpu":
        return torch.cpu._is_avx512_bf16_supported()
    return device.type == "cuda" and torch.cuda.is_bf16_supported()


def _write_checkpoint(
    path: Path, run_id: str, completed_steps: int, model: nn.Module, optimisers: dict[str, torch.optim.Optimizer]
) -> None:
    checkpoint = {"run": run_id, "steps": completed_steps, "model": model.state_dict()}
    checkpoint |= {key: optimiser.state_dict() for key, optimiser in optimisers.items()}
    # An open file, because torch.save rejects some temporary file names.
    with write_atomically(path) as temporary_path, temporary_path.open("wb") as file:
        torch.save(checkpoint, file)


def _restore_checkpoint(
    path: Path, run_id: str, model: nn.Module, optimisers: dict[str, torch.optim.Optimizer], device: torch.device
) -> int:
    """Load the checkpoint if it belongs to `run_id`, and return the number of completed steps, or else 0."""
    checkpoint = torch.load(path, device) if path.exists() else {}
    if checkpoint.get("run") != run_id:
        return 0
    # Parameters are matched by order, as the optimisers' states are, so renaming an attribute breaks no checkpoint.
    model.load_state_dict(dict(zip(model.state_dict(), checkpoint["model"].values(), strict=True)))
    for key, optimiser in optimisers.items():
        optimiser.load_state_dict(checkpoint[key])
    return checkpoint["steps"]
