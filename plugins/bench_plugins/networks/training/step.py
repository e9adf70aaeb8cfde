"""One optimisation step. On a CUDA GPU it is in mixed precision, and compiled on request."""

from contextlib import ExitStack
from typing import Any

import torch
from torch import Tensor, nn

from bench_plugins.networks.training.config import TrainingConfig

#: A graph is compiled for each shape of block, and by default PyTorch stops at 8.
_MAX_COMPILED_SHAPES = 256


class TrainingStep:
    """Updates a module from one batch, and adds the batch's loss and accuracy to `totals`.

    Nothing here waits for the device, so a step can be captured as a CUDA graph.
    """

    def __init__(self, module: nn.Module, config: TrainingConfig, device: torch.device) -> None:
        self.module, self.config = module, config
        is_cuda = device.type == "cuda"
        self.optimizer = _build_optimizer(module, config, device)
        self.totals = torch.zeros(2, device=device)
        self._is_mixed = is_cuda and config.mixed_precision and torch.cuda.is_bf16_supported(False)
        self._compiled_forwards = compile_layers(module) if is_cuda and config.compile else {}

    def set_learning_rate(self, learning_rate: float) -> None:
        (group,) = self.optimizer.param_groups
        if isinstance(group["lr"], Tensor):
            group["lr"].fill_(learning_rate)
        else:
            group["lr"] = learning_rate

    def __call__(self, x: Tensor, y: Tensor) -> None:
        """Take a step on (N, C, T, V, M) inputs and (N,) class indices."""
        self.optimizer.zero_grad()
        logits = self._compute_logits(x).float()
        loss = nn.functional.cross_entropy(logits, y, label_smoothing=self.config.label_smoothing)
        loss.backward()
        if self.config.max_gradient_norm is not None:
            nn.utils.clip_grad_norm_(self.module.parameters(), self.config.max_gradient_norm)
        self.optimizer.step()
        self.totals += torch.stack([loss.detach(), (logits.argmax(dim=1) == y).float().mean()])

    def _compute_logits(self, x: Tensor) -> Tensor:
        with ExitStack() as stack:
            if self._is_mixed:
                stack.enter_context(torch.autocast("cuda", torch.bfloat16, cache_enabled=False))
            if self._compiled_forwards:
                # Without a C compiler, which Triton needs, PyTorch warns and runs the eager code.
                settings = {"recompile_limit": _MAX_COMPILED_SHAPES, "suppress_errors": True}
                stack.enter_context(torch._dynamo.config.patch(settings))
            # The compiled code is installed only here, so that evaluation compiles nothing.
            for layer, forward in self._compiled_forwards.items():
                layer.forward = forward
                stack.callback(delattr, layer, "forward")
            return self.module(x)


def compile_layers(module: nn.Module) -> dict[nn.Module, Any]:
    """Compile the `forward` of each layer in `module.blocks`, or else of the whole module.

    Blocks of the same shape share their compiled code, as do networks that differ only in the
    number of classes.
    """
    blocks = getattr(module, "blocks", None)
    layers = blocks if isinstance(blocks, nn.Sequential | nn.ModuleList) else [module]
    return {layer: torch.compile(layer.forward, dynamic=False) for layer in layers}


def _build_optimizer(
    module: nn.Module, config: TrainingConfig, device: torch.device
) -> torch.optim.Optimizer:
    is_cuda = device.type == "cuda"
    options = {
        # A captured step reads the learning rate from device memory.
        "lr": torch.tensor(0.0, device=device) if is_cuda else 0.0,
        "weight_decay": config.weight_decay,
        "fused": True,
    }
    if config.optimizer == "sgd":
        return torch.optim.SGD(
            module.parameters(), momentum=config.momentum, nesterov=config.momentum > 0, **options
        )
    betas = config.momentum, 0.999
    return torch.optim.AdamW(module.parameters(), betas=betas, capturable=is_cuda, **options)
