// The documents' editors, the version and the flags, and the scheduler's error about them.
import { markLine, setText, showLine } from "../editor.js";
import * as draft from "./draft.js";
import { byId, showAlert } from "./page.js";

const MOST_ROWS = 36;

const [holder, version, flavour, flags] = ["documents", "version", "flavour", "flags"].map(byId);
const areaOf = (name) => [...holder.querySelectorAll("textarea.code")].find((area) => area.ariaLabel === name);

let shown; // the setup that the fields hold

function show(setup) {
  shown = setup;
  while (holder.children.length > setup.documents.length) holder.lastChild.remove();
  setup.documents.forEach(({ name, text }, index) => {
    const panel = holder.children[index] ?? holder.appendChild(byId("document").content.firstElementChild.cloneNode(true));
    const area = panel.querySelector("textarea.code");
    panel.querySelector("h2").textContent = area.ariaLabel = name;
    area.rows = Math.min(text.split("\n").length + 1, MOST_ROWS);
    setText(area, text);
  });
  if (version.value.trim() !== setup.version) version.value = setup.version;
  if (flavour) flavour.value = setup.flavour;
  const lines = (values) => Object.entries(values).map(([name, value]) => `--${name}=${value}`).join("\n");
  if (lines(typedFlags()) !== lines(setup.flags)) setText(flags, lines(setup.flags));
}

function typedFlags() {
  const found = flags.value.split("\n").map((line) => line.trim().match(/^-*([^=\s]+)[=\s]*(.*)/)).filter(Boolean);
  return Object.fromEntries(found.map(([, name, value]) => [name, value || "true"]));
}

function rewrite(fields) {
  const before = shown;
  shown = { ...before, ...fields };
  draft.edit({ type: "rewrite", before, after: shown }, draft.TYPING_PAUSE_MS);
}

function showError(error) {
  const cited = error?.line && areaOf(error.file);
  const link = cited ? [`Go to line ${error.line}`, () => showLine(cited, error.line)] : [];
  showAlert(byId("refusal"), error?.text, ...link);
  for (const area of holder.querySelectorAll("textarea.code")) {
    showAlert(area.closest(".panel").querySelector(".text-error"), area === cited ? error.text : "");
    markLine(area, area === cited ? error.line : 0);
  }
}

draft.on("settled", ({ state, error }) => {
  show(state.setup);
  showError(error);
});

holder.addEventListener("input", ({ target }) => {
  // A text area forgets CRLF, and the diff would then touch every line.
  const typed = (old) => (old.includes("\r\n") ? target.value.replaceAll("\n", "\r\n") : target.value);
  rewrite({ documents: shown.documents.map(({ name, text }) => ({ name, text: name === target.ariaLabel ? typed(text) : text })) });
});

byId("settings").addEventListener("input", () => {
  rewrite({ flags: typedFlags(), version: version.value.trim(), flavour: flavour?.value ?? shown.flavour });
});

document.addEventListener("click", ({ target }) => {
  const [, name, line] = target.dataset.line?.match(/^(.*):(\d+)$/s) ?? [];
  if (line && areaOf(name)) showLine(areaOf(name), Number(line));
});

show(draft.known.setup);
