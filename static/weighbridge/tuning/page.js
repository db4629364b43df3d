// What the tuning page's modules share.

export const byId = (id) => document.getElementById(id);
export const opening = JSON.parse(byId("tuning-opening").textContent);
export const sleep = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
export const RETRY_MS = 2000;

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Shows a message, with what it has in backticks as code, and perhaps a button. Without a text, hides it. */
export function showAlert(alert, text, label, onclick) {
  const pieces = (text ?? "").split(/`([^`]+)`/).map((piece, index) => (index % 2 ? element("code", { textContent: piece }) : piece));
  const button = label ? [" ", element("button", { type: "button", className: "btn btn-sm btn-plain", textContent: label, onclick })] : [];
  alert.hidden = !text;
  alert.replaceChildren(...pieces, ...button);
}

/** A message about what has just happened, which stays until the next edit or until it is closed. */
export function showNotice(text, label, onclick) {
  const notice = byId("notice");
  showAlert(notice, text, label, onclick);
  notice.append(element("button", { type: "button", className: "btn-close", ariaLabel: "Dismiss", onclick: () => (notice.hidden = true) }));
}

// A button that is moved or replaced between the press and the release gets no click.
let press = null;
let release;

/** Resolves once no button or link is held down, and its click has been handled. */
export async function released() {
  while (press) await press;
}

addEventListener("pointerdown", ({ target, button }) => {
  if (button || target.matches("select") || !target.closest("a, button, summary, label")) return;
  press ??= new Promise((resolve) => (release = resolve));
}, true);

for (const type of ["pointerup", "pointercancel", "contextmenu", "keydown"]) {
  addEventListener(type, () => press && setTimeout(() => ((press = null), release())), true);
}
