// Requests that survive an expired session: they wait while the user signs in again, here or in another tab.
// Each names the user whom the page was made for, and the server answers 401 if that is not who is signed in.

const CHECK_EVERY_MS = 2000;

const { user, sessionUrl } = document.body.dataset;
const banner = document.getElementById("signed-out");
const dialog = document.getElementById("sign-in");

let waiting = null; // while signed out: {promise, resolve, timer}
let shown = null; // what the dialog holds; it is in the document only while open

/** The user closed the dialog without signing in. */
export class SignedOutError extends Error {}

/** Every sign-in changes the token, so the one in the page may be out of date. */
export const csrfToken = () => document.cookie.match(/(?:^|; )csrftoken=([^;]+)/)?.[1] ?? "";

export const sessionHeaders = () => ({ "Weighbridge-User": user, "X-CSRFToken": csrfToken() });

export const isSignedOut = () => waiting !== null;

/** As `fetch`. It throws SignedOutError if the user declines to sign in. */
export async function request(url, options = {}) {
  if (!csrfToken()) await ensureSignedIn();
  for (;;) {
    if (options.body instanceof FormData) options.body.set("csrfmiddlewaretoken", csrfToken());
    const response = await fetch(url, { ...options, headers: { ...options.headers, ...sessionHeaders() } });
    if (response.status !== 401) return response;
    await ensureSignedIn();
  }
}

/** Resolves once the page's user is signed in, and asks them to if they are not. */
export async function ensureSignedIn() {
  if (await check()) return;
  const signedIn = whenSignedIn();
  open();
  const declined = new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
  await Promise.race([signedIn, declined]);
  if (waiting) throw new SignedOutError("You are signed out.");
}

/** For work in the background, which shows a banner and opens no dialog. */
export function whenSignedIn() {
  if (!waiting) {
    waiting = { timer: setInterval(checkQuietly, CHECK_EVERY_MS) };
    waiting.promise = new Promise((resolve) => (waiting.resolve = resolve));
    banner.hidden = false;
  }
  return waiting.promise;
}

/** Whether the page's user is signed in. With a filled form as `body`, it first tries to sign in. */
async function check(body) {
  const response = await fetch(sessionUrl, { method: body ? "POST" : "GET", body });
  if (response.status === 204) {
    if (waiting) resume();
    return true;
  }
  if (response.status !== 401) throw new Error(response.status === 429 ? "Too many tries. Try again later." : "The server did not answer.");
  const content = new DOMParser().parseFromString(await response.text(), "text/html").body.firstElementChild;
  // A check in the background must not wipe a half-typed password.
  if (body || content.dataset.signedIn !== shown?.dataset.signedIn) {
    shown = content;
    if (dialog.open) open();
  }
  return false;
}

function checkQuietly() {
  // If the server is down, the next check tries again.
  if (waiting && !document.hidden) check().catch(() => {});
}

function open() {
  dialog.replaceChildren(shown);
  if (!dialog.open) dialog.showModal();
  shown.querySelector("[type=password]").focus();
}

function resume() {
  clearInterval(waiting.timer);
  waiting.resolve();
  waiting = shown = null;
  banner.hidden = true;
  dialog.close();
}

async function signIn(form) {
  const body = new FormData(form);
  try {
    if (!csrfToken()) await check();
    body.set("csrfmiddlewaretoken", csrfToken());
    await check(body);
  } catch (error) {
    form.querySelector(".alert")?.remove();
    const textContent = error instanceof TypeError ? "The server did not answer." : error.message;
    form.prepend(Object.assign(document.createElement("div"), { className: "alert alert-danger", role: "alert", textContent }));
  }
}

dialog?.addEventListener("submit", (event) => {
  if (!event.target.matches("[data-password]")) return;
  event.preventDefault();
  signIn(event.target);
});
dialog?.addEventListener("click", (event) => {
  if (!event.target.matches("[data-reload]")) return;
  event.preventDefault();
  location.reload();
});
dialog?.addEventListener("close", () => dialog.open || dialog.replaceChildren());
// Bootstrap's own modals pull the focus back into themselves, and close on Escape.
for (const name of ["focusin", "keydown"]) dialog?.addEventListener(name, (event) => event.stopPropagation());
// The banner stays if this fails.
banner?.querySelector("button").addEventListener("click", () => ensureSignedIn().catch(() => {}));
document.addEventListener("visibilitychange", checkQuietly);
