// Talking to the server. A decision is first kept in the browser, and is sent until the server confirms it. It has a
// key of its own, so sending it again, from this tab or another, adds nothing.

const newKey = () => [...crypto.getRandomValues(new Uint8Array(4))].map((byte) => byte.toString(16).padStart(2, "0")).join("");

function post(path, body) {
  const options = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  return fetch(`api/${path}?dataset=${data.server.dataset}`, { ...options, signal: AbortSignal.timeout(outbox.TIMEOUT_MS) });
}

const outbox = {
  POLL_MS: 1000,
  TIMEOUT_MS: 15000,
  prefix: `twinshot ${data.server.dataset} `,
  kept: storage("localStorage"),
  /** The server's last answer. Until the first, what the page came with. */
  state: { version: data.server.version, stamp: "", decisions: [...data.decisions, ...data.stale], rebuild: { state: "idle" } },
  /** Why the server cannot be reached or cannot store anything, or null. */
  trouble: null,

  /* `onChange()` is called after each answer, `onRefusal(body, message)` if the server will not take a decision, and
   * `onRename(old, key)` if it had the same decision under another key. */
  start(listeners) {
    Object.assign(this, listeners);
    addEventListener("storage", ({ key }) => key?.startsWith(this.prefix) && this.sync());
    document.addEventListener("visibilitychange", () => this.sync());
    return this.sync();
  },

  /** What the server has not confirmed, oldest first, as { name, path, body }. */
  get entries() {
    const names = Object.keys(this.kept).filter((name) => name.startsWith(this.prefix)).sort();
    return names.flatMap((name) => (this.kept[name] ? [{ name, ...JSON.parse(this.kept[name]) }] : []));
  },

  /** The decisions that will be in force once everything is sent. */
  get decisions() {
    const entries = this.entries, undone = new Set(entries.map(({ body }) => body.undoes));
    const date = new Date().toLocaleDateString("sv");
    const unsent = entries.filter(({ path }) => path === "decisions").map(({ body }) => ({ ...body, ...body.options, date }));
    const all = new Map([...this.state.decisions, ...unsent].map((decision) => [decision.key, decision]));
    return [...all.values()].filter(({ key }) => !undone.has(key));
  },

  add(path, body) {
    this.order = Math.max(Date.now(), (this.order ?? 0) + 1);
    this.kept[`${this.prefix}${this.order} ${newKey()}`] = JSON.stringify({ path, body });
    this.sync();
  },

  /** Send what waits, and ask for news. Requests go one after the other, so an old answer never hides a new one. */
  sync() {
    this.isWanted = true;
    return (this.running ??= this.run().finally(() => (this.running = null)));
  },

  async run() {
    clearTimeout(this.timer);
    try {
      while (this.isWanted || this.entries.length) {
        this.isWanted = false;
        const [entry] = this.entries, asked = () => fetch(`api/state?known=${this.state.stamp}`, { signal: AbortSignal.timeout(this.TIMEOUT_MS) });
        await this.take(await (entry ? post(entry.path, entry.body) : asked()), entry);
        this.trouble = null;
        this.onChange();
      }
    } catch (error) {
      this.trouble = error.told ?? "The server does not answer. Start “twinshot review” again.";
      this.onChange();
    }
    this.timer = setTimeout(() => this.sync(), this.state.rebuild.state === "running" ? this.POLL_MS / 4 : this.POLL_MS);
  },

  async take(response, entry) {
    const isRefused = entry && [400, 413].includes(response.status);
    const answer = response.status === 413 ? { error: "It is too large." } : await response.json();
    if (!isRefused && (!response.ok || answer.dataset !== data.server.dataset)) {
      throw Object.assign(new Error(), { told: answer.error ?? "This address now shows another dataset. Load the page again to see it." });
    }
    if (!isRefused) this.state = { ...answer, decisions: answer.decisions ?? this.state.decisions };
    if (!entry) return;
    delete this.kept[entry.name];
    const old = entry.body.key;
    if (old && answer.key !== old) {
      for (const { name, path, body } of this.entries.filter((each) => each.body.undoes === old)) {
        if (isRefused) delete this.kept[name];
        else this.kept[name] = JSON.stringify({ path, body: { ...body, undoes: answer.key } });
      }
      if (!isRefused) this.onRename(old, answer.key);
    }
    if (isRefused) this.onRefusal(entry.body, answer.error);
  },
};
