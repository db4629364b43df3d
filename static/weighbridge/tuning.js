// The tuning page. The draft lives here, and the server turns each move into new text, new controls and a preview.
// Moves go one at a time, since each builds on the last one's text; what the user does meanwhile goes with the next.
import { morph } from "./morph.js";

const SLIDER_PAUSE_MS = 40;
const TYPING_PAUSE_MS = 350;
const UNREACHABLE = "The server did not answer, or you are signed out. Your draft is still here.";

const byId = (id) => document.getElementById(id);
const state = JSON.parse(byId("tuning-state").textContent);
const { move: moveUrl, save: saveUrl } = byId("tuning").dataset;
const [controls, picture, ground] = ["controls", "picture", "ground"].map(byId);

let setup = state.setup;
let unsent = null; // {changes, preset, rewritten}: what the user has done since the last move was sent
let sending = false;
let timer;
let accepted = null; // the last answer that the server did not refuse
let watcher = new AbortController();
let isRefusedText = false;

async function post(url, body) {
  const headers = { "Content-Type": "application/json", "X-CSRFToken": byId("save").elements.csrfmiddlewaretoken.value };
  try {
    return await (await fetch(url, { method: "POST", headers, body: JSON.stringify(body) })).json();
  } catch {
    return { error: UNREACHABLE };
  }
}

// Moves

function queue({ changes = {}, preset = "", rewritten = false }, pause = 0) {
  unsent = {
    changes: { ...(preset ? {} : unsent?.changes), ...changes },
    preset: preset || (unsent?.preset ?? ""),
    rewritten: rewritten || unsent?.rewritten,
  };
  watcher.abort();
  showBusy(true);
  byId("review").disabled = true;
  clearTimeout(timer);
  timer = setTimeout(() => ((timer = null), send()), pause);
}

async function send() {
  if (sending || !unsent) return;
  const { changes, preset, rewritten } = unsent;
  [unsent, sending] = [null, true];
  const answer = await post(moveUrl, { ...state.move, setup, changes, preset });
  sending = false;
  if (!answer.error) accepted = answer;
  // Text that was typed meanwhile is newer than the answer's.
  if (!answer.error && !unsent?.rewritten) showSetup((setup = answer.setup));
  if (!answer.error || rewritten) isRefusedText = Boolean(answer.error);
  if (unsent) return timer ?? send();
  showAnswer(answer.error);
}

function replaceSetup(wanted) {
  showSetup((setup = structuredClone(wanted)));
  unsent = null;
  queue({ rewritten: true });
}

// Showing the draft

function showAnswer(error) {
  showRefusal("refusal", error);
  controls.inert = isRefusedText && error !== UNREACHABLE;
  picture.classList.toggle("is-stale", isRefusedText);
  const isChanged = JSON.stringify(setup) !== JSON.stringify(state.saved);
  byId("revert").disabled = !isChanged;
  byId("review").disabled = isRefusedText || !(isChanged || state.base !== state.move.revision);
  if (!accepted || isRefusedText) return showBusy(false);

  // After a refused move, this puts its control back.
  const focused = document.activeElement;
  morph(controls, Object.assign(document.createElement("template"), { innerHTML: accepted.controls.trim() }).content);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
  showIdle();
  for (const holder of document.querySelectorAll("[data-diff]")) holder.innerHTML = accepted.diff;
  ground.elements.draft.value = isChanged ? accepted.preview : "";
  showView();
  watch();
}

function showSetup({ documents, version, flavour, flags }) {
  const holder = byId("documents");
  while (holder.children.length > documents.length) holder.lastChild.remove();
  documents.forEach(({ name, text }, index) => {
    const panel = holder.children[index] ?? holder.appendChild(byId("document").content.firstChild.cloneNode(true));
    const area = panel.querySelector("textarea");
    panel.querySelector("h2").textContent = area.ariaLabel = name;
    if (area.value !== text.replaceAll("\r\n", "\n")) area.value = text;
    area.rows = Math.min(text.split("\n").length + 1, 36);
  });
  byId("version").value = version;
  if (byId("flavour")) byId("flavour").value = flavour;
  if (document.activeElement !== byId("flags")) {
    byId("flags").value = Object.entries(flags).map(([name, value]) => `--${name}=${value}`).join("\n");
  }
}

function showRefusal(id, text) {
  const code = (textContent) => Object.assign(document.createElement("code"), { textContent });
  byId(id).hidden = !text;
  byId(id).replaceChildren(...(text ?? "").split(/`([^`]+)`/).map((piece, index) => (index % 2 ? code(piece) : piece)));
}

function viewQuery() {
  return new URLSearchParams([...new FormData(ground)].filter(([name, value]) => value && !(name === "seed" && value === "0")));
}

function showView() {
  history.replaceState(null, "", `?${viewQuery()}`);
}

// The picture

function showBusy(isBusy, text = "Placing pods") {
  picture.ariaBusy = isBusy;
  byId("working").hidden = !isBusy;
  byId("working-text").textContent = text;
}

function showIdle() {
  const idle = new Set(JSON.parse(byId("idle-scorers")?.textContent ?? "[]"));
  for (const control of controls.querySelectorAll("[data-scorer]")) {
    control.classList.toggle("is-idle", idle.has(control.dataset.scorer));
  }
}

// Each new move aborts this, so an older picture can never land on a newer one.
async function watch() {
  watcher.abort();
  const { signal } = (watcher = new AbortController());
  const url = `${accepted.picture}?${new URLSearchParams({ measure: ground.elements.measure.value })}`;
  try {
    for (;;) {
      const response = await fetch(url, { signal, redirect: "error" });
      const text = await response.text();
      signal.throwIfAborted();
      if (!response.ok) throw new Error(response.statusText);
      if (response.status === 202) {
        showBusy(true, text);
        continue;
      }
      const hadFocus = picture.contains(document.activeElement);
      picture.innerHTML = text;
      drawCharts(picture);
      if (hadFocus) picture.querySelector("[name=measure]")?.focus({ preventScroll: true });
      showIdle();
      break;
    }
  } catch {
    if (signal.aborted) return;
    showRefusal("refusal", UNREACHABLE);
    picture.classList.add("is-stale");
  }
  showBusy(false);
}

// What the user does

const itemsOf = (control) => [...control.querySelectorAll("[data-item]")].map((item) => item.dataset.item);

controls.addEventListener("input", ({ target }) => {
  if (target.type !== "range") return;
  const control = target.closest("[data-control]");
  control.querySelector("[type=number]").value = target.value;
  queue({ changes: { [control.dataset.control]: target.valueAsNumber } }, SLIDER_PAUSE_MS);
});

controls.addEventListener("change", ({ target }) => {
  if (target.type === "range") return;
  const control = target.closest("[data-control]");
  let value = target.value || null;
  if (target.type === "checkbox") value = target.checked;
  if (target.type === "number" && value) value = target.valueAsNumber;
  if (control.matches(".control-order")) value = [...itemsOf(control), target.value];
  queue({ changes: { [control.dataset.control]: value } });
});

controls.addEventListener("click", ({ target }) => {
  const { step } = target.dataset;
  if (!step) return;
  const [control, item] = [target.closest("[data-control]"), target.closest("[data-item]")];
  if (step === "out") item.remove();
  if (step === "-1") item.previousElementSibling?.before(item);
  if (step === "1") item.nextElementSibling?.after(item);
  target.focus();
  queue({ changes: { [control.dataset.control]: itemsOf(control) } });
});

byId("documents").addEventListener("input", ({ target }) => {
  const edited = setup.documents[[...byId("documents").children].indexOf(target.parentElement)];
  // A text area forgets CRLF, and the diff would then touch every line.
  edited.text = edited.text.includes("\r\n") ? target.value.replaceAll("\n", "\r\n") : target.value;
  queue({ rewritten: true }, TYPING_PAUSE_MS);
});

byId("settings").addEventListener("change", () => {
  const flags = byId("flags").value.split("\n").map((line) => line.trim().match(/^-*([^=\s]+)[=\s]*(.*)/)).filter(Boolean);
  setup.flags = Object.fromEntries(flags.map(([, name, value]) => [name, value || "true"]));
  setup.version = byId("version").value.trim();
  setup.flavour = byId("flavour")?.value ?? setup.flavour;
  queue({ rewritten: true });
});

document.addEventListener("click", ({ target }) => {
  const preset = target.closest("[data-preset]")?.dataset.preset;
  if (preset) queue({ preset });
  if (target.closest("[data-cure]")) {
    const texts = new Map(setup.documents.map(({ name, text }) => [name, text]));
    for (const [name, text] of Object.entries(JSON.parse(target.querySelector("script").textContent))) texts.set(name, text);
    replaceSetup({ ...setup, documents: [...texts].map(([name, text]) => ({ name, text })) });
  }
});

byId("revert").addEventListener("click", () => replaceSetup(state.saved));
byId("seed").addEventListener("change", () => ground.requestSubmit());

picture.addEventListener("submit", (event) => {
  const { elements } = event.target;
  if (elements.next) elements.next.value = location.pathname + location.search;
  if (!elements.measure) return;
  event.preventDefault();
  ground.elements.measure.value = elements.measure.value;
  showView();
  if (!sending && !unsent) watch();
});

byId("save-dialog").addEventListener("shown.bs.modal", () => byId("message").focus());

byId("save").addEventListener("submit", async (event) => {
  event.preventDefault();
  const answer = await post(saveUrl, { base: state.base, setup, message: byId("message").value });
  showRefusal("save-refusal", answer.error);
  state.base = answer.base ?? state.base;
  if (answer.error) return;
  ground.elements.revision.value = answer.revision;
  ground.elements.draft.value = "";
  location.assign(`?${viewQuery()}&saved`);
});

// An accepted draft is in the URL. One that is refused, or not yet sent, would be lost.
addEventListener("beforeunload", (event) => (unsent?.rewritten || isRefusedText) && accepted && event.preventDefault());

replaceSetup(setup);
