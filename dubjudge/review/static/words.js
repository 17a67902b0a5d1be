// How the page words things.

export const UNMET = "Said to be fixed, still there";

export const spaced = (name) => name.replaceAll("_", " ");

export const capitalised = (name) => name[0].toUpperCase() + spaced(name.slice(1));

export const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** A verdict calls its pair A and B, so more than two dubs go by their numbers. */
export const dubMark = (dub, count) => (count === 2 ? "AB"[dub] : count === 1 ? "Dub" : `${dub + 1}`);

export function clock(timeS) {
  const hundredths = Math.round(timeS * 100);
  const [hours, minutes] = [Math.floor(hundredths / 360000), Math.floor(hundredths / 6000) % 60];
  const seconds = ((hundredths % 6000) / 100).toFixed(2).padStart(5, "0");
  return hours ? `${hours}:${`${minutes}`.padStart(2, "0")}:${seconds}` : `${minutes}:${seconds}`;
}

const UNITS = { s: "s", ms: "ms", hz: "Hz", db: "dB", dbfs: "dBFS", dbtp: "dBTP", lu: "LU", lufs: "LUFS" };

/** `level_db` and 18 give "level 18 dB". */
export function measurement(name, value) {
  const parts = name.split("_");
  const unit = Object.hasOwn(UNITS, parts.at(-1)) && parts.at(-2) !== "per" ? UNITS[parts.pop()] : "";
  return `${parts.join(" ")} ${Number(value.toFixed(Math.abs(value) < 10 ? 3 : 1))}\u00a0${unit}`.trim();
}
