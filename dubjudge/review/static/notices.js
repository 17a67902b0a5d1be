// Messages that stay at the top of the page for as long as they are true.

import { byId, h } from "./dom.js";

const showing = new Map();

export function notify(name, tone, text, ...actions) {
  const old = showing.get(name);
  if (old?.firstChild.textContent === text) return;
  const notice = h(`div.notice.${tone}`, { role: "alert" }, h("span", text), actions);
  showing.set(name, notice);
  if (old) old.replaceWith(notice);
  else byId("notices").append(notice);
}

export function clearNotice(name) {
  showing.get(name)?.remove();
  showing.delete(name);
}
