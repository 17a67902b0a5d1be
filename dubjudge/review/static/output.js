// The page's one way to the loudspeakers, and its clock.

// Edges are faded, because a click of the page's own would pass for a fault.
export const FADE_S = 0.006;

let context;

/** Made on first use, since a browser lets sound start only after a key or a click. */
export function audioContext() {
  context ??= new AudioContext();
  context.resume();
  return context;
}

/** The time of what is leaving the loudspeakers now, which with wireless headphones is well behind. */
export const heardS = () => context.currentTime - (context.outputLatency ?? 0);

export function fade(volume, level) {
  volume.gain.setTargetAtTime(level, context.currentTime, FADE_S / 3);
}
