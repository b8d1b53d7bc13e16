"use strict";

/* What the live pages share. A page has the elements #offline and #ended, and may have #qr with an empty <img>.
 * A status with the text `ended` is the last of its run.
 */

const POLL_MS = 200;
const OFFLINE = "No connection to twinshot, so this page may be out of date. Check the network. If twinshot has stopped, " +
  "run the same command again: this page will come back by itself.";
const byId = (id) => document.getElementById(id);

/** A new element. Children that are strings stay plain text. */
function element(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

/** Put `text` in the element, which is hidden while there is none. */
function setText(id, text) {
  byId(id).hidden = !text;
  if (byId(id).textContent !== (text ?? "")) byId(id).textContent = text ?? "";
}

/** Call show(status, changed) with each status, for ever. changed(key) says whether that key's value is new. */
function followStatus(show) {
  let last = {};

  async function poll() {
    let status = null;
    try {
      const reply = await fetch("status", { signal: AbortSignal.timeout(3000) });
      if (reply.ok) status = await reply.json();
    } catch {
      // The page says so below, and asks again.
    }
    setTimeout(poll, status ? POLL_MS : 3 * POLL_MS);
    const isLost = !status && !last.ended;
    setText("offline", isLost ? OFFLINE : "");
    document.body.classList.toggle("offline", isLost);
    if (!status) return;
    const before = last;
    last = status;
    setText("ended", status.ended);
    document.body.classList.toggle("ended", Boolean(status.ended));
    if (byId("qr") && status.has_qr_code !== before.has_qr_code) {
      byId("qr").hidden = !status.has_qr_code;
      if (status.has_qr_code) byId("qr").querySelector("img").src = "qr.svg";
    }
    show(status, (key) => JSON.stringify(status[key]) !== JSON.stringify(before[key]));
  }
  poll();
}

/** Post JSON, and resolve to the reply. If there is none, it resolves to { error }. */
async function post(path, body) {
  try {
    const headers = { "Content-Type": "application/json" };
    return await (await fetch(path, { method: "POST", headers, body: JSON.stringify(body) })).json();
  } catch {
    return { error: "twinshot did not answer. Check the connection, and look whether the step was done." };
  }
}
