// Keeps the server's draft in step with the page. Each edit is a step (console/drafts/steps.py). Steps go in order,
// one request at a time, and none is dropped before the server has answered for it.
import { request, SignedOutError, whenSignedIn } from "../session.js";
import { byId, opening, released, RETRY_MS, sleep } from "./page.js";
import * as unsent from "./unsent.js";

export const TYPING_PAUSE_MS = 350;

const UNREACHABLE = "The server did not answer. Your edits wait on this page, and are sent when it is back.";
const SIGNED_OUT = "You are signed out. Your edits wait on this page, and are sent when you sign in.";
const REJECTIONS = {
  400: "The server refused the last edit, which may be too large. It waits on this page.",
  403: "You are not allowed to edit profiles, so the last edit was not stored.",
  404: "This profile has been deleted. Copy any text that you want to keep.",
};

/** The draft as the server last gave it. */
export let known = opening.known;

let steps = []; // not sent yet
let sent = null; // the request that has no answer yet
let typed = null; // the change of the box that is being typed in
let isDue = false; // a request is wanted, even without steps
let isSending = true; // nothing goes before `start`
let halt = ""; // why nothing can be sent until the user acts: "other tab" or "rejected"
let overwrite = false;
let hasSendError = false;
let timer = null;
let picture = { url: "", inputs: "" };
let waiters = [];

const listeners = { edit: [], answer: [], settled: [], sendError: [], otherTab: [] };
const emit = (name, detail) => listeners[name].forEach((listener) => listener(detail));

/** `answer` comes for each request; `settled` only with an answer that holds all that the user has done. */
export const on = (name, listener) => listeners[name].push(listener);

export const hasUnstoredEdits = () => Boolean(steps.length || sent?.steps.length);
const isIdle = () => !isDue && !sent;

/** Any step ends the typing in a box, whose value then takes effect first. */
export function edit(step, pause = 0) {
  if (halt === "rejected" && step.type === "replace") [steps, typed] = [[], null];
  endTyping();
  add(step);
  emit("edit", { changesPicture: step.type !== "message" });
  schedule(pause);
}

/** Stores a box's value without applying it. */
export function type(control, value) {
  if (typed?.control !== control) endTyping();
  add((typed = { type: "change", control, value }));
  emit("edit", { changesPicture: false });
  schedule(TYPING_PAUSE_MS);
}

export function endTyping() {
  if (!typed) return;
  const step = typed;
  typed = null;
  edit(step);
}

/** Asks for the draft as it stands now. */
export const ask = () => schedule(0);

/** Asks for the draft and a new picture. */
export function refresh() {
  picture.url = "";
  emit("edit", { changesPicture: true, isRefresh: true });
  schedule(0);
}

/** Sends all that waits. Resolves to true once it is stored and shown, or to false as soon as it cannot be. */
export function flush() {
  endTyping();
  if (isIdle() || halt || hasSendError) return Promise.resolve(isIdle());
  if (timer) schedule(0);
  return new Promise((resolve) => waiters.push(resolve));
}

export function resolveOtherTab(keepsThisTab) {
  [halt, overwrite] = ["", keepsThisTab];
  if (!keepsThisTab) [steps, typed] = [[], null];
  refresh();
}

export async function start() {
  const left = await unsent.read();
  if (left) [known, sent, steps] = [left.known, left.sent, [...left.steps, ...steps]];
  else if (opening.linked) steps.unshift({ type: "replace", state: opening.linked });
  // The picture that the restored request knew of was lost in the reload.
  if (sent) sent.has_picture = false;
  isSending = false;
  refresh();
}

function add(step) {
  const last = steps.at(-1);
  const isContinued = last?.type === step.type && last.control === step.control && ["change", "rewrite", "message"].includes(step.type);
  if (isContinued) steps[steps.length - 1] = step.type === "rewrite" ? { ...step, before: last.before } : step;
  else steps.push(step);
}

function schedule(pause) {
  isDue = true;
  if (halt === "rejected") halt = "";
  keepUnsent();
  clearTimeout(timer);
  timer = setTimeout(() => ((timer = null), send()), pause);
}

const keepUnsent = () => unsent.write(hasUnstoredEdits() ? { known, sent, steps } : null);
const wake = (isStored) => waiters.splice(0).forEach((resolve) => resolve(isStored));
const inputsKey = ({ snapshot, scenario, seed }) => `${snapshot} ${scenario} ${seed}`;

function nextRequest() {
  const { snapshot, scenario, seed } = byId("run-inputs").elements;
  const inputs = { snapshot: snapshot.value || null, scenario: scenario.value || null, seed: (seed.validity.valid && seed.valueAsNumber) || 0 };
  const has_picture = Boolean(picture.url) && picture.inputs === inputsKey(inputs);
  const body = { page: opening.page, known, steps, typing: typed?.control ?? "", overwrite, has_picture, ...inputs };
  [steps, isDue, overwrite] = [[], false, false];
  return body;
}

async function send() {
  if (isSending) return;
  isSending = true;
  while (!halt && (sent || (isDue && !timer))) {
    sent ??= nextRequest();
    keepUnsent();
    const { answer, status } = await deliver(sent);
    await released();
    const body = sent;
    sent = null;
    if (answer && !answer.other_tab) accept(answer, body);
    else await putBack(body, answer, status);
  }
  isSending = false;
}

// Without a response the server may or may not have acted, so the same request is sent again. It takes effect only once.
async function deliver(body) {
  for (;;) {
    try {
      const response = await post(byId("tuning").dataset.move, body);
      if (response.ok) return { answer: await response.json() };
      if (response.status <= 500 && response.status !== 429) return { status: response.status };
    } catch (error) {
      if (error instanceof SignedOutError) {
        showSendError(SIGNED_OUT);
        await whenSignedIn();
        continue;
      }
    }
    showSendError(UNREACHABLE);
    await sleep(RETRY_MS);
  }
}

export function post(url, body) {
  // The server refuses half of a surrogate pair, which a paste can leave.
  const text = JSON.stringify(body, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  return request(url, { method: "POST", headers: { "Content-Type": "application/json" }, body: text });
}

function accept(answer, body) {
  known = answer.state;
  if (answer.picture) picture = { url: answer.picture, inputs: inputsKey(body) };
  if (answer.error || answer.no_picture) picture.url = "";
  keepUnsent();
  showSendError("");
  emit("answer", { ...answer, steps: body.steps });
  if (!isIdle()) return;
  emit("settled", { ...answer, picture: picture.url });
  wake(true);
}

async function putBack(body, answer, status) {
  const later = steps;
  [steps, isDue] = [[...body.steps], true];
  later.forEach(add);
  if (answer) {
    halt = "other tab";
    showSendError("");
    emit("otherTab", answer.other_tab);
    return wake(false);
  }
  showSendError(REJECTIONS[status] ?? UNREACHABLE);
  if (status in REJECTIONS) halt = "rejected";
  else await sleep(RETRY_MS);
}

function showSendError(text) {
  hasSendError = Boolean(text);
  emit("sendError", text);
  if (hasSendError) wake(false);
}
