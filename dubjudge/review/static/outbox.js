// Writes wait here, in order and across reloads, until the server says that they are on disk.

import { post } from "./api.js";
import { button, byId } from "./dom.js";
import { forget, recallAll, remember } from "./memory.js";
import { clearNotice, notify } from "./notices.js";
import { counted } from "./words.js";

const RETRY_MS = 1500;
// Sending these again would get the same answer.
const OVERTAKEN = 412;
const REFUSALS = [400, 409, OVERTAKEN];

export class Outbox {
  #folder;
  #onSettled;
  #onReply;
  #isSending = false;
  #count = 0;

  /**
   * `onSettled(entry, isSaved)` is awaited before the entry leaves `waiting`.
   * `onReply(entry, response)` is awaited before it leaves the browser's storage.
   */
  constructor(name, onSettled, onReply) {
    this.#onReply = onReply;
    // The runs of a home page share its storage, and each must send only its own.
    this.#folder = `outbox.${new URL(".", location).pathname.slice(1)}${name}.`;
    this.#onSettled = onSettled;
    this.waiting = recallAll(this.#folder);
    addEventListener("beforeunload", (event) => {
      if (this.waiting.some((entry) => !entry.isSettled)) event.preventDefault();
    });
    if (this.waiting.length) this.#sendAll();
  }

  /** `summary` must hold all that she would need to enter it again. */
  add(path, body, summary, more = {}) {
    const order = `${Date.now()}.${`${this.#count++}`.padStart(6, "0")}`;
    const entry = { name: `${this.#folder}${order}.${Math.random()}`, path, body, summary, ...more };
    this.keep(entry);
    this.waiting.push(entry);
    this.#sendAll();
  }

  /** Call it after changing a waiting entry. */
  keep(entry) {
    remember(entry.name, entry);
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
        const response = await post(entry.path, entry.body);
        await this.#onReply?.(entry, response);
        forget(entry.name);
        return true;
      } catch (error) {
        if (REFUSALS.includes(error.status)) {
          entry.isRefused = true;
          this.#showRefusal(entry, error);
          return false;
        }
        const held = `${counted(this.waiting.length, "change")} not saved yet; trying again.`;
        notify("unsaved", "fail", `${held} ${error.message}`);
        byId("saving").textContent = "Not saved";
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  /** It stays in storage, and so comes back after a reload, until she chooses. */
  #showRefusal(entry, error) {
    const dismiss = () => {
      forget(entry.name);
      clearNotice(entry.name);
    };
    const insist = () => {
      this.add(entry.path, { ...entry.body, seen: null }, entry.summary);
      dismiss();
    };
    const choices = error.status === OVERTAKEN ? { "Keep theirs": dismiss, "Save mine": insist } : { Dismiss: dismiss };
    const buttons = Object.entries(choices).map(([label, action]) => button(label, null, action));
    notify(entry.name, "fail", `Not saved: ${entry.summary}. ${error.message}`, buttons);
  }
}
