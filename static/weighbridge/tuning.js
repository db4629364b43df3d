// The tuning page: its URL, and leaving it. The draft is in tuning/draft.js, and each part of the page has a module.
import "./tuning/controls.js";
import * as draft from "./tuning/draft.js";
import { byId, showAlert } from "./tuning/page.js";
import "./tuning/picture.js";
import "./tuning/saving.js";
import "./tuning/texts.js";

const inputs = byId("run-inputs");

function viewQuery() {
  return new URLSearchParams([...new FormData(inputs)].filter(([name, value]) => value && !(name === "seed" && value === "0")));
}

const showView = () => history.replaceState(null, "", `?${viewQuery()}`);

draft.on("sendError", (text) => showAlert(byId("send-error"), text));

draft.on("settled", ({ state, is_changed, latest }) => {
  // A draft knows its own revision.
  inputs.elements.revision.value = is_changed || state.revision === latest ? "" : state.revision;
  showView();
});

inputs.addEventListener("viewchange", showView);
byId("seed").addEventListener("change", () => inputs.requestSubmit());

inputs.addEventListener("submit", (event) => {
  event.preventDefault();
  showView();
  draft.refresh();
});

byId("save").addEventListener("saved", ({ detail }) => {
  inputs.elements.revision.value = detail;
  location.assign(`?${viewQuery()}&saved`);
});

// A link waits for the last edits to be stored, so that the next page, and any other browser, has them.
document.addEventListener("click", async (event) => {
  const link = event.target.closest("a[href]:not([href^='#'], [target])");
  if (!link || event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey || !draft.hasUnstoredEdits()) return;
  event.preventDefault();
  await draft.flush();
  location.assign(link.href);
});

addEventListener("beforeunload", (event) => draft.hasUnstoredEdits() && event.preventDefault());
addEventListener("pageshow", ({ persisted }) => persisted && draft.ask());

draft.start();
