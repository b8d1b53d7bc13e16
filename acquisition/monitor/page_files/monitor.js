"use strict";

/* The monitor rig's page. live.js does the polling. */

const ARMED_AFTER_MS = 1000; // A double tap must not confirm the instruction that follows.
let promptId = "";
let arming = null;

function duration(seconds) {
  const minutes = Math.round(seconds / 60);
  if (minutes < 1) return "under a minute";
  return minutes < 60 ? `about ${minutes} min` : `about ${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}

function passRow({ track, done, total, is_finished, seconds_left }) {
  const state = is_finished ? "finished" : done >= total ? "to be checked" : seconds_left ? duration(seconds_left) : "";
  return element("li", {},
    element("b", {}, track), ` ${done} of ${total}`, element("span", { className: "quiet" }, state),
    element("progress", { value: done, max: total, ariaLabel: `Pass ${track}` }));
}

function showPrompt(prompt) {
  setText("prompt", prompt?.text);
  setText("reply", "");
  promptId = prompt?.id ?? "";
  byId("buttons").hidden = !promptId;
  byId("done").disabled = true;
  clearTimeout(arming);
  arming = setTimeout(() => (byId("done").disabled = false), ARMED_AFTER_MS);
  if (prompt) navigator.vibrate?.(400);
}

/** Frames that are still among the last ones keep their element, so that they are not fetched again. */
function showFrames(frames) {
  const figures = frames.toReversed().map(([key, caption]) => byId(`frame-${key}`) ?? element("figure", { id: `frame-${key}` },
    element("img", { src: `frame/${key}.jpg`, alt: "", onerror: (event) => event.target.closest("figure").remove() }),
    element("figcaption", {}, caption)));
  byId("frames").replaceChildren(...figures);
}

byId("done").onclick = async () => setText("reply", (await post("done", { id: promptId })).error);

followStatus((status, changed) => {
  const left = status.seconds_left ? ` Shooting time left: ${duration(status.seconds_left)}.` : "";
  const lines = (id, className) => byId(id).replaceChildren(
    ...status[id].toReversed().map(([time, text]) => element("li", { className }, `${time} ${text}`)));
  document.title = status.trouble ? "Stopped" : status.ended ? "Finished" : status.prompt?.text ?? status.activity;
  setText("session", status.session);
  setText("trouble", status.trouble);
  setText("activity", status.ended ? "" : `${status.activity}.${left}`);
  byId("simulated").hidden = !status.simulated;
  if (changed("prompt")) showPrompt(status.prompt);
  if (changed("passes")) byId("passes").replaceChildren(...status.passes.map(passRow));
  if (changed("frames")) showFrames(status.frames);
  if (changed("warnings")) lines("warnings", "warning");
  if (changed("messages")) lines("messages", "");
});
