// The picture: the rendered result of the draft's preview run. This polls for it and handles its controls and cures.
import { request, SignedOutError, whenSignedIn } from "../session.js";
import { showIdleScorers } from "./controls.js";
import * as draft from "./draft.js";
import { byId, released, RETRY_MS, showAlert, showNotice, sleep } from "./page.js";

const SEARCH_PAUSE_MS = 200;

const [picture, inputs] = ["picture", "run-inputs"].map(byId);

let wanted = null; // {url, setup} of the draft's preview; null while the draft is changing, or has none
let drawn = null;
let hasNone = false;
let watcher = new AbortController();
let queuesWatcher = new AbortController();
let queues = { q: "", page: 1 };
let awaitedCure = null;

function showBusy(isBusy, text = "Placing pods") {
  picture.ariaBusy = isBusy;
  byId("working").hidden = !isBusy;
  byId("working-text").textContent = text;
}

// Each edit aborts this, so an older picture can never land on a newer one.
async function watch() {
  watcher.abort();
  const { signal } = (watcher = new AbortController());
  const preview = { ...wanted, measure: inputs.elements.measure.value };
  const html = await fetchFinished(`${preview.url}?${new URLSearchParams({ measure: preview.measure, ...queues })}`, signal);
  if (html === null) return;
  draw(html);
  drawn = preview;
  finish();
}

/** Null if it was aborted, or if the preview has expired. */
async function fetchFinished(url, signal) {
  while (!signal.aborted) {
    try {
      const response = await request(url, { signal });
      const text = await response.text();
      await released();
      if (signal.aborted) break;
      if (response.status === 200) return text;
      if (response.status === 404) {
        draft.refresh();
        break;
      }
      if (response.status !== 202) throw new Error(response.statusText);
      showBusy(true, text);
    } catch (error) {
      if (signal.aborted) break;
      const isSignedOut = error instanceof SignedOutError;
      showBusy(true, isSignedOut ? "Waiting for you to sign in" : "Waiting for the server");
      await (isSignedOut ? whenSignedIn() : sleep(RETRY_MS));
    }
  }
  return null;
}

function draw(html) {
  const focused = picture.contains(document.activeElement) && document.activeElement;
  const search = byId("queue-search");
  queuesWatcher.abort();
  picture.innerHTML = html;
  if (search) byId("queue-search")?.replaceWith(search);
  drawCharts(picture);
  if (focused?.name) picture.querySelector(`[name="${focused.name}"]`)?.focus({ preventScroll: true });
  if (byId("queue-search") && byId("queue-table").dataset.q !== queues.q.trim()) showQueues(queues, wanted);
  showIdleScorers();
}

function finish() {
  showBusy(false);
  if (awaitedCure) tryCure(awaitedCure);
}

async function showQueues(view, preview = drawn) {
  queues = view;
  queuesWatcher.abort();
  const { signal } = (queuesWatcher = new AbortController());
  await sleep(view.page === 1 ? SEARCH_PAUSE_MS : 0);
  const html = await fetchFinished(`${preview.url}queues/?${new URLSearchParams(view)}`, signal);
  if (html === null) return;
  byId("queue-table").outerHTML = html;
  if (wanted?.url === preview.url) showBusy(false);
}

// A cure is the whole text of the draft that it was found in. So while the picture is out of date, a click waits
// for the next one, and takes the same cure from there.
function tryCure({ cure, summary }) {
  awaitedCure = null;
  if (hasNone) return showNotice("The cure was not applied, since the draft has no preview at present.");
  if (!wanted || wanted.url !== drawn.url) return (awaitedCure = { cure, summary });
  const alike = [...picture.querySelectorAll("[data-cure]")].filter(({ dataset }) => dataset.cure === cure);
  const button = alike.find(({ dataset }) => dataset.summary === summary);
  if (!button) return showNotice("The cure was not applied, since your last edit changed its finding.");
  const before = drawn.setup;
  const texts = new Map([...before.documents.map(({ name, text }) => [name, text]), ...Object.entries(JSON.parse(button.querySelector("script").textContent))]);
  draft.edit({ type: "rewrite", before, after: { ...before, documents: [...texts].map(([name, text]) => ({ name, text })) } });
}

draft.on("edit", ({ changesPicture }) => {
  if (!changesPicture) return;
  [wanted, hasNone] = [null, false];
  watcher.abort();
  showBusy(true);
});

// The picture stays dimmed, but no pods are being placed.
for (const name of ["otherTab", "sendError"]) draft.on(name, (message) => message && (byId("working").hidden = true));

draft.on("settled", ({ picture: url, state, no_picture }) => {
  hasNone = !url;
  picture.classList.toggle("is-stale", hasNone);
  showAlert(byId("no-picture"), no_picture);
  if (url && url === wanted?.url) return;
  watcher.abort();
  wanted = url ? { url, setup: state.setup } : null;
  if (hasNone || (url === drawn?.url && drawn.measure === inputs.elements.measure.value)) return finish();
  showBusy(true);
  watch();
});

picture.addEventListener("click", ({ target }) => {
  const { dataset } = target.closest("button") ?? {};
  if (dataset?.queuesPage) showQueues({ ...queues, page: Number(dataset.queuesPage) });
  if (!dataset?.cure) return;
  draft.endTyping();
  tryCure(dataset);
});

picture.addEventListener("input", ({ target }) => target.id === "queue-search" && showQueues({ q: target.value, page: 1 }));

picture.addEventListener("submit", (event) => {
  const { next, measure } = event.target.elements;
  if (next) next.value = location.pathname + location.search;
  if (!measure) return;
  event.preventDefault();
  inputs.elements.measure.value = measure.value;
  inputs.dispatchEvent(new Event("viewchange"));
  if (wanted) watch();
});
