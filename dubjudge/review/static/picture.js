// Draw the video's frame for a moment. It has no clock of its own, so it cannot drift from the sound.

import { request } from "./api.js";
import { h } from "./dom.js";

const REELS_AHEAD = 4;
const REELS_KEPT = 120;
const FRAMES_DECODED = 8;
// A longer move during one request was a seek, and says nothing of how slow the request was.
const MAX_LAG_FRAMES = 36;
// Sound does not wait longer than this for its picture.
const PATIENCE_MS = 3000;
const RETRY_MS = 2000;
// A time in a file is rounded, to the millisecond in Matroska.
const ROUNDING_S = 0.001;

export class Picture {
  #canvas = h("canvas");
  #message = h("p");
  #edition;
  #video;
  #reels = new Map(); // by size and number, a file per frame
  #bitmaps = new Map(); // by frame; null while it is being decoded
  #size = 0;
  #wanted = 0;
  #shown = null;
  #isFetching = false;
  // The frames that passed during the last request. The next aims that far ahead, so that a slow
  // server skips reels, and does not chase for ever those that have just gone by.
  #lag = 0;
  #problem = "";
  #onReady = [];
  element = h("div.screen", this.#canvas, this.#message);
  timecode = h("output.timecode", { "aria-live": "off" }, "–");

  constructor(edition, video) {
    this.#edition = edition;
    this.#video = video;
    this.element.style.aspectRatio = video.aspect;
    new ResizeObserver(() => this.#fit()).observe(this.element);
  }

  /** Times are on the source's clock. */
  frameAt(timeS) {
    return Math.floor((timeS + this.#video.lead_s + ROUNDING_S) * this.#video.fps);
  }

  middleOf(frame) {
    return (frame + 0.5) / this.#video.fps - this.#video.lead_s;
  }

  show(timeS) {
    const frame = this.frameAt(timeS);
    if (frame === this.#wanted && this.element.dataset.state) return;
    this.#wanted = frame;
    this.#advance();
  }

  /** Resolves when play can start from the frame that is wanted. */
  ready() {
    return new Promise((resolve) => {
      this.#onReady.push(resolve);
      setTimeout(resolve, PATIENCE_MS);
      this.#advance();
    });
  }

  #advance() {
    this.#fetch();
    this.#decode();
    this.#draw();
    const isLoaded = this.#shown === this.#wanted && this.#missingReels(2).length === 0;
    if (isLoaded || this.#problem || !this.#exists(this.#wanted)) for (const resolve of this.#onReady.splice(0)) resolve();
  }

  #exists(frame) {
    return frame >= 0 && frame < this.#video.frames;
  }

  #fileOf(frame) {
    const count = this.#video.reel_frames;
    return this.#reels.get(`${this.#size}/${Math.floor(frame / count)}`)?.[frame % count];
  }

  #missingReels(ahead) {
    const count = this.#video.reel_frames;
    const first = Math.floor(this.#wanted / count);
    const numbers = Array.from({ length: ahead }, (_, index) => first + index);
    return numbers.filter((number) => this.#exists(number * count) && !this.#fileOf(number * count));
  }

  /** One reel at a time and in order, so that the server decodes straight on. */
  async #fetch() {
    const missing = this.#missingReels(1 + REELS_AHEAD);
    const aim = Math.floor((this.#wanted + this.#lag) / this.#video.reel_frames);
    const number = missing.find((each) => each >= aim) ?? missing[0];
    if (this.#isFetching || number === undefined) return;
    this.#isFetching = true;
    const [size, then] = [this.#size, this.#wanted];
    try {
      const response = await request(`api/reel?${new URLSearchParams({ edition: this.#edition, number, size })}`);
      this.#reels.set(`${size}/${number}`, (await response.formData()).getAll("frame"));
      if (this.#reels.size > REELS_KEPT) this.#reels.delete(this.#reels.keys().next().value);
      this.#problem = "";
      const passed = this.#wanted - then;
      this.#lag = passed > 0 && passed <= MAX_LAG_FRAMES ? passed : 0;
    } catch (error) {
      this.#problem = error.message;
      this.#advance();
      await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
    }
    this.#isFetching = false;
    this.#advance();
  }

  #decode() {
    const isNear = (frame) => frame >= this.#wanted - 1 && frame < this.#wanted + FRAMES_DECODED;
    for (const [frame, bitmap] of this.#bitmaps) {
      if (isNear(frame)) continue;
      bitmap?.close();
      this.#bitmaps.delete(frame);
    }
    for (let frame = this.#wanted; isNear(frame); frame++) {
      const file = this.#fileOf(frame);
      if (!file || this.#bitmaps.has(frame)) continue;
      this.#bitmaps.set(frame, null);
      createImageBitmap(file).then((bitmap) => {
        if (this.#bitmaps.get(frame) !== null) return bitmap.close();
        this.#bitmaps.set(frame, Object.assign(bitmap, { label: file.name }));
        if (frame === this.#wanted) this.#advance();
      });
    }
  }

  /** A frame that is not the right one is dimmed, so that it is never taken for a fault of sync. */
  #draw() {
    const bitmap = this.#bitmaps.get(this.#wanted);
    if (bitmap && this.#shown !== this.#wanted) {
      const { width, height } = bitmap;
      if (this.#canvas.width !== width || this.#canvas.height !== height) Object.assign(this.#canvas, { width, height });
      this.#canvas.getContext("2d", { alpha: false }).drawImage(bitmap, 0, 0);
      this.timecode.textContent = bitmap.label;
      this.#shown = this.#wanted;
    }
    const state = this.#shown === this.#wanted ? "shown" : this.#exists(this.#wanted) ? "waiting" : "none";
    const text = { shown: "", waiting: this.#problem || "Loading the picture…", none: "The video has no picture here." }[state];
    if (this.element.dataset.state !== state) this.element.dataset.state = state;
    if (this.#message.textContent !== text) this.#message.textContent = text;
  }

  #fit() {
    const size = Number(this.element.clientWidth > 1.25 * this.#video.widths[0]);
    if (size === this.#size) return;
    this.#size = size;
    for (const bitmap of this.#bitmaps.values()) bitmap?.close();
    this.#bitmaps.clear();
    this.#shown = null;
    this.#advance();
  }
}
