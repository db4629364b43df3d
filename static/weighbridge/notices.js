// Notices shown in a form: a restored draft, full storage, a failed request. A form has at most one of each kind.

const STYLES = { restored: "info", unkept: "warning", failed: "danger" };

const notices = new WeakMap();

/** Without `text`, removes the notice. `actions` maps button labels to click handlers. */
export function notice(form, kind, text, actions = {}) {
  if (!notices.has(form)) notices.set(form, {});
  notices.get(form)[kind]?.remove();
  if (!text) return;
  const box = Object.assign(document.createElement("div"), { className: `alert alert-${STYLES[kind]} form-notice`, role: kind === "restored" ? "status" : "alert" });
  box.dataset.notice = kind;
  box.append(Object.assign(document.createElement("span"), { textContent: text }));
  for (const [textContent, onclick] of Object.entries(actions)) {
    box.append(Object.assign(document.createElement("button"), { type: "button", className: "btn btn-sm btn-plain", textContent, onclick }));
  }
  notices.get(form)[kind] = box;
  // A form that is only a button, or a row of a toolbar, has no room for it.
  const hasRoom = form.querySelector(".form-label") && !form.matches(".toolbar");
  const home = hasRoom ? (form.querySelector(".panel-body, .modal-body") ?? form) : document.querySelector("main");
  home.prepend(box);
  if (kind === "failed") box.scrollIntoView({ block: "center" });
}
