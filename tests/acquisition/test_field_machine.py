"""The state machine of a take under random presses, with frames that are journal entries alone."""

import random
from types import SimpleNamespace
from typing import get_args

import pytest

from twinshot.acquisition.cameras.camera import CameraError, Exposure
from twinshot.acquisition.field.logbook import Logbook
from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.page import page_status
from twinshot.acquisition.field.plan import FieldPlan
from twinshot.acquisition.field.protocols.registry import PROTOCOLS
from twinshot.acquisition.field.recorder import TakeRecorder
from twinshot.acquisition.field.states import Press, StepAction, TakeState
from twinshot.acquisition.field.takes import Assessment
from twinshot.acquisition.session import open_session
from twinshot.core.captures import Capture
from twinshot.core.errors import TwinshotError
from twinshot.core.recipe import Recipe
from twinshot.dataset.findings import Finding


def random_rig(logbook, rng):
    """A camera that sometimes fails, and checks that sometimes find a fault."""

    def shoot(order):
        if rng.random() < 0.1:
            raise CameraError("Check the cable.")
        name, labels = logbook.naming(logbook.take, order.role, order.frame.track if order.frame else "")
        files = [f"{name}-{len(logbook.session.events)}.ARW"]
        logbook.session.note("frame", files=files, exposure=Exposure(0.01, 8, 100), **labels)

    def assess(*_):
        faults = [Finding("motion", rng.choice(["warning", "error"]), "A fault.")] * (rng.random() < 0.2)
        return Assessment(faults, rng.random() < 0.2, {"coverage": rng.random(), "non_homogeneity": 0.2, "ratio": 10})

    checker = SimpleNamespace(folder=logbook.session.folder, recipe=Recipe(), assess=assess, assess_target=assess)
    checker.compare, checker.drift = lambda *_: None, lambda take: []
    return SimpleNamespace(shoot=shoot, description=""), checker


@pytest.mark.parametrize("degradation", PROTOCOLS)
def test_any_presses_leave_a_sound_session_that_a_new_run_reads_alike(tmp_path, degradation):
    rng, protocol = random.Random(degradation), PROTOCOLS[degradation](FieldPlan(haze_s=0, interval_s=0, frames=3))
    steps, done = [], []

    def press_at_random(machine):
        logbook, take = machine.logbook, rng.choice(machine.logbook.takes)
        if machine.step not in steps[-1:]:
            assert machine.step not in steps
            steps.append(machine.step)
        action = rng.choice([*get_args(StepAction), *["shoot"] * 5, "log", "choose", "restore", "drop"])
        step, frame = rng.choice([machine.step] * 9 + steps[-2:-1]), rng.choice([None, *take.inputs])
        is_stale, events = action in get_args(StepAction) and step != machine.step, len(logbook.session.events)
        log = {"site": str(rng.random())}
        try:
            machine.apply(Press(action, step, take.scene, take.number, frame and frame.name, log))
            done.append(action)
            assert not is_stale
        except TwinshotError:
            assert len(logbook.session.events) == events and machine.step == steps[-1]

        assert [take.outcome is None for take in logbook.takes] == [False] * (len(logbook.takes) - 1) + [True]
        pairs, verdict = logbook.pairs(), machine.verdict
        assert len({pair.id for pair in pairs}) == len(pairs)
        for pair in pairs:
            standing = logbook.standing(int(pair.id[:3]))
            assert standing.outcome == "keep" or (standing is logbook.take and verdict.says_keep)
            assert all(f"scene{standing.scene:03}-take{standing.number}-" in path.name for path in pair.files)
            assert pair.scene == dict(pair.log).get("log_site", "") == (logbook.log_of(standing.scene).site or "")
        assert page_status(machine)["prompt"]
        if len(done) == 150:
            assert Logbook(logbook.session, protocol).pairs() == pairs
            machine.apply(Press("quit"))

    with open_session(tmp_path, Capture("field", "haze", True), None, print) as session:
        logbook = Logbook(session, protocol)
        camera, checker = random_rig(logbook, rng)
        machine = TakeMachine(TakeRecorder(logbook, checker, print), print, is_attended=True)
        machine.run(camera, press_at_random)
    assert machine.state is TakeState.ENDED and {"keep", "retake", "skip", "undo", "restore", "choose"} <= set(done)
