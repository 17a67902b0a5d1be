// The page's copy of the run: it follows what anyone decides, and sends what she decides.

import { get } from "./api.js";
import { button, byId } from "./dom.js";
import { clearNotice, notify } from "./notices.js";
import { Outbox } from "./outbox.js";
import { capitalised, spaced } from "./words.js";

const POLL_MS = 2000;
const STALE = 409;

export class Desk {
  #run;
  #outbox;
  #onChange;
  #refreshing = Promise.resolve();
  #latestMs = 0;

  /** `onChange(keys)` is awaited after rows have changed, or a write has left the outbox. */
  constructor(run, onChange) {
    this.#run = run;
    this.#onChange = onChange;
    this.rows = new Map(run.rows.map((row) => [row.key, row]));
    // One outbox for all of a run's editions, so that a write that comes too late is reported.
    this.#outbox = new Outbox(run.edition.split("-")[0], () => this.refresh({ always: true }));
    const poll = async () => {
      if (!document.hidden) await this.refresh();
      setTimeout(poll, POLL_MS);
    };
    setTimeout(poll, POLL_MS);
    addEventListener("focus", () => this.refresh());
  }

  async detail(key) {
    try {
      return await get("api/row", { edition: this.#run.edition, key });
    } catch (error) {
      this.#report(error);
      return null;
    }
  }

  unsavedOn({ dub, id, decisions }) {
    const savedMs = decisions.map(({ at }) => Date.parse(at));
    return this.#outbox.waiting
      .filter(({ isSettled, body }) => !isSettled && body.edition === this.#run.edition && body.dub === dub)
      .map(({ body }) => body.decision)
      .filter((decision) => decision?.finding_id === id && !savedMs.includes(Date.parse(decision.at)));
  }

  decide(finding, action, comment) {
    // The server tells a repeat by its time, so no two may share one.
    this.#latestMs = Math.max(Date.now(), this.#latestMs + 1);
    const at = new Date(this.#latestMs).toISOString();
    const decision = { finding_id: finding.id, action, comment, reviewer: reviewer(), at };
    const summary = `${action} on ${finding.id}${finding.time && ` at ${finding.time}`}${comment && `, “${comment}”`}`;
    this.#outbox.add("api/decision", { edition: this.#run.edition, dub: finding.dub, decision }, summary);
  }

  add(fields) {
    const { severity, kind, line_id: lineId, start_s: startS, message } = fields;
    const summary = `${capitalised(severity)} ${spaced(kind)} on line ${lineId} at ${startS} s, “${message}”`;
    this.#outbox.add("api/finding", { ...fields, edition: this.#run.edition, reviewer: reviewer() }, summary);
  }

  /** One at a time, so that an older answer never replaces a newer. */
  refresh(options = {}) {
    this.#refreshing = this.#refreshing.then(() => this.#fetchChanges(options));
    return this.#refreshing;
  }

  async #fetchChanges({ always }) {
    const run = this.#run;
    let rows = [];
    try {
      const changes = await get("api/changes", { edition: run.edition, since: run.cursor });
      ({ rows, cursor: run.cursor, statuses: run.statuses } = changes);
      clearNotice("server");
    } catch (error) {
      this.#report(error);
    }
    for (const row of rows) this.rows.set(row.key, row);
    if (rows.length || always) await this.#onChange(rows.map((row) => row.key));
  }

  #report(error) {
    if (error.status !== STALE) return notify("server", "review", error.message);
    const text = `${error.message} Reload to see them; saved decisions are carried over.`;
    notify("server", "review", text, button("Reload", null, () => location.reload()));
  }
}

const reviewer = () => byId("reviewer").value.trim() || null;
