"""A pretend GPU: it computes on the CPU, and is as strict as a real one.

It refuses to mix its tensors with the host's, or to become NumPy's, and like
MPS it has no float64. It notes each call for which a host would have to wait.
PyTorch cannot forget a device, so use it in a process of its own.
"""

import os
import sys
import traceback

import torch
from torch.utils import backend_registration
from torch.utils._python_dispatch import (
    TorchDispatchMode,
    return_and_correct_aliasing,
)
from torch.utils._pytree import tree_leaves, tree_map

from mvtut import devices

aten = torch.ops.aten
WAITING = {  # their results, or their results' sizes, go to the host
    "_linalg_check_errors",
    "_linalg_eigh",
    "_local_scalar_dense",
    "_unique2",
    "bincount",
    "equal",
    "masked_select",
    "nonzero",
    "unique_dim",
}
INDEXING = {"index", "index_put", "index_put_", "_index_put_impl_"}
waits = []  # the line of mvtut behind each


class Remote(torch.Tensor):
    def __new__(cls, inner):
        if inner.dtype == torch.float64:
            raise TypeError("This device has no float64.")
        self = cls._make_wrapper_subclass(
            cls,
            inner.shape,
            inner.stride(),
            inner.storage_offset(),
            dtype=inner.dtype,
            device="pretend:0",
        )
        self.inner = inner
        return self

    __torch_function__ = torch._C._disabled_torch_function_impl

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, force=False):
        if not force:
            raise TypeError("Use Tensor.cpu() before NumPy.")
        return self.detach().cpu().numpy()

    def __deepcopy__(self, memo):
        copy = self.detach().clone().requires_grad_(self.requires_grad)
        copy._is_param = getattr(self, "_is_param", False)
        return copy


def wait():
    package, stack = (
        os.path.dirname(devices.__file__),
        traceback.extract_stack(),
    )
    ours = [frame for frame in stack if frame.filename.startswith(package)]
    if ours and ours[-1].name != "send":  # which is asynchronous on CUDA
        waits.append(f"{ours[-1].filename}:{ours[-1].lineno}")


def dispatch(func, args, kwargs):
    name, target = func.overloadpacket.__name__, kwargs.get("device")
    tensors = [x for x in tree_leaves((args, kwargs)) if torch.is_tensor(x)]
    there = any(isinstance(x, Remote) for x in tensors)
    sent = there if target is None else target.type == "pretend"
    if not there and not sent:
        return func(*args, **kwargs)

    here = [x for x in tensors if not isinstance(x, Remote)]
    if name in ("copy_", "_to_copy"):
        if here or not sent:
            wait()
    elif name in INDEXING and isinstance(args[0], Remote):
        masks = any(i is not None and i.dtype == torch.bool for i in args[1])
        if masks or any(x.ndim for x in here):
            wait()
    elif there and (
        any(x.ndim for x in here)
        or (func._schema.is_mutable and any(args[0] is x for x in here))
    ):
        raise RuntimeError(f"{func} got tensors on two devices.")
    elif name in WAITING:
        wait()

    def unwrap(x):
        return x.inner if isinstance(x, Remote) else x

    local = kwargs | ({"device": devices.CPU} if target else {})
    result = func(*tree_map(unwrap, args), **tree_map(unwrap, local))
    if not sent or (name == "copy_" and not isinstance(args[0], Remote)):
        return result
    result = tree_map(lambda x: Remote(x) if torch.is_tensor(x) else x, result)
    if "foreach" in name or "fused" in name:
        return result
    return return_and_correct_aliasing(func, args, kwargs, result)


class Mode(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})


class Backend(backend_registration._DummyBackendModule):
    def get_amp_supported_dtype(self):
        return [torch.bfloat16]


def install():
    """From now on, any device but "cpu" is the pretend one."""
    backend_registration._setup_privateuseone_for_python_backend(
        "pretend", Backend()
    )
    torch._C._set_only_lift_cpu_tensors(True)
    torch.__future__.set_swap_module_params_on_conversion(True)
    torch.autograd.set_multithreading_enabled(False)
    for name, module in list(sys.modules.items()):
        if name.startswith("mvtut") and hasattr(module, "resolve_device"):
            module.resolve_device = lambda device="auto": torch.device(
                "cpu" if str(device) == "cpu" else "pretend:0"
            )
    Mode().__enter__()
