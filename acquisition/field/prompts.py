"""What the terminal and the page say at each step, and what each button will do."""

from twinshot.acquisition.field.machine import TakeMachine
from twinshot.acquisition.field.states import Order, StepAction, TakeState


def prompt(machine: TakeMachine) -> str:
    """What is going on, or what the crew should do now."""
    protocol, take, order = machine.protocol, machine.logbook.take, machine.order
    remaining = protocol.remaining(take)
    match machine.state:
        case TakeState.STARTING:
            return "Connecting…"
        case TakeState.FRAMING:
            first = f"{protocol.clearing} " if take.number > 1 and protocol.clearing else ""
            return first + protocol.framing + ("" if machine.camera else f" Shoot the {protocol.target_name}.")
        case TakeState.TARGET_FAULTY:
            how = "retake" if machine.camera else "shoot it again"
            return f"Correct the fault in the {protocol.target_name}, and {how}."
        case TakeState.READY:
            return remaining[0].instruction or f"The {protocol.target_name} is done. Do not move the camera."
        case TakeState.COUNTDOWN:
            assert order and machine.countdown
            return f"{machine.countdown.reason} Next is {_name(machine, order)}.".strip()
        case TakeState.SHOOTING:
            assert order
            return "Trying to reach the camera…" if machine.trouble else f"Shooting {_name(machine, order)}…"
        case TakeState.STOPPED:
            count = len(protocol.series)
            return f"The series stopped at {count - len(remaining)} of {count}. Go on with it, or decide now."
        case TakeState.COMPLETE:
            return _when_complete(machine)
        case TakeState.ENDED:
            return ""


def _when_complete(machine: TakeMachine) -> str:
    protocol, order, parts = machine.protocol, machine.next_order(), []
    if protocol.plan.closing and not machine.logbook.take.closing:
        parts += [protocol.clearing, "Shoot the closing frame."]
    parts.append("Keep or retake." if machine.camera else "Keep or retake. A new view begins the next scene.")
    if order and order.frame and order.frame.instruction:
        parts.append(f"To shoot only {order.frame.name} again, do this first: {order.frame.instruction}")
    return " ".join(filter(None, parts))


def buttons(machine: TakeMachine) -> dict[StepAction, str]:
    """For each action that is offered, what it will do."""
    labels: dict[StepAction, str] = {
        "hurry": "Shoot now",
        "pause": "Pause",
        "closing": "Shoot closing frame",
        "keep": "Keep",
        "retake": "Retake",
        "skip": "Skip scene",
    }
    actions = machine.actions
    if "shoot" in actions:
        labels["shoot"] = _shoot_label(machine)
    if "undo" in actions:
        last = machine.logbook.takes[-2]
        labels["undo"] = f"Undo {str(last.outcome).title()} of scene {last.scene}"
    return {action: labels[action] for action in actions}


def _shoot_label(machine: TakeMachine) -> str:
    order = machine.next_order()
    assert order
    if machine.state is TakeState.TARGET_FAULTY:
        return "Go on anyway"
    if order.frame is None:
        return f"Shoot {machine.protocol.target_name}"
    return order.frame.button or f"Shoot {order.frame.name}"


def _name(machine: TakeMachine, order: Order) -> str:
    if order.frame:
        return order.frame.name
    return f"the {machine.protocol.target_name if order.role == 'target' else 'closing frame'}"
