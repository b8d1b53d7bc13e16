"""Every model on a device that is not the CPU, without a GPU.

PyTorch's `meta` device has no values, but training reads its loss. So these tensors say that they are on `meta`, and
keep their values on the CPU. As on a GPU, mixing them with CPU tensors is an error, and so is giving them to NumPy.
"""

import contextlib
import sys

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

from twinshot.baseline import devices, training
from twinshot.baseline.comparators.libraries import import_library
from twinshot.baseline.models import load_model, save_model
from twinshot.baseline.pairs import PairStream, TrainingSet, read_pair
from twinshot.baseline.registry import MODELS
from twinshot.baseline.restorer import Budget
from twinshot.baseline.training import train
from twinshot.core.progress import Runner

from support import hazy, scene

pytestmark = pytest.mark.filterwarnings("ignore:.*copying from a non-meta parameter")

META, CPU = torch.device("meta"), torch.device("cpu")
CROSSING = (torch.ops.aten.copy_.default, torch.ops.aten.index.Tensor)


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, held):
        layout = {"strides": held.stride(), "storage_offset": held.storage_offset(), "dtype": held.dtype}
        tensor = cls._make_wrapper_subclass(cls, held.shape, device=META, **layout)
        tensor.held = held
        return tensor

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return run(operator, args, dict(kwargs or {}))


class OtherDevice(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return run(operator, args, dict(kwargs or {}))


def run(operator, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    away = {id(tensor.held): tensor for tensor in tensors if isinstance(tensor, Elsewhere)}
    if away and operator not in CROSSING and any(tensor.ndim and tensor.device == CPU for tensor in tensors):
        raise RuntimeError(f"{operator} got tensors on two devices")
    stays_away = kwargs["device"] == META if kwargs.get("device") else bool(away)
    if not (away or stays_away):
        return operator(*args, **kwargs)
    kwargs |= {"device": CPU} if kwargs.get("device") else {}
    args, kwargs = tree_map_only(Elsewhere, lambda tensor: tensor.held, (args, kwargs))
    result = operator(*args, **kwargs)
    if not stays_away:
        return result
    return tree_map_only(torch.Tensor, lambda held: away[id(held)] if id(held) in away else Elsewhere(held), result)


@pytest.fixture(autouse=True)
def meta_is_a_gpu(monkeypatch):
    def load(stream, place, load=PairStream._load):
        with OtherDevice():  # A mode holds only for its own thread.
            return load(stream, place)

    monkeypatch.setattr(PairStream, "_load", load)
    monkeypatch.setattr(devices, "has_fast_bfloat16", lambda device: False)
    for optimiser in ("adam", "adamw"):
        monkeypatch.setattr(
            sys.modules[f"torch.optim.{optimiser}"], "_device_dtype_check_for_fused", lambda *_: None, raising=False
        )


def test_the_stand_in_refuses_what_a_gpu_refuses():
    with OtherDevice():
        there = torch.ones(2).to(META)
        assert (there.device, (2 * there).cpu().tolist()) == (META, [2, 2])
        with pytest.raises(RuntimeError, match="two devices"):
            there + torch.ones(2)
        with pytest.raises((RuntimeError, TypeError)):
            there.numpy()


@pytest.mark.parametrize("name", MODELS)
def test_a_model_trains_resumes_and_restores_on_another_device(name, model_named, pairs_from, tmp_path, monkeypatch):
    def interrupt(percent):
        if percent == 75:
            raise KeyboardInterrupt

    pairs = pairs_from([(hazy(scene(seed))[:35, :45], scene(seed)[:35, :45]) for seed in range(2)])
    (degraded, _), weights, checkpoint = read_pair(pairs[0]), tmp_path / "weights.safetensors", tmp_path / "checkpoint"
    model = model_named(name)
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with OtherDevice():
        assert model.to(META).device == META
        for on_percent in (interrupt, lambda percent: None):
            with contextlib.suppress(KeyboardInterrupt):
                train(model, TrainingSet(pairs, 0, Runner(1)), Budget(4), checkpoint, on_percent)
        assert {tensor.device for tensor in model.state_dict().values()} <= {META}
        there = model.restore(degraded)
        save_model(model, name, weights)
    assert np.abs(load_model(weights).restore(degraded) - there.astype(int)).max() <= 1


def test_a_published_checkpoint_restores_on_another_device(tmp_path):
    network = import_library("spandrel", "comparators", "This test").architectures.Compact.Compact(
        num_conv=1, upscale=1
    )
    torch.save(network.state_dict(), file := tmp_path / "compact.pth")
    model, pixels = load_model(file), np.random.default_rng(0).integers(256, size=(32, 40, 3), dtype=np.uint8)
    here = model.restore(pixels)
    with OtherDevice():
        assert np.abs(model.to(META).restore(pixels) - here.astype(int)).max() <= 1
