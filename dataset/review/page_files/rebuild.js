// The button that applies the decisions, and the banners that tell how the server and its rebuild are doing.

const rebuild = {
  title: data.isRelease ? "Rebuild" : "Check again",
  count: make("span.count"),

  start() {
    this.button = make("button", { id: "rebuild", title: "Apply the decisions: B", onclick: () => this.ask() }, this.title, " ", this.count);
    byId("tools").prepend(this.button);
    this.show();
  },

  get waiting() { return rulings.all.filter(({ state }) => state === "waiting").length + rulings.undone.length; },

  async ask() {
    const { canRepeat, command, releaseVersion, hasBaseline } = data.server;
    if (outbox.state.rebuild.state === "running") return;
    if (!canRepeat) {
      return void showDialog("Run it once by hand first", make("p", {},
        "This folder does not know where its source is: it has been copied or moved, or an earlier twinshot wrote it. Your decisions are stored all the same. To apply them, run ",
        make("code", {}, `twinshot ${command} SOURCE OUT`), " with this folder as OUT. After that, this button works."));
    }
    const version = make("input", { value: releaseVersion ?? "", required: true, maxLength: 40, name: "version" });
    const baseline = make("input", { type: "checkbox", checked: hasBaseline, name: "baseline" });
    const isAgreed = await askForm(this.title, this.title,
      make("p", {}, this.waiting ? `This applies ${counted(this.waiting, "change")}.` : "No decision is waiting.", " Only the pairs that have changed are processed again."),
      data.isRelease && [
        make("label", {}, make("span", {}, "Version ", make("span.quiet", {}, "(give a new one if this one has been shared)")), version),
        make("label.check", {}, baseline, "Validate it with the baseline, which takes longer"),
      ]);
    if (!isAgreed) return;
    await outbox.sync();
    const order = { key: newKey(), ...(data.isRelease && { version: version.value.trim(), baseline: baseline.checked }) };
    const response = outbox.trouble ? null : await post("rebuild", order).catch(() => null);
    if (!response?.ok) toast((await response?.json().catch(() => null))?.error ?? "The server did not answer, so nothing may have started.");
    outbox.sync();
  },

  show() {
    const { version, rebuild: { key, state, stage, done, total, remarks } } = outbox.state, seen = storage("sessionStorage");
    const isOutdated = version !== data.server.version && !outbox.trouble, unsent = outbox.entries.length;
    // The address, the outbox and the server hold all that a reload would lose, but for what a person is in the middle of.
    if (isOutdated && !editor.isBusy && !editor.reason.value && !document.querySelector("dialog[open]") && !this.isLeaving) {
      this.isLeaving = true;
      location.reload();
    }
    this.count.textContent = this.waiting || "";
    this.button.disabled = state === "running";
    notice("trouble", outbox.trouble && "warning", make("p", {}, outbox.trouble,
      unsent > 0 && ` This browser keeps ${counted(unsent, "decision")}, and will send ${unsent === 1 ? "it" : "them"} then.`));

    const close = closeButton(() => { seen.twinshotRebuild = key; this.show(); });
    if (state === "running" || isOutdated) {
      const text = isOutdated ? "A run has finished. The page will load its result." : `${stage}${total ? `: ${done} of ${total}` : "…"}`;
      notice("rebuild", "note", make("p", {}, text), make("progress", total && done < total ? { value: done, max: total } : {}));
    } else if (state === "idle" || seen.twinshotRebuild === key) notice("rebuild");
    else if (state === "failed") notice("rebuild", "error", make("p", {}, make("b", {}, "It failed. "), remarks.join(" ")), close);
    else notice("rebuild", "good", make("p", {}, make("b", {}, data.isRelease ? "Rebuilt. " : "Checked again. "), remarks.join(" ")), close);
  },
};
