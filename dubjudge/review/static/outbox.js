// Writes wait here, in order and across reloads, until the server says that they are on disk.

import { post } from "./api.js";
import { button, byId } from "./dom.js";
import { forget, recallAll, remember } from "./memory.js";
import { clearNotice, notify } from "./notices.js";
import { counted } from "./words.js";

const RETRY_MS = 1500;
// Sending these again would get the same answer.
const REFUSALS = [400, 409];

export class Outbox {
  #folder;
  #onSettled;
  #isSending = false;
  #count = 0;

  /** `onSettled(entry, isSaved)` is awaited before the entry leaves `waiting`. */
  constructor(name, onSettled) {
    this.#folder = `outbox.${name}.`;
    this.#onSettled = onSettled;
    this.waiting = recallAll(this.#folder);
    addEventListener("beforeunload", (event) => {
      if (this.waiting.some((entry) => !entry.isSettled)) event.preventDefault();
    });
    if (this.waiting.length) this.#sendAll();
  }

  /** `summary` must hold all that she would need to enter it again. */
  add(path, body, summary) {
    const order = `${Date.now()}.${`${this.#count++}`.padStart(6, "0")}`;
    const entry = { name: `${this.#folder}${order}.${Math.random()}`, path, body, summary };
    remember(entry.name, entry);
    this.waiting.push(entry);
    this.#sendAll();
  }

  async #sendAll() {
    if (this.#isSending) return;
    this.#isSending = true;
    let isAllSaved = true;
    while (this.waiting.length) {
      const [entry] = this.waiting;
      const isSaved = await this.#send(entry);
      isAllSaved &&= isSaved;
      entry.isSettled = true;
      clearNotice("unsaved");
      await this.#onSettled(entry, isSaved);
      this.waiting.shift();
    }
    this.#isSending = false;
    byId("saving").textContent = isAllSaved ? "Saved" : "Not saved";
  }

  async #send(entry) {
    byId("saving").textContent = "Saving…";
    for (;;) {
      try {
        await post(entry.path, entry.body);
        forget(entry.name);
        return true;
      } catch (error) {
        if (REFUSALS.includes(error.status)) {
          showRefusal(entry, error);
          return false;
        }
        const held = `${counted(this.waiting.length, "change")} not saved yet; trying again.`;
        notify("unsaved", "fail", `${held} ${error.message}`);
        byId("saving").textContent = "Not saved";
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }
}

/** It stays in storage, and so comes back after a reload, until she dismisses it. */
function showRefusal(entry, error) {
  const dismiss = () => {
    forget(entry.name);
    clearNotice(entry.name);
  };
  const text = `Not saved: ${entry.summary}. ${error.message}`;
  notify(entry.name, "fail", text, button("Dismiss", null, dismiss));
}
