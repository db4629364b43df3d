// The sliders, boxes, switches and lists, and the presets.
import * as draft from "./draft.js";
import { morphHtml } from "./morph.js";
import { byId } from "./page.js";

const SLIDER_PAUSE_MS = 25;

const controls = byId("controls");
const isBox = (field) => field.matches("input:not([type]), [type=number]");
const controlOf = (field) => field.closest("[data-control]");
const itemsOf = (control) => [...control.querySelectorAll("[data-item]")].map((item) => item.dataset.item);
const change = (control, value, pause) => draft.edit({ type: "change", control: control.dataset.control, value }, pause);

/** Marks the scorers that the picture found to have no effect. */
export function showIdleScorers() {
  const idle = new Set(JSON.parse(byId("idle-scorers")?.textContent ?? "[]"));
  for (const control of controls.querySelectorAll("[data-scorer]")) {
    control.classList.toggle("is-idle", idle.has(control.dataset.scorer));
  }
}

draft.on("settled", (answer) => {
  controls.inert = answer.controls === null;
  byId("no-controls").hidden = !controls.inert;
  if (controls.inert) return;
  morphHtml(controls, answer.controls);
  showIdleScorers();
});

controls.addEventListener("input", ({ target }) => {
  const control = controlOf(target);
  if (isBox(target)) draft.type(control.dataset.control, target.value);
  if (target.type !== "range") return;
  control.querySelector("[type=number]").value = target.value;
  change(control, target.valueAsNumber, SLIDER_PAUSE_MS);
});

controls.addEventListener("focusout", draft.endTyping);
controls.addEventListener("keydown", ({ key }) => key === "Enter" && draft.endTyping());

controls.addEventListener("change", ({ target }) => {
  const control = controlOf(target);
  if (isBox(target)) draft.endTyping();
  else if (target.type === "checkbox") change(control, target.checked);
  else if (control.matches(".control-order")) addItem(control, target);
  else if (target.matches("select")) change(control, target.value);
});

// The item joins the list at once, since the next click reads the list, and may come before the server's answer.
function addItem(control, select) {
  const item = Object.assign(document.createElement("li"), { textContent: select.value });
  item.dataset.key = item.dataset.item = select.value;
  control.querySelector(".order").append(item);
  select.selectedOptions[0].remove();
  change(control, itemsOf(control));
}

controls.addEventListener("click", ({ target }) => {
  const { step } = target.dataset;
  if (!step) return;
  const [control, item] = [controlOf(target), target.closest("[data-item]")];
  if (step === "out") item.remove();
  if (step === "-1") item.previousElementSibling?.before(item);
  if (step === "1") item.nextElementSibling?.after(item);
  target.focus();
  change(control, itemsOf(control));
});

document.addEventListener("click", ({ target }) => {
  const { preset, forget, showControl } = target.closest("button")?.dataset ?? {};
  if (preset) draft.edit({ type: "preset", id: preset });
  if (forget) draft.edit({ type: "forget", control: forget });
  if (showControl) reveal(controls.querySelector(`[data-control="${CSS.escape(showControl)}"]`));
});

function reveal(control) {
  for (let fold = control?.closest("details"); fold; fold = fold.parentElement.closest("details")) fold.open = true;
  control?.scrollIntoView({ block: "center" });
  control?.querySelector("input, select")?.focus({ preventScroll: true });
}
