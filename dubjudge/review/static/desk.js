// The page's copy of the run: it follows what anyone decides, and sends what she decides.

import { get } from "./api.js";
import { button, byId } from "./dom.js";
import { clearNotice, notify } from "./notices.js";
import { Outbox } from "./outbox.js";
import { capitalised, clock, spaced } from "./words.js";

const POLL_MS = 2000;
const STALE = 409;

export class Desk {
  #run;
  #outbox;
  #onChange;
  #refreshing = Promise.resolve();
  #latestMs = 0;
  #isCutOff = false;
  #savedIds = new Map(); // from the id that an added finding had until it was saved

  /** `onChange(keys)` is awaited after rows change, a write leaves the outbox, or the server is back. */
  constructor(run, onChange) {
    this.#run = run;
    this.#onChange = onChange;
    this.rows = new Map(run.rows.map((row) => [row.key, row]));
    // One outbox for all of a run's editions, so that a write that comes too late is reported.
    const onSettled = () => this.refresh({ always: true });
    this.#outbox = new Outbox(run.edition.split("-")[0], onSettled, (...reply) => this.#learnId(...reply));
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

  /** The id that a finding has now. */
  idOf({ id }) {
    return this.#savedIds.get(id) ?? id;
  }

  unsavedOn({ dub, id, decisions }) {
    const savedMs = decisions.map(({ at }) => Date.parse(at));
    return this.#waitingOn(dub)
      .map(({ body }) => body.decision)
      .filter((decision) => decision?.finding_id === id && !savedMs.includes(Date.parse(decision.at)));
  }

  /** The findings that she has added to a line's side, and that the side does not hold yet. */
  draftsOn(lineId, { dub, findings }) {
    return this.#waitingOn(dub)
      .filter(({ draftId, body }) => draftId && body.line_id === lineId)
      .map(({ draftId, body }) => ({
        ...body,
        id: this.idOf({ id: draftId }),
        dimension: this.#run.kinds[body.kind],
        time: clock(body.start_s),
        origin: "reviewer",
        ruling: "added",
        decisions: [],
        isUnsaved: true,
      }))
      .filter((draft) => !findings.some(({ id }) => id === draft.id));
  }

  decide(finding, action, comment) {
    // The server tells a repeat by its time, so no two may share one.
    this.#latestMs = Math.max(Date.now(), this.#latestMs + 1);
    const at = new Date(this.#latestMs).toISOString();
    const decision = { finding_id: this.idOf(finding), action, comment, reviewer: reviewer(), at };
    const name = finding.origin === "reviewer" ? `the added ${spaced(finding.kind)}` : finding.id;
    const summary = `${action} on ${name}${finding.time && ` at ${finding.time}`}${comment && `, “${comment}”`}`;
    const seen = finding.decisions.map((each) => each.at);
    this.#outbox.add("api/decision", { edition: this.#run.edition, dub: finding.dub, decision, seen }, summary);
  }

  /** Returns `{ dub, id }`, by which the finding can be selected and decided on at once. */
  add(fields) {
    const { severity, kind, line_id: lineId, start_s: startS, message } = fields;
    const summary = `${capitalised(severity)} ${spaced(kind)} on line ${lineId} at ${startS} s, “${message}”`;
    const draftId = `draft-${Date.now()}-${Math.random()}`;
    this.#outbox.add("api/finding", { ...fields, edition: this.#run.edition, reviewer: reviewer() }, summary, { draftId });
    return { dub: fields.dub, id: draftId };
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
      always ||= this.#isCutOff;
      this.#isCutOff = false;
    } catch (error) {
      this.#report(error);
    }
    for (const row of rows) this.rows.set(row.key, row);
    if (rows.length || always) await this.#onChange(rows.map((row) => row.key));
  }

  /** What she decided on an added finding before it was saved must go out under its real id. */
  async #learnId({ draftId }, response) {
    if (!draftId) return;
    const { finding_id: id } = await response.json();
    this.#savedIds.set(draftId, id);
    for (const entry of this.#outbox.waiting) {
      if (entry.body.decision?.finding_id !== draftId) continue;
      entry.body.decision.finding_id = id;
      this.#outbox.keep(entry);
    }
  }

  #waitingOn(dub) {
    return this.#outbox.waiting.filter(
      ({ isRefused, body }) => !isRefused && body.edition === this.#run.edition && body.dub === dub);
  }

  #report(error) {
    this.#isCutOff = true;
    if (error.status !== STALE) return notify("server", "review", error.message);
    const text = `${error.message} Reload to see them; saved decisions are carried over.`;
    notify("server", "review", text, button("Reload", null, () => location.reload()));
  }
}

const reviewer = () => byId("reviewer").value.trim() || null;
