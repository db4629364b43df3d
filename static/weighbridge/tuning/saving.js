// Saving, discarding and replacing the draft, and what a colleague or another tab did meanwhile.
import { SignedOutError } from "../session.js";
import * as draft from "./draft.js";
import { morphHtml } from "./morph.js";
import { byId, opening, showAlert, showNotice } from "./page.js";

const [form, message, otherTab] = ["save", "message", "other-tab"].map(byId);

let othersEdits = 0; // how often another tab's edits have come in
let isSaving = false;

const replace = (state) => draft.edit({ type: "replace", state });
const refuse = (text) => showAlert(byId("save-refusal"), text);

draft.on("edit", ({ isRefresh }) => {
  if (!isRefresh) byId("review").disabled = byId("revert").disabled = false;
});

draft.on("answer", ({ state, steps, replaced, has_others_edits, preset_error }) => {
  othersEdits += has_others_edits;
  const step = steps.findLast(({ type }) => type === "replace" || type === "carry");
  if (step) byId("offer")?.remove();
  if (preset_error) showNotice(`The preset was not applied. ${preset_error}`);
  else if (has_others_edits) showNotice("This draft was changed in another tab or browser. The page now shows the changes of both.");
  else if (replaced && !(opening.linked && step.state === opening.linked)) showNotice(whatHappened(step, state), "Undo", () => replace(replaced));
  // Undoing later would take these steps away too.
  else if (steps.length) showNotice("");
});

function whatHappened(step, { revision }) {
  if (step.type === "carry") return `Your changes are carried onto r${revision}.`;
  return step.state ? "The draft is replaced." : "Your changes are discarded.";
}

draft.on("settled", (answer) => {
  for (const [name, html] of Object.entries(answer.parts)) morphHtml(byId(`draft-${name}`), html);
  if (message.value !== answer.state.message) message.value = answer.state.message;
  byId("revert").disabled = !answer.is_changed;
  byId("review").disabled = Boolean(answer.error) || !answer.has_revision_to_save;
  for (const badge of document.querySelectorAll("[data-draft-badge]")) badge.hidden = !answer.is_changed;
});

draft.on("otherTab", (html) => {
  bootstrap.Modal.getInstance(byId("save-dialog"))?.hide();
  otherTab.innerHTML = html;
  otherTab.scrollIntoView({ block: "nearest" });
});

otherTab.addEventListener("click", ({ target }) => {
  if (!target.dataset.keep) return;
  otherTab.replaceChildren();
  draft.resolveOtherTab(target.dataset.keep === "this");
});

byId("revert").addEventListener("click", () => replace(null));
byId("offer")?.querySelector("button").addEventListener("click", () => replace(opening.offered));
message.addEventListener("input", () => draft.edit({ type: "message", text: message.value }, draft.TYPING_PAUSE_MS));
message.value = draft.known.message;

byId("save-dialog").addEventListener("show.bs.modal", () => {
  refuse("");
  // A colleague may have saved since the last edit.
  draft.ask();
});
byId("save-dialog").addEventListener("shown.bs.modal", () => message.focus());

document.addEventListener("click", ({ target }) => {
  const { carry, overwrite } = target.dataset;
  if (overwrite) save(Number(overwrite));
  if (!carry) return;
  refuse("");
  draft.edit({ type: "carry", onto: Number(carry) });
});

form.addEventListener("submit", (event) => {
  event.preventDefault();
  save(null);
});

async function save(over) {
  if (isSaving) return;
  message.readOnly = isSaving = true;
  const { error, revision } = await sendSave(over);
  if (revision) return form.dispatchEvent(new CustomEvent("saved", { detail: revision }));
  message.readOnly = isSaving = false;
  refuse(error);
  byId("save-refusal").scrollIntoView({ block: "nearest" });
  draft.ask();
}

// Sent twice, a save makes one revision, since the second finds nothing changed.
async function sendSave(over) {
  const seen = othersEdits;
  if (!(await draft.flush())) return { error: "Nothing was saved, since your last edits have not reached the server yet." };
  if (seen !== othersEdits) return { error: "Nothing was saved. This draft was changed in another tab or browser. Check the changes, and save again." };
  try {
    const response = await draft.post(byId("tuning").dataset.save, { known: draft.known, over });
    if (response.ok) return await response.json();
    return { error: `The server could not save it (${response.status}). Your draft is kept.` };
  } catch (error) {
    return { error: `${error instanceof SignedOutError ? "You are signed out." : "The server did not answer."} Your draft is kept.` };
  }
}
