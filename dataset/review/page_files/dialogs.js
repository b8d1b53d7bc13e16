// Questions and messages of the review page. Each question resolves to null if it is cancelled.

/** Resolves to what `content(answer)` passes to `answer`. */
function ask(title, content) {
  return new Promise((resolve) => {
    const dialog = showDialog(title, content((value) => { dialog.close(); resolve(value); }));
    dialog.addEventListener("close", () => resolve(null));
    dialog.querySelector("[autofocus]")?.focus();
  });
}

/** One of `choices`, each [title, value]. The keys 1 to 9 choose, and Enter takes the one with the value `usual`. */
function askChoice(title, text, choices, usual = choices[0][1]) {
  return ask(title, (answer) => {
    const buttons = choices.map(([name, value], index) =>
      make("button", { autofocus: value === usual, onclick: () => answer(value) }, make("span", {}, name), make("kbd", {}, String(index + 1))));
    return [text && make("p.quiet", {}, text), make("div.choices", { onkeydown: ({ key }) => buttons[key - 1]?.click() }, buttons)];
  });
}

/** One of the pairs in `list`. Typing narrows it, and Enter takes the first. */
function askPair(title, text, list) {
  return ask(title, (answer) => {
    const found = make("div.cards");
    const show = (typed) => {
      const isNamed = (item) => [item.id, item.input, item.target].some((name) => name?.toLowerCase().includes(typed));
      const named = list.filter(isNamed).sort((a, b) => (b.id.toLowerCase() === typed) - (a.id.toLowerCase() === typed));
      fill(found, named.slice(0, 12).map((item) => make("button.card", { onclick: () => answer(item) },
        halves(item), make("span.caption", {}, make("b", { title: item.id }, item.id), make("span.quiet", {}, item.isFile ? "lone" : item.split)))),
      !named.length && make("p.quiet", {}, "No pair has that name."));
    };
    const search = make("input", {
      type: "search", autofocus: true, placeholder: "Id or file name", ariaLabel: "Id or file name",
      oninput: () => show(search.value.trim().toLowerCase()),
      onkeydown: (event) => { if (event.key === "Enter") { event.preventDefault(); found.querySelector("button")?.click(); } },
    });
    show("");
    return [make("p.quiet", {}, text), search, found];
  });
}

/** A form with `fields` and a button. Resolves to the form. */
function askForm(title, verb, ...fields) {
  return ask(title, (answer) => make("form", { onsubmit: (event) => { event.preventDefault(); answer(event.target); } },
    fields, make("p.end", {}, make("button.main", { autofocus: true }, verb))));
}

/** Show a banner under the header, in place of the one with that name. Without a tone, remove it. */
function notice(name, tone, ...content) {
  const old = byId(`notice-${name}`), banner = tone && make(`div.notice.${tone}`, { id: `notice-${name}` }, content);
  if (!banner) old?.remove();
  else if (!old) byId("notices").append(banner);
  else if (old.outerHTML !== banner.outerHTML) old.replaceWith(banner);
}

const closeButton = (onclick) => make("button.round", { ariaLabel: "Close", onclick }, "×");

/** A short message at the foot of the page. */
function toast(...content) {
  byId("toast")?.remove();
  const element = make("div", { id: "toast", role: "status" }, content);
  document.body.append(element);
  setTimeout(() => element.remove(), 7000);
}

/** Say what to do in the picture while `picking` lasts. */
async function withHint(text, picking) {
  fill(byId("hint"), make("span", {}, text), make("button", { onclick: () => pairView.viewer.cancel() }, "Cancel")).hidden = false;
  byId("picture").scrollIntoView({ block: "nearest" });
  try {
    return await picking;
  } finally {
    byId("hint").hidden = true;
  }
}
