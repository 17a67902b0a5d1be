// Play the whole episode, on the source's clock. As in a line, every side plays and one is audible.

import { request } from "./api.js";
import { decoder } from "./clips.js";
import { gainsFor, peakOf } from "./loudness.js";
import { audioContext, fade, FADE_S, heardS } from "./output.js";

const AHEAD_S = 6;
const START_DELAY_S = 0.04;
const CHUNKS_KEPT = 5;
// At every usual rate a hundredth of a second is whole samples, so chunks meet exactly.
const onGrid = (timeS) => Math.round(timeS * 100) / 100;

export class Scene {
  #edition;
  #screening;
  #chunks = new Map(); // by number, a promise of a buffer per side
  #sides;
  #take = null; // while playing: { fromS, untilS, zeroS, volumes, sources }
  #restingS = 0;
  #audible = { side: 1, isMatched: true };
  beforePlay = null; // awaited, so that the picture starts with the sound

  /** `on` has `change()`, for a start, a stop or a seek, and `error(error)`. */
  constructor(edition, screening, on) {
    this.#edition = edition;
    this.#screening = screening;
    this.#sides = screening.sides.map((excerpt) => ({ excerpt, peak: 0 }));
    this.on = on;
  }

  get isPlaying() {
    return this.#take !== null;
  }

  /** It stands still while the sound has not arrived. */
  get positionS() {
    if (!this.#take) return this.#restingS;
    const { fromS, untilS, zeroS } = this.#take;
    return Math.max(fromS, Math.min(untilS, heardS() - zeroS));
  }

  listenTo(side, isMatched) {
    if (side === this.#audible.side && isMatched === this.#audible.isMatched) return;
    this.#audible = { side, isMatched };
    this.#setLevels();
  }

  #setLevels() {
    const levels = this.#levels();
    this.#take?.volumes.forEach((volume, each) => fade(volume, levels[each]));
  }

  seek(timeS) {
    const { isPlaying } = this;
    this.#silence();
    this.#restingS = Math.max(0, Math.min(this.#screening.duration_s, timeS));
    if (isPlaying) this.play();
    else this.on.change();
  }

  pause() {
    this.#restingS = this.positionS;
    this.#silence();
    this.on.change();
  }

  async play() {
    const fromS = this.positionS < this.#screening.duration_s - 0.05 ? onGrid(this.positionS) : 0;
    this.#silence();
    const context = audioContext();
    const volumes = this.#levels().map((gain) => new GainNode(context, { gain }));
    for (const volume of volumes) volume.connect(context.destination);
    const take = { fromS, untilS: fromS, zeroS: Infinity, volumes, sources: new Set() };
    this.#take = take;
    this.on.change();
    try {
      await this.#feed(take, context);
    } catch (error) {
      if (this.#take === take) this.on.error(error);
    }
    if (this.#take === take) this.pause();
  }

  /** Keeps the sound queued ahead of the playhead, until the end or until the take is stopped. */
  async #feed(take, context) {
    const { chunk_s: chunkS, duration_s: durationS } = this.#screening;
    const isOver = () => this.#take !== take;
    const reach = async (timeS) => {
      while (!isOver() && heardS() - take.zeroS < timeS) await new Promise((resolve) => setTimeout(resolve, 100));
    };
    let number = Math.floor(take.fromS / chunkS);
    // The next too, since the first may be nearly over.
    const opening = [number, number + 1].filter((each) => each * chunkS < durationS);
    await Promise.all([...opening.map((each) => this.#chunk(each)), this.beforePlay?.()]);
    for (; number * chunkS < durationS; number++) {
      const buffers = await this.#chunk(number);
      if (isOver()) return;
      const isBehind = take.zeroS === Infinity || take.zeroS + take.untilS < context.currentTime + FADE_S;
      if (isBehind) {
        take.fromS = take.untilS;
        take.zeroS = onGrid(context.currentTime + START_DELAY_S) - take.fromS;
      }
      this.#setLevels(); // its peak may call for less gain
      this.#queue(take, context, buffers, number * chunkS, isBehind);
      take.untilS = Math.min(durationS, (number + 1) * chunkS);
      await reach(take.untilS - AHEAD_S);
    }
    await reach(durationS);
  }

  #queue({ untilS: fromS, zeroS, volumes, sources }, context, buffers, startS, isFirst) {
    const { chunk_s: chunkS, overlap_s: overlapS } = this.#screening;
    const [beginsS, seamS] = [zeroS + fromS, zeroS + startS + chunkS];
    buffers.forEach((buffer, side) => {
      const source = new AudioBufferSourceNode(context, { buffer });
      const edges = new GainNode(context, { gain: 0 });
      edges.gain.setValueAtTime(0, beginsS).linearRampToValueAtTime(1, beginsS + (isFirst ? FADE_S : overlapS));
      edges.gain.setValueAtTime(1, seamS).linearRampToValueAtTime(0, seamS + overlapS);
      source.connect(edges).connect(volumes[side]);
      source.start(beginsS, fromS - startS);
      source.onended = () => sources.delete(source);
      sources.add(source);
    });
  }

  #chunk(number) {
    const load = async (own, side) => {
      const response = await request(`api/scene?${new URLSearchParams({ edition: this.#edition, side, number })}`);
      const buffer = await decoder.decodeAudioData(await response.arrayBuffer());
      own.peak = Math.max(own.peak, peakOf(buffer.getChannelData(0)), peakOf(buffer.getChannelData(1)));
      return buffer;
    };
    const buffers = this.#chunks.get(number) ?? Promise.all(this.#sides.map(load));
    buffers.catch(() => this.#chunks.delete(number));
    this.#chunks.delete(number);
    this.#chunks.set(number, buffers);
    if (this.#chunks.size > CHUNKS_KEPT) this.#chunks.delete(this.#chunks.keys().next().value);
    return buffers;
  }

  #levels() {
    const { side, isMatched } = this.#audible;
    return gainsFor(this.#sides, isMatched).gains.map((gain, each) => (each === side ? gain : 0));
  }

  #silence() {
    if (!this.#take) return;
    const { volumes, sources } = this.#take;
    for (const volume of volumes) fade(volume, 0);
    for (const source of sources) source.stop(audioContext().currentTime + 3 * FADE_S);
    this.#take = null;
  }
}
