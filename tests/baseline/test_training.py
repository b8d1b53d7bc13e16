import itertools
import time

import pytest
import torch
from torch import nn

from twinshot.baseline import devices, training
from twinshot.baseline.models import create_model
from twinshot.baseline.pairs import PairStream, TrainingSet
from twinshot.baseline.restorer import Budget
from twinshot.baseline.training import train
from twinshot.core.errors import TwinshotError
from twinshot.core.progress import Runner

from support import hazy, scene


@pytest.fixture
def pairs(pairs_from):
    written = pairs_from([(hazy(scene(seed, (128, 96)), seed), scene(seed, (128, 96))) for seed in range(7)])
    return lambda seed=0: TrainingSet(written, seed, Runner())


def with_dropout():
    return nn.Sequential(nn.Conv2d(3, 4, 3, padding=1), nn.BatchNorm2d(4), nn.Dropout(), nn.Conv2d(4, 3, 1))


def same(first, second):
    return all(value.equal(second.state_dict()[name]) for name, value in first.state_dict().items())


@pytest.mark.parametrize(("model", "percent"), [("reference", 40), ("reference", 100), (with_dropout, 50)])
def test_an_interrupted_training_goes_on_to_the_same_weights(pairs, tmp_path, monkeypatch, model, percent):
    def interrupt(reached):
        if reached == percent:
            raise KeyboardInterrupt

    undisturbed, resumed, checkpoint = create_model(model), create_model(model, seed=1), tmp_path / "checkpoint"
    state = train(undisturbed, pairs(), Budget(10))
    monkeypatch.setattr(training, "CHECKPOINT_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt):
        train(create_model(model), pairs(), Budget(10), checkpoint, interrupt)
    # Its first weights differ, so it can only arrive there from the checkpoint.
    assert train(resumed, pairs(), Budget(10), checkpoint) == state
    assert same(resumed, undisturbed)


def test_a_damaged_checkpoint_costs_only_time_and_seeds_differ(pairs, tmp_path):
    (tmp_path / "checkpoint").write_bytes(b"cut off")
    models, random_state = [create_model(with_dropout) for _ in range(3)], torch.get_rng_state()
    for model, seed, checkpoint in zip(models, (0, 0, 1), (tmp_path / "checkpoint", None, None), strict=True):
        train(model, pairs(seed), Budget(3), checkpoint)
    assert same(models[0], models[1])
    assert not same(models[1], models[2])
    assert torch.get_rng_state().equal(random_state)


def test_a_time_budget_ends_by_the_clock_and_reaches_every_stage(pairs, monkeypatch):
    clock = itertools.count()
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    state = train(create_model("reference"), pairs(), Budget(1000, seconds=20))
    assert [name for name, _ in state.stage_ends] == ["coarse network", "fine network"]
    assert 10 < state.steps < 20 <= next(clock) <= 25


def test_a_long_preparation_is_taken_from_the_later_stages_too(pairs, monkeypatch):
    model, clock = create_model("reference"), itertools.count()
    model.size_for(Budget(1, 900))
    fit = model.fit
    monkeypatch.setattr(model, "fit", lambda source: (fit(source), list(itertools.islice(clock, 15))))
    monkeypatch.setattr(time, "perf_counter", lambda: next(clock))
    train(model, pairs(), Budget(1, seconds=40))
    assert 40 <= next(clock) <= 48


def test_a_stream_holds_few_pairs_and_comes_round_to_all(pairs):
    source = pairs()
    stream = PairStream(source, lambda pair, rng: pair[1].sum(), capacity=3)
    windows = [stream.at(step) for step in range(60)]
    assert {len(window) for window in windows} == {3}
    assert len(set(itertools.chain(*windows))) == len(source.seen) == 7
    assert PairStream(pairs(), lambda pair, rng: pair[1].sum(), capacity=3).at(41) == windows[41]


def test_float32_trains_where_bfloat16_is_slow(pairs, monkeypatch):
    monkeypatch.setattr(devices, "get_host_cpu_features", lambda: {"avx2": True})
    devices.has_fast_bfloat16.cache_clear()
    model, kinds = create_model("reference", device="cpu"), set()
    for layer in (model.coarse[0].last, model.fine.last):
        layer.register_forward_hook(lambda layer, inputs, result: kinds.add(result.dtype))
    train(model, pairs(), Budget(4))
    devices.has_fast_bfloat16.cache_clear()
    assert kinds == {torch.float32}


def test_a_model_that_diverges_is_named(pairs):
    def broken():
        layer = nn.Conv2d(3, 3, 1)
        nn.init.constant_(layer.weight, torch.nan)
        return nn.Sequential(layer, nn.Tanh())

    with pytest.raises(TwinshotError, match="diverged at step 1"):
        train(create_model(broken), pairs(), Budget(3))
