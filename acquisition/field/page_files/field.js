"use strict";

const BANNERS = { good: "banner go", keep: "banner go", usable: "banner care", retake: "banner" };
const OUTCOMES = { keep: "kept", retake: "retaken", skip: "skipped" };
const REFUSAL_MS = 6000;
const form = byId("log");
const frameBrowser = new FrameBrowser((take, frame) => press("choose", { scene: take.scene, take: take.number, frame: frame.name }));
let shown = null; // The last status.
let earlier = null; // The decided take that the crew is looking at, if any.
let pressedStep = null; // The step for which this page has sent a press, and waits for the next.
let refusalTimer;

async function press(action, details = {}) {
  const reply = await post("press", { action, step: shown.step, ...details });
  setText("refusal", reply.error);
  clearTimeout(refusalTimer);
  refusalTimer = setTimeout(() => setText("refusal", ""), REFUSAL_MS);
  if (earlier) showEarlier(earlier);
  return !reply.error;
}

// The step

function showButtons() {
  for (const button of document.querySelectorAll("[data-action]")) {
    const label = shown.buttons[button.dataset.action], isMain = Boolean(button.closest("footer"));
    // The main buttons are for the take in hand, so they rest while another take is on show.
    button.disabled = !label || pressedStep === shown.step || Boolean(earlier);
    // "Shoot now" has its place from the start of a countdown, so that it does not appear under a finger.
    button.hidden = !isMain && !label && !(button.dataset.action === "hurry" && shown.buttons.pause);
    const text = label ?? (button.dataset.action === "shoot" ? (shown.remaining_s === null && shown.buttons.keep ? "Done" : "Wait") : null);
    if (text && button.textContent !== text) button.textContent = text;
  }
  document.querySelector("footer").classList.toggle("watching", !shown.can_shoot);
}

for (const button of document.querySelectorAll("[data-action]")) {
  // The step may change between the finger's landing and its lifting.
  button.addEventListener("pointerdown", () => (button.stepSeen = shown?.step));
  button.addEventListener("click", async (event) => {
    const step = (event.detail && button.stepSeen) || shown.step;
    pressedStep = step;
    showButtons();
    if (!(await press(button.dataset.action, { step }))) pressedStep = null;
  });
}
byId("quit").onclick = () => press("quit");

function showVerdict() {
  const verdict = (earlier ?? shown.take).verdict, box = byId("verdict");
  box.hidden = !verdict || Boolean(shown.trouble && !earlier);
  if (!verdict) return;
  box.className = BANNERS[verdict.grade];
  box.firstElementChild.textContent = verdict.grade.toUpperCase();
  box.lastElementChild.textContent = verdict.reason;
}

function showTake() {
  const take = earlier ?? shown.take;
  byId("scene").textContent = `Scene ${take.scene}, take ${take.number}`;
  byId("earlier").hidden = !earlier;
  byId("earlier").firstElementChild.textContent = earlier ? `This take was ${OUTCOMES[earlier.outcome]}.` : "";
  for (const id of ["step", "warnings", "notices"]) byId(id).hidden = Boolean(earlier);
  showVerdict();
  showButtons();
  frameBrowser.show(take, shown.session, shown.map_caption);
}

// The day's scenes

async function showEarlier({ scene, number }) {
  const take = await fetch(`takes/${scene}/${number}`).then((reply) => reply.json()).catch(() => null);
  earlier = take?.outcome ? take : null;
  showTake();
}

byId("back").onclick = () => {
  earlier = null;
  showTake();
};

function listTakes() {
  const button = (text, onclick) => element("button", { onclick }, text);
  byId("day").hidden = !shown.takes.length;
  byId("takes").replaceChildren(...[...shown.takes].reverse().map((take) => {
    const which = { scene: take.scene, take: take.number }, site = shown.logs[take.scene].site;
    const actions = [
      button("Look", () => showEarlier(take).then(() => scrollTo(0, 0))),
      button("Edit log", () => editLog(take.scene)),
    ];
    if (take.outcome === "keep") actions.push(button("Skip after all", () => press("drop", which)));
    else if (take.has_inputs) actions.push(button("Keep after all", () => press("restore", which)));
    const title = element("b", {}, `Scene ${take.scene}, take ${take.number}: ${OUTCOMES[take.outcome]}`);
    const about = [site && `Site: ${site}.`, take.verdict?.reason].filter(Boolean).join(" ");
    return element("li", {}, title, element("span", { className: "quiet" }, about), element("p", {}, ...actions));
  }));
}

// The log. What is typed stays with the scene for which it was typed, until it is saved.

const edited = new Set();
let logScene = 1, namesScene = false;

function showLog() {
  const inHand = shown.take.scene, list = byId("log-scene"), scenes = Object.keys(shown.logs).map(Number);
  if ((!edited.size && !namesScene) || !scenes.includes(logScene)) logScene = inHand;
  const names = scenes.map((scene) => `Scene ${scene}${scene === inHand ? " (current)" : scene > inHand ? " (next)" : ""}`);
  if (names.join() !== [...list.options].map((option) => option.text).join()) {
    list.replaceChildren(...scenes.map((scene, index) => new Option(names[index], scene)));
  }
  list.value = logScene;
  byId("save").textContent = `Save log of scene ${logScene}`;
  for (const field of form.querySelectorAll("[name]")) {
    field.parentElement.hidden = !shown.log_keys.includes(field.name);
    if (!edited.has(field.name)) field.value = shown.logs[logScene][field.name] ?? "";
  }
}

function sayOfLog(text, className = "banner calm") {
  setText("saved", text);
  byId("saved").className = `wide ${className}`;
}

function editLog(scene) {
  if (edited.size && scene !== logScene) sayOfLog(`Save what you typed for scene ${logScene} first.`, "banner care");
  else [logScene, namesScene] = [scene, true];
  showLog();
  byId("logging").open = true;
  form.scrollIntoView();
}

form.addEventListener("input", ({ target }) => {
  if (target.name) edited.add(target.name);
  else [logScene, namesScene] = [Number(target.value), true];
  sayOfLog("");
  showLog();
});

form.addEventListener("submit", async (event) => {
  event.preventDefault();
  const typed = () => Object.fromEntries([...edited].map((name) => [name, form.elements[name].value.trim()]));
  const log = typed();
  sayOfLog("Saving…");
  const reply = await post("press", { action: "log", step: shown.step, scene: logScene, names_scene: namesScene, log });
  sayOfLog(reply.error ?? reply.message, reply.error ? "banner" : "banner go");
  if (reply.error) return;
  for (const [name, value] of Object.entries(typed())) if (log[name] === value) edited.delete(name);
  // The form returns to the scene in hand, so that the next entry cannot go to an old scene by mistake.
  namesScene = false;
  setTimeout(showLog, 2 * POLL_MS);
});

followStatus((status, changed) => {
  const movedOn = shown && (shown.session !== status.session || shown.take.scene !== status.take.scene);
  shown = status;
  if (changed("session")) earlier = null;
  if (movedOn && !edited.size) {
    namesScene = false;
    sayOfLog("");
  }
  document.body.dataset.state = status.state;
  byId("simulated").hidden = !status.simulated;
  setText("camera", status.camera);
  setText("prompt", status.prompt);
  setText("trouble", status.ended ? "" : status.trouble);
  const seconds = Math.ceil(status.remaining_s);
  setText("countdown", status.remaining_s > 0.3 ? `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}` : "");
  for (const list of ["warnings", "notices", "messages"].filter(changed)) {
    byId(list).replaceChildren(...status[list].map((text) => element("li", {}, text)));
  }
  byId("history").hidden = !status.messages.length;
  if (["session", "take", "trouble"].some(changed)) showTake();
  if (["takes", "logs"].some(changed)) {
    listTakes();
    showLog();
    if (earlier) showEarlier(earlier);
  }
  showButtons();
});
