"""The same verdicts for a crew that shoots with a remote release, from a folder or card on which its files appear.

Nothing labels such frames, so each is held against the clear frame in hand: in haze it joins the take, clear again it
closes it, and another view begins the next scene.
"""

import time
from contextlib import closing
from pathlib import Path

from twinshot.acquisition.cameras.camera import Exposure
from twinshot.acquisition.cameras.inbox import Inbox
from twinshot.acquisition.field.desk import Desk
from twinshot.acquisition.field.judge import clarity, is_whiteout
from twinshot.acquisition.field.logbook import Role
from twinshot.acquisition.field.operators import legend
from twinshot.core.errors import TwinshotError, UnreadableError
from twinshot.core.exif import read_exif
from twinshot.core.files import sha256
from twinshot.core.images import is_picture, is_raw
from twinshot.core.pairs import Pair
from twinshot.dataset.checks.examination import Examination
from twinshot.dataset.sources.card import DEGRADED_BY, SAME_POSE, in_shooting_order
from twinshot.dataset.sources.walk import files_under

_POLL_S = 0.15
_GIVE_UP_S = 10  # On a file that has stopped growing and still cannot be read.
_RAW_WAIT_S = 5  # For the RAW that may follow a JPEG.


class Watcher:
    def __init__(self, desk: Desk, folder: Path) -> None:
        self._desk, self._folder = desk, folder
        self._taken = {digest for event in desk.session.events for digest in event.get("sha256", ())}
        self._seen: dict[Path, tuple[tuple[int, int], float]] = {}
        self._done: set[tuple[Path, tuple[int, int]]] = set()

    def run(self, *, once: bool) -> None:
        desk, prompt = self._desk, "Shoot a clear frame, then the haze. A new view begins the next scene."
        with closing(Inbox(desk.session.inbox)) as inbox:
            desk.session.sweep("it was being copied when a run was interrupted")
            desk.review()
            if once:
                self._take_in(inbox, self._look(), at_once=True)
                return
            desk.board.tell(f"Watching {self._folder}. {prompt} {legend(('keep', 'retake', 'skip'))}")
            while True:
                # Presses count during the scan, which is slow on a full card, and are carried out before its news.
                desk.post(prompt, desk.decisions)
                time.sleep(_POLL_S)
                ages = self._look()
                if press := desk.wait(prompt, desk.decisions, 0):
                    if press.action == "quit":
                        return
                    desk.carry_out(press)
                self._take_in(inbox, ages, at_once=False)

    def _take_in(self, inbox: Inbox, ages: dict[Path, float], *, at_once: bool) -> None:
        shots: dict[tuple[Path, str], list[Path]] = {}
        for path in sorted(ages, key=lambda path: not is_raw(path)):
            shots.setdefault((path.parent, path.stem.lower()), []).append(path)
        new = {files[0]: files for files in shots.values() if (files[0], self._seen[files[0]][0]) not in self._done}
        shoots_raw = any(map(is_raw, ages))
        for path in in_shooting_order(list(new)):
            if shoots_raw and not is_raw(path):
                continue
            age_s = _GIVE_UP_S if at_once else ages[path]
            if age_s < (_POLL_S if is_raw(path) else _RAW_WAIT_S) or not self._take_shot(inbox, new[path], age_s):
                return  # Later frames wait their turn.
            self._done.add((path, self._seen[path][0]))

    def _look(self) -> dict[Path, float]:
        """For how long each picture has stayed as it is. A card may be pulled at any moment."""
        try:
            states = {path: path.stat() for path in filter(is_picture, files_under(self._folder))}
        except (OSError, TwinshotError):
            return {}
        now = time.monotonic()
        for path, status in states.items():
            state = status.st_size, status.st_mtime_ns
            if path not in self._seen or self._seen[path][0] != state:
                self._seen[path] = state, now
        return {path: now - self._seen[path][1] for path in states}

    def _take_shot(self, inbox: Inbox, files: list[Path], age_s: float) -> bool:
        desk, session = self._desk, self._desk.session
        try:
            if (digest := sha256(files[0])) in self._taken:
                return True
            role, examination = self._role_of(files[0])
            contents = [path.read_bytes() for path in files]
        except (UnreadableError, OSError) as error:
            if age_s >= _GIVE_UP_S:
                desk.board.say(f"Passed over {error}")
            return age_s >= _GIVE_UP_S
        inbox.require_room()
        copies = [inbox.save(path.name, data) for path, data in zip(files, contents, strict=True)]
        if role == "clear":
            desk.begin_take()
        exif, take = read_exif(copies[0]), desk.take
        label = {"role": role, "scene": take.scene, "take": take.number}
        name = f"originals/scene{take.scene:03}-take{take.number}-{role}"
        session.store(copies, "frame", name, exposure=Exposure(exif.shutter_s, exif.f_number, exif.iso), **label)
        self._taken.add(digest)
        desk.review(examination)
        return True

    def _role_of(self, path: Path) -> tuple[Role, Examination | None]:
        """Ends the take in hand, if the frame begins another."""
        desk, take = self._desk, self._desk.take
        if take.clear is None:
            desk.judge.calibrator.open(path)
            return "clear", None
        examination = desk.judge.compare(Pair("", path, desk.session.folder / take.clear.name))
        aligned, has_haze = examination.aligned, bool(take.of_role("hazy"))
        if aligned is None:
            if is_whiteout(examination):
                return "hazy", examination
        elif (change := clarity(aligned)) < -DEGRADED_BY:
            return "hazy", examination
        elif not has_haze or change > DEGRADED_BY:
            desk.decide("retake")
            return "clear", None
        elif aligned.registration.shift_px < SAME_POSE * max(aligned.target.size):
            if desk.verdict and desk.verdict.usable:
                return "closing", examination
            desk.decide("retake")
            return "clear", None
        # Until there is haze the crew is still framing; after it, the scene stands as far as it can be used.
        desk.decide("retake" if not has_haze else "keep" if desk.verdict and desk.verdict.usable else "skip")
        return "clear", None
