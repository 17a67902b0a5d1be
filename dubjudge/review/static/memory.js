// The browser's storage, which a user may have turned off or filled.

const PREFIX = "dubjudge.";

function attempt(action) {
  try {
    return action();
  } catch {
    return null;
  }
}

export const recall = (name) => attempt(() => JSON.parse(localStorage.getItem(PREFIX + name)));

export const remember = (name, value) =>
  attempt(() => localStorage.setItem(PREFIX + name, JSON.stringify(value)));

export const forget = (name) => attempt(() => localStorage.removeItem(PREFIX + name));

/** The values whose names start so, in order of name. */
export function recallAll(start) {
  const names = attempt(() => Object.keys(localStorage)) ?? [];
  return names
    .filter((name) => name.startsWith(PREFIX + start))
    .sort()
    .map((name) => recall(name.slice(PREFIX.length)))
    .filter(Boolean);
}
