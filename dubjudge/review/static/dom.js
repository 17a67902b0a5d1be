// Building elements. A string only ever becomes a text node, so a script's text stays text.

export const byId = (id) => document.getElementById(id);

const shown = (children) => children.flat(Infinity).filter((child) => child || child === 0);

/** `h("p.note", { title }, "text", child)`. The attributes may be left out. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value !== null && value !== undefined) element.setAttribute(name, value);
  }
  element.append(...shown(children));
  return element;
}

export function fill(element, ...children) {
  element.replaceChildren(...shown(children));
}

export function button(label, key, onclick, attributes = {}) {
  return h("button", { type: "button", onclick, ...attributes }, label, key && keyCap(key));
}

export const keyCap = (key) => h("kbd", { "aria-hidden": "true" }, key);

export const option = (value, label) => h("option", { value }, label);

/** Shows a modal form, and returns it. `onSubmit` gets its fields by name. */
export function openDialog(title, content, { submit, onSubmit, wide } = {}) {
  const close = () => {
    dialog.close();
    dialog.remove();
  };
  const form = h(
    "form",
    {
      onsubmit: (event) => {
        event.preventDefault();
        close();
        onSubmit?.(Object.fromEntries(new FormData(form)));
      },
    },
    h("h2", title),
    content,
    h(
      "footer",
      button(submit ? "Cancel" : "Close", "Esc", close),
      submit && h("button.primary", { type: "submit" }, submit, keyCap("Enter")),
    ),
  );
  const onkeydown = (event) => {
    // Browsers do not submit from a list, and a form must not need the mouse.
    if (event.key === "Enter" && event.target.matches("select")) {
      event.preventDefault();
      form.requestSubmit();
    }
  };
  const attributes = { "aria-label": title, onclose: close, onkeydown };
  const dialog = h(wide ? "dialog.wide" : "dialog", attributes, form);
  document.body.append(dialog);
  dialog.showModal();
  return form;
}

export const field = (label, control) => h("label.field", h("span", label), control);
