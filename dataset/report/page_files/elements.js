"use strict";
// Making elements. Text from the dataset only ever becomes a text node, so it stays text.

const byId = (id) => document.getElementById(id);

/** `make("a.tag.error", { href }, "text", child)`. Children may be nested lists; those that are false or null are skipped. */
function make(name, properties = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes.filter(Boolean));
  return fill(element, children);
}

/** Replace an element's children, which are given as for `make`. */
function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter((child) => child || child === 0));
  return element;
}

function shape(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

const tag = (text, tone = "note") => make(`span.tag.${tone}`, {}, text);
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const joined = (elements, between = " ") => elements.flatMap((element, index) => (index ? [between, element] : [element]));

/** A measured number, with as many decimals as its size calls for. A dash stands for "not measured", never for zero. */
function figure(value, digits = Math.abs(value) < 1 ? 3 : Math.abs(value) < 100 ? 2 : 0) {
  // Rounded first, or a small negative value would show as -0.00.
  return value === null || value === undefined ? "–" : Number(value.toFixed(digits)).toFixed(digits);
}

/** Add `value` to the list that `map` has under `key`. */
function addTo(map, key, value) {
  if (!map.get(key)?.push(value)) map.set(key, [value]);
}

/** Enter and Escape give the keys back to the page. */
function leaveField({ key, target }) {
  if (["Enter", "Escape"].includes(key) && target.matches("input")) target.blur();
}

/** A modal dialog, which removes itself when it closes. */
function showDialog(title, ...children) {
  const close = make("button.round", { type: "button", ariaLabel: "Close", onclick: () => dialog.close() }, "×");
  const dialog = make("dialog", { ariaLabel: title, onclose: () => dialog.remove() }, make("h2", {}, title), children, close);
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** What the browser remembers. A page that may not store anything still works, and forgets. */
function storage(kind) {
  try {
    window[kind].getItem("");
    return window[kind];
  } catch {
    return {};
  }
}
