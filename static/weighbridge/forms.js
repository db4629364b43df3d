// Sends every POST form in the background, so that whatever goes wrong, the page stays as it is, chosen files and all.
// console/repeats/middleware.py is the server's side. A form marked `data-native` is left to the browser.
import * as drafts from "./drafts.js";
import { notice } from "./notices.js";
import { csrfToken, ensureSignedIn, isSignedOut, request, sessionHeaders, SignedOutError, whenSignedIn } from "./session.js";
import * as storage from "./storage.js";

const POLL_RETRY_MS = 3000;
const NO_ANSWER = "The server did not answer.";

const isBusy = (form) => form.ariaBusy === "true";

function showBusy(form, button) {
  form.ariaBusy = "true";
  (button ?? form.querySelector("button:not([type=button])"))?.classList.add("is-sending");
  notice(form, "failed");
}

function showIdle(form) {
  form.ariaBusy = null;
  for (const button of form.elements) button.classList.remove("is-sending");
}

function showFailure(form, cause) {
  showIdle(form);
  const hasFields = form.querySelector("textarea, select, input:not([type=hidden])");
  notice(form, "failed", `${cause} ${hasFields ? "What you entered is still here, and you can send it again." : "You can try again."}`);
}

/** The message of an error page, or the API's `detail`. */
function causeOf(status, type, text) {
  if (type?.includes("json")) return JSON.parse(text).detail;
  const page = new DOMParser().parseFromString(text, "text/html");
  const [heading, words] = [".standalone h1", "[data-detail], .standalone .panel p"].map((selector) => page.querySelector(selector)?.textContent.trim());
  return heading ? `${heading}. ${words ?? ""}` : `The server answered with error ${status}.`;
}

const causeOfError = (error) => (error instanceof SignedOutError ? "You are signed out, so this was not sent." : NO_ANSWER);

async function send(form, submitter) {
  const action = submitter?.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
  const body = new FormData(form, submitter);
  body.set("request_id", body.get("csrfmiddlewaretoken"));
  let response, text;
  try {
    response = await request(action, { method: "POST", body, headers: { "Weighbridge-Background": "true" } });
    text = await response.text();
  } catch (error) {
    return showFailure(form, causeOfError(error));
  }
  if (!response.ok) return showFailure(form, causeOf(response.status, response.headers.get("Content-Type"), text));
  if (response.headers.has("Weighbridge-Saved")) drafts.forget(form);
  if (response.headers.has("Location")) return visit(new URL(response.headers.get("Location"), response.url));
  drafts.expectAnswer(form);
  showAnswer(action, body);
}

function visit(url) {
  const isThisPage = url.pathname + url.search === location.pathname + location.search;
  location.assign(url);
  // A change of the fragment alone loads nothing.
  if (isThisPage && url.hash) location.reload();
}

/** Shows a POST's response as a page: the browser submits the form again, and the server returns its stored response. */
function showAnswer(action, body) {
  const repeat = Object.assign(document.createElement("form"), { method: "post", enctype: "multipart/form-data", hidden: true });
  if (action) repeat.action = action;
  repeat.addEventListener("formdata", ({ formData }) => body.forEach((value, name) => formData.append(name, value)));
  document.body.append(repeat);
  repeat.submit();
}

// On the window, so that a page's own listeners come first and can take a form over.
addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  if (event.defaultPrevented || form.getAttribute("method") !== "post") return;
  if (isBusy(form)) return event.preventDefault();
  if (!form.target) showBusy(form, submitter);
  if (document.body.dataset.user && !form.matches("[data-native]")) {
    event.preventDefault();
    send(form, submitter);
    return;
  }
  if (csrfToken()) form.elements.csrfmiddlewaretoken.value = csrfToken();
  if (form.matches("[data-sign-out]")) storage.clear();
});

// The browser may bring a page back as it was left.
addEventListener("pageshow", () => document.querySelectorAll("form[aria-busy]").forEach(showIdle));

// htmx, which sends the upload and polls for progress

const resend = new WeakMap();

document.addEventListener("htmx:confirm", async (event) => {
  const { elt: element, verb, issueRequest } = event.detail;
  resend.set(element, () => element.isConnected && issueRequest(true));
  if (verb === "get") {
    if (isSignedOut()) {
      event.preventDefault();
      resumeWhenSignedIn(element);
    }
    return;
  }
  event.preventDefault();
  if (isBusy(element)) return;
  showBusy(element);
  // Asked first, so that a large file is not sent twice.
  sendWhenSignedIn(element);
});

async function sendWhenSignedIn(form) {
  try {
    await ensureSignedIn();
  } catch (error) {
    return showFailure(form, causeOfError(error));
  }
  resend.get(form)();
}

const paused = new WeakSet();

async function resumeWhenSignedIn(element) {
  if (paused.has(element)) return;
  paused.add(element);
  await whenSignedIn();
  paused.delete(element);
  resend.get(element)();
}

document.addEventListener("htmx:configRequest", ({ detail: { headers, formData, verb } }) => {
  Object.assign(headers, sessionHeaders());
  if (verb === "get") return;
  formData.set("request_id", formData.get("csrfmiddlewaretoken"));
  formData.set("csrfmiddlewaretoken", csrfToken());
});

document.addEventListener("htmx:beforeOnLoad", ({ detail: { elt: element, xhr } }) => {
  if (xhr.getResponseHeader("Weighbridge-Saved")) drafts.forget(element);
});

for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, ({ detail: { elt: element, xhr, requestConfig } }) => {
    const { status } = xhr;
    if (requestConfig.verb !== "get") {
      if (status === 401) sendWhenSignedIn(element);
      else showFailure(element, status ? causeOf(status, xhr.getResponseHeader("Content-Type"), xhr.responseText) : NO_ANSWER);
    } else if (status === 401) {
      resumeWhenSignedIn(element);
    } else if (status === 403 || status === 404) {
      document.getElementById("gone").hidden = false;
    } else {
      document.getElementById("offline").hidden = false;
      // A poll that is set off by its own arrival would end here.
      if (!element.matches("[hx-trigger^=every]")) setTimeout(resend.get(element), POLL_RETRY_MS);
    }
  });
}

document.addEventListener("htmx:afterSwap", () => (document.getElementById("offline").hidden = true));
