"""Find where a NaN or an infinity first appears."""

from collections.abc import Callable, Iterable
from functools import partial

from torch import Tensor, nn


def _finite(values: Iterable[object]) -> bool:
    return all(v.isfinite().all() for v in values if isinstance(v, Tensor))


def broken_tensor(tensors: Iterable[tuple[str, Tensor]]) -> str | None:
    """The name of the first tensor that is not finite, if there is one."""
    return next((name for name, t in tensors if not _finite([t])), None)


def find_cause(model: nn.Module, replay: Callable[[], object]) -> str:
    """Repeat a failed forward pass, watching each module, and explain it."""
    if name := broken_tensor(model.named_parameters()):
        return f"the weights '{name}' are not finite; lower the learning rate"
    causes = []

    def before(name: str, _: nn.Module, inputs: tuple) -> None:
        if not _finite(inputs):
            causes.append(
                f"the input of '{name}' holds NaN or infinity; check the data"
            )

    def after(name: str, _: nn.Module, __: tuple, output: object) -> None:
        if not _finite([output]):
            causes.append(
                f"'{name}' overflowed; lower the learning rate or rescale "
                "the data"
            )

    hooks = []
    for name, module in model.named_modules():
        name = name or type(module).__name__
        hooks.append(module.register_forward_pre_hook(partial(before, name)))
        hooks.append(module.register_forward_hook(partial(after, name)))
    try:
        replay()
    finally:
        for hook in hooks:
            hook.remove()
    if causes:
        return causes[0]
    return (
        "every layer is finite, so the loss's own formula failed; lower the "
        "learning rate, and check the targets"
    )
