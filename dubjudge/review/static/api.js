// Requests to the server that sent this page.

const PATIENCE_MS = 90_000;

export class RequestError extends Error {
  constructor(message, status) {
    super(message);
    this.status = status; // 0 if nothing answered
  }
}

export async function request(address, options) {
  let response;
  try {
    response = await fetch(address, { signal: AbortSignal.timeout(PATIENCE_MS), ...options });
  } catch {
    throw new RequestError("The server is not answering. Is dubjudge review still running?", 0);
  }
  if (!response.ok) throw new RequestError(await response.text(), response.status);
  return response;
}

export async function get(path, query) {
  return (await request(query ? `${path}?${new URLSearchParams(query)}` : path)).json();
}

export function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  return request(path, { method: "POST", headers, body: JSON.stringify(body) });
}
