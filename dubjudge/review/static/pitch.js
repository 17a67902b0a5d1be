// Pitch contours, on one scale for all of a line's sides.

import { get } from "./api.js";

const SVG = "http://www.w3.org/2000/svg";
// A larger step between two frames is a tracking error or a new syllable, not a glide.
const MAX_STEP_OCTAVES = 0.25;

/** An SVG per side, or null for a side without a contour. */
export async function pitchDrawings(sides, durationS) {
  const tracks = await Promise.all(sides.map(({ excerpt }) => excerpt?.pitch && get(excerpt.pitch)));
  const voiced = tracks.flatMap((track) => track?.hz.filter(Boolean) ?? []).sort((a, b) => a - b);
  const [low, high] = [0.01, 0.99].map((share) => Math.log2(voiced[Math.floor(share * voiced.length)]));
  const scale = { middle: (low + high) / 2, octaves: Math.max(1, high - low) * 1.25 };
  return tracks.map((track) => (track && voiced.length ? drawing(track, scale, durationS) : null));
}

function drawing({ hz, hop_s: hopS }, { middle, octaves }, durationS) {
  const steps = hz.map((value, frame) => {
    if (!value) return "";
    const isJoined = Math.abs(Math.log2(value / hz[frame - 1])) < MAX_STEP_OCTAVES;
    const height = 0.5 - (Math.log2(value) - middle) / octaves;
    return `${isJoined ? "L" : "M"}${((frame * hopS) / durationS).toFixed(4)} ${height.toFixed(3)}`;
  });
  const svg = document.createElementNS(SVG, "svg");
  svg.setAttribute("class", "pitch");
  svg.setAttribute("viewBox", "0 0 1 1");
  svg.setAttribute("preserveAspectRatio", "none");
  svg.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", steps.join(""));
  return svg;
}
