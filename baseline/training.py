"""The one loop that trains every model. The same pairs, steps and seed give the same weights on one machine."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

import numpy as np
import torch

from twinshot.baseline.checkpoints import Checkpoint, TrainingState
from twinshot.baseline.pairs import TrainingSet
from twinshot.baseline.restorer import Budget, Restorer, Stage, Step
from twinshot.core.errors import TwinshotError

CHECKPOINT_SECONDS = 20.0
_CURVE_POINTS = 60
_WARM_UP, _COOL_DOWN = 0.03, 0.7  # Shares of a stage.
_MAX_GRADIENT = 0.5


def train(
    model: Restorer,
    pairs: TrainingSet,
    budget: Budget,
    checkpoint: Path | None = None,
    on_percent: Callable[[int], None] = lambda percent: None,
) -> TrainingState:
    """Trains `model` in place, from `checkpoint` if that exists. The result holds the learning curve."""
    began = time.perf_counter()
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(pairs.seed + 1)
        model.size_for(budget)
        model.shape_for(pairs)
    saved = Checkpoint.read(checkpoint, model) if checkpoint else None
    if saved:
        model.load_state_dict(saved.weights)
        pairs.seen.update(saved.state.seen)
    else:
        model.fit(pairs)
    run = _Run(model, pairs, budget, saved.state if saved else TrainingState(), checkpoint, on_percent)
    stages = model.eval().stages(pairs)
    spans = list(pairwise(accumulate((stage.share for stage in stages), initial=0.0)))
    if saved and run.state.stage < len(stages):
        saved.load_optimisers(stages[run.state.stage].optimisers)
    del stages[: run.state.stage]
    with torch.random.fork_rng(devices=[]):
        while stages:
            # A finished stage is dropped, and with it the pairs that it held.
            run.train_stage(stages.pop(0), *spans[run.state.stage], began)
            began = time.perf_counter()
    run.save([])
    return run.state


@dataclass
class _Run:
    model: Restorer
    pairs: TrainingSet
    budget: Budget
    state: TrainingState
    checkpoint: Path | None
    on_percent: Callable[[int], None]
    percent: int = -1
    owed: float = 0
    """Seconds of preparation that earlier stages could not spare from their own time."""

    def train_stage(self, stage: Stage, start: float, stop: float, began: float) -> None:
        """`start` and `stop` are shares of the budget, and `began` is when its preparation did."""
        state, steps = self.state, max(round(stop * self.budget.steps) - round(start * self.budget.steps), 0)
        rates = [(group, group["lr"]) for optimiser in stage.optimisers for group in optimiser.param_groups]
        stage.stream.at(state.stage_steps)
        stage.network.train()
        last_saved = last_step = time.perf_counter()
        allowed = (self.budget.seconds or 0) * stage.share
        left = allowed - (last_step - began) - self.owed
        seconds = max(left, allowed / 2)
        self.owed = seconds - left if allowed else 0

        while state.stage_done < 1 and (steps or seconds):
            done, ahead = state.stage_done, 0.005 if seconds else 1 / steps
            for group, rate in rates:
                group["lr"] = rate * min((done + ahead) / _WARM_UP, 1, (1 - done) / _COOL_DOWN)
            rng = np.random.default_rng([self.pairs.seed, state.stage, state.stage_steps])
            state.recent_errors.append(_step(stage, Step(state.stage_steps, done, rng)))
            state.stage_steps += 1
            now = time.perf_counter()
            state.stage_done = min(done + (now - last_step) / seconds, 1) if seconds else state.stage_steps / steps
            last_step = now
            self._note(start + stage.share * done, start + stage.share * state.stage_done)
            if now - last_saved >= CHECKPOINT_SECONDS:
                self.save(stage.optimisers)
                last_saved = now

        stage.network.eval()
        state.stage_ends.append((stage.name, state.steps))
        state.stage, state.stage_steps, state.stage_done = state.stage + 1, 0, 0

    def _note(self, before: float, after: float) -> None:
        state = self.state
        if int(after * _CURVE_POINTS) > int(before * _CURVE_POINTS) or state.stage_done == 1:
            state.curve.append((state.steps, round(-10 * math.log10(np.mean(state.recent_errors) + 1e-10), 3)))
            state.recent_errors.clear()
        for percent in range(self.percent + 1, int(100 * after + 1e-6) + 1):
            self.percent = percent
            self.on_percent(percent)

    def save(self, optimisers: list[torch.optim.Optimizer]) -> None:
        """Write a checkpoint, if the run has a place for one."""
        self.state.seen = sorted(self.pairs.seen)
        if self.checkpoint:
            Checkpoint.of(self.state, self.model, optimisers).write(self.checkpoint)


def _step(stage: Stage, step: Step) -> float:
    # For dropout and the like in a user's model, which must go on after a checkpoint as it would have without.
    torch.default_generator.manual_seed(int(step.rng.integers(2**62)))
    loss, squared_error = stage.errors(step)
    stage.network.zero_grad()
    loss.backward()
    size = torch.nn.utils.clip_grad_norm_(stage.network.parameters(), _MAX_GRADIENT)
    if not size.isfinite():
        raise TwinshotError(
            f"Training diverged at step {step.number + 1} of the {stage.name}: its gradient is not finite. "
            "Check the model for a division by zero, or try another seed."
        )
    for optimiser in stage.optimisers:
        optimiser.step()
    return float(squared_error.detach())
