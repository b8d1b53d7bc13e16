"use strict";

const SITTING_MS = 30 * 60 * 1000; // ITU-R BT.500's longest session.
const LOOKING_MS = 700; // No answer counts before the pictures have been on screen this long. A double click is faster.
const PATIENCE_MS = 2000; // After this, the page says that it is still waiting.
const TIMEOUT_MS = 5000; // For a first attempt. Each further one gets longer, so that a slow network still works.
const RETRY_MS = 1000;
const ARROWS = { ArrowLeft: "←", ArrowRight: "→", ArrowUp: "↑", ArrowDown: "↓" };
const NO_ANSWER = "The server does not answer. This page keeps trying.";
const UNCONFIRMED = "The server has not confirmed your answer yet. This page keeps trying; please wait.";

const find = (selector) => document.querySelector(selector);
const all = (selector) => [...document.querySelectorAll(selector)];
const viewer = new Viewer(find("#pictures"), { modes: ["side"], toolbar: false, brightness: false, alone: 1, keys: document });

let sides; // The pictures of a trial, as [side, label].
let state = null; // The viewer's progress, as the server last confirmed it.
let position = 0; // The trial on screen.
let sequence = 0; // The number of this session's last vote.
let sending = null; // The vote that waits for its confirmation.
let shownAt = Infinity;
let satDown = Date.now();
let task = new AbortController();

// The page does one thing at a time. A new task ends the one before, so that no late reply can change the page.
async function run(work) {
  task.abort();
  const { signal } = (task = new AbortController());
  complain("");
  try {
    await work(signal);
  } catch (error) {
    if (!signal.aborted) complain(error.message);
  }
}

async function wait(ms, signal) {
  await new Promise((resolve) => setTimeout(resolve, ms));
  signal.throwIfAborted();
}

// Repeats a request until the server answers it. The server takes care that a repeat changes nothing twice.
async function ask(signal, path, body, waiting = NO_ANSWER) {
  const post = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const impatience = setTimeout(() => signal.aborted || complain(waiting), PATIENCE_MS);
  try {
    for (let attempt = 1; ; attempt++) {
      let reply, content;
      try {
        reply = await fetch(path, { ...post, signal: AbortSignal.any([signal, AbortSignal.timeout(TIMEOUT_MS * attempt)]) });
        const kind = reply.headers.get("Content-Type") ?? "";
        content = kind.startsWith("image/") ? await reply.blob() : kind.includes("json") ? await reply.json() : {};
      } catch {
        reply = null;
      }
      signal.throwIfAborted();
      if (reply?.ok) {
        complain("");
        return content;
      }
      if (reply?.status < 500) {
        const message = content.error ?? "Open this page at the address that the organiser gave you.";
        throw Object.assign(new Error(message), { status: reply.status });
      }
      clearTimeout(impatience);
      complain(content?.error ? `${waiting} ${content.error}` : waiting);
      await wait(RETRY_MS, signal);
    }
  } finally {
    clearTimeout(impatience);
  }
}

function complain(message) {
  find("#trouble").textContent = message;
  find("#trouble").hidden = !message;
}

function show(id) {
  for (const screen of all(".sheet, main")) screen.hidden = screen.id !== id;
  if (id !== "trial") lock();
}

function lock() {
  shownAt = Infinity;
  find("fieldset").disabled = true;
  viewer.clear();
}

function mark(value) {
  for (const button of all("fieldset button")) button.ariaPressed = String(Number(button.value) === value);
}

// This browser's unfinished viewers, so that someone who closed the tab needs no code.
function recent() {
  return JSON.parse(localStorage.getItem("viewers") ?? "{}");
}

function remember(token, name) {
  localStorage.setItem("viewers", JSON.stringify({ ...recent(), [token]: name }));
}

async function openSession(signal, token, notice) {
  try {
    state = await ask(signal, `viewers/${token}`, {});
  } catch (error) {
    if (error.status === 404) {
      remember(token, undefined);
      welcome();
    }
    throw error;
  }
  [sequence, satDown] = [0, Date.now()];
  sessionStorage.setItem("viewer", token);
  await present(signal, state.done, notice);
}

function describe(notice) {
  const isCorrection = position < state.done;
  const last = all("fieldset button").find((button) => Number(button.value) === state.last_vote);
  for (const line of all(".saved")) line.textContent = last ? `Answer ${state.done} is saved: ${last.lastChild.textContent}.` : "";
  for (const button of all(".change")) button.hidden = !last || isCorrection;
  find("#keep").hidden = !isCorrection;
  mark(isCorrection ? state.last_vote : null);
  find("#count").textContent = `${position + 1} of ${state.total}${position < state.practice ? " (practice)" : ""}`;
  Object.assign(find("progress"), { max: state.total, value: state.done });
  find("#who").textContent = `Code ${state.code} · ${state.name}`;
  find("#notice").textContent = notice ?? (isCorrection ? "This is your last picture again. Give a new answer, or keep the old one."
    : position === state.practice ? "The practice is over. From now on, your answers count." : "");
}

async function present(signal, at, notice) {
  [position, sending] = [at, null];
  lock();
  describe(notice);
  remember(state.viewer, state.done < state.total ? state.name : undefined);
  if (position === state.total) return show("finished");
  if (Date.now() - satDown > SITTING_MS) return show("rest");
  show("trial");
  const loading = "The pictures have not arrived yet. This page keeps trying.";
  const files = await Promise.all(sides.map(([side]) => ask(signal, `viewers/${state.viewer}/${at}/${side}`, null, loading)));
  const pictures = files.map((file, index) => ({ src: URL.createObjectURL(file), label: sides[index][1] }));
  await viewer.show(pictures).finally(() => pictures.forEach(({ src }) => URL.revokeObjectURL(src)));
  await new Promise(requestAnimationFrame); // A hidden tab draws no frame, so its time does not count.
  await wait(LOOKING_MS, signal);
  shownAt = performance.now();
  find("fieldset").disabled = false;
}

// Until a vote is confirmed its pictures stay on screen, and another answer replaces it.
function vote(value, event) {
  if (event.timeStamp < shownAt || value === sending) return;
  sending = value;
  mark(value);
  for (const button of all("#trial .change, #keep")) button.hidden = true;
  find("#trial .saved").textContent = "Saving…";
  run(async (signal) => {
    const stamped = { vote: value, session: state.session, sequence: ++sequence };
    const reply = await ask(signal, `viewers/${state.viewer}/${position}`, stamped, UNCONFIRMED);
    if (!reply.saved) return show("elsewhere");
    state = { ...state, ...reply };
    await present(signal, state.done);
  });
}

function welcome(message = "") {
  sessionStorage.removeItem("viewer");
  [state, sending] = [null, null];
  for (const form of all("form")) form.reset();
  delete find("#join").dataset.name;
  Object.assign(find("#paused"), { textContent: message, hidden: !message });
  find("#recent").replaceChildren(...Object.entries(recent()).map(([token, name]) => Object.assign(
    document.createElement("button"), { textContent: `I am ${name}`, onclick: () => run((signal) => openSession(signal, token)) },
  )));
  show("welcome");
  find("#name").focus({ preventScroll: true });
}

function leave() {
  const unsure = sending === null ? "" : " The last answer was not confirmed; on your return you will see whether it was saved.";
  run(() => welcome(state.done < state.total || unsure ? `${state.name} has paused. The code to continue is ${state.code}.${unsure}` : ""));
}

async function join(signal) {
  // One token for one typed name, so that a second press of Start adds no second viewer.
  const form = find("#join").dataset, name = find("#name").value;
  if (form.name !== name) {
    const bytes = crypto.getRandomValues(new Uint8Array(16));
    Object.assign(form, { name, token: [...bytes].map((byte) => byte.toString(16).padStart(2, "0")).join("") });
  }
  const joined = await ask(signal, "viewers", { name, viewer: form.token });
  const taken = `Someone has used this name already, so you are “${joined.name}”. If that was you, press Pause and continue with your first code.`;
  await openSession(signal, joined.viewer, joined.name_was_taken ? taken : undefined);
}

// The arrows point to where A and B are on the screen.
function labelKeys() {
  for (const button of all("[data-in-row]")) {
    const key = (button.dataset.key = viewer.columns > 1 ? button.dataset.inRow : button.dataset.inColumn);
    button.firstChild.textContent = ARROWS[key];
  }
}

function onKey(event) {
  if (event.defaultPrevented || event.repeat || event.altKey || event.ctrlKey || event.metaKey || !state) return;
  if (event.key === "Backspace") all(".change").find((button) => button.offsetParent)?.click();
  if (event.key === "Escape" && find("#keep").offsetParent) find("#keep").click();
  if (event.shiftKey && event.key in ARROWS) return;
  const answer = all("fieldset button").find(({ dataset }) => dataset.key === event.key || dataset.keys === event.key.toLowerCase());
  if (answer) vote(Number(answer.value), event);
}

async function start(signal) {
  const study = await ask(signal, "study");
  sides = study.mode === "rating" ? [["target", "Reference"], ["first", "Attempt"]] : [["first", "A"], ["target", "Reference"], ["second", "B"]];
  find("#simulated").hidden = !study.simulated;
  for (const part of all("[data-mode]:not(.viewer)")) if (part.dataset.mode !== study.mode) part.remove();

  const on = (selector, type, listener) => all(selector).forEach((element) => element.addEventListener(type, listener));
  on("form", "submit", (event) => event.preventDefault());
  on("#join", "submit", () => run(join));
  on("#resume", "submit", () => run(async (signal) => openSession(signal, (await ask(signal, "codes", { code: find("#code").value })).viewer)));
  // The second click of a double click may land on a button that has only just appeared.
  const onClick = (selector, listener) => on(selector, "click", (event) => event.detail > 1 || listener());
  onClick("#take-over", () => run((signal) => openSession(signal, state.viewer)));
  onClick("#rested", () => run((signal) => { satDown = Date.now(); return present(signal, position); }));
  onClick(".change", () => run((signal) => present(signal, state.done - 1)));
  onClick("#keep", () => run((signal) => present(signal, state.done)));
  onClick(".leave", leave);
  on("fieldset button", "click", (event) => vote(Number(event.currentTarget.value), event));
  on("#pictures", "viewchange", labelKeys);
  document.addEventListener("keydown", onKey);
  labelKeys();

  const token = sessionStorage.getItem("viewer");
  if (token) await openSession(signal, token);
  else welcome();
}

run(start);
