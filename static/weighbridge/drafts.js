// Keeps what is typed in a POST form until it is saved or thrown away. `data-no-draft` exempts a field or a form.
// A draft holds the fields that the user changed, and the hidden ones, which say what version the typing began from.
// A page holds a lock on the draft that it shows, so another tab begins one of its own.
import { notice } from "./notices.js";
import * as storage from "./storage.js";

const LOCK_TRIES = 10;
const LOCK_PAUSE_MS = 100;
const SENT = `${document.body.dataset.user}:sent`;
const NOT_KEPT = "[data-no-draft], [data-no-draft] *, [type=password], [type=file], [name=csrfmiddlewaretoken], [name=next]";

const drafts = new Map(); // by the form's address

const keptFields = (form) => [...form.elements].filter((field) => field.name && field.matches("input, textarea, select") && !field.matches(NOT_KEPT));
const isHidden = (field) => field.type === "hidden";
const isTicked = (field) => field.type === "checkbox" || field.type === "radio";

function addressOf(form) {
  const url = new URL(form.getAttribute("action") ?? "", location);
  url.searchParams.delete("next");
  url.searchParams.sort();
  return form.dataset.draft ?? url.pathname + url.search;
}

function valuesOf(fields) {
  const values = {};
  for (const field of fields) {
    const own = field.options ? [...field.selectedOptions].map((option) => option.value) : isTicked(field) && !field.checked ? [] : [field.value];
    (values[field.name] ??= []).push(...own);
  }
  return values;
}

/** The values as the server sent them, whatever has been typed or the browser has filled in since. */
function defaultsOf(form) {
  const copy = document.createElement("form");
  copy.append(...keptFields(form).map((field) => field.cloneNode(true)));
  copy.reset();
  return valuesOf(copy.elements);
}

function fill(form, values) {
  for (const [name, wanted] of Object.entries(values)) {
    const fields = keptFields(form).filter((field) => field.name === name);
    if (fields.length && fields.every(isHidden)) {
      const model = fields[0];
      model.before(...wanted.map((value) => Object.assign(model.cloneNode(), { value })));
      for (const field of fields) field.remove();
      continue;
    }
    for (const [index, field] of fields.entries()) {
      if (isTicked(field)) field.checked = wanted.includes(field.value);
      else if (field.options) for (const option of field.options) option.selected = wanted.includes(option.value);
      else field.value = wanted[index] ?? "";
      field.dispatchEvent(new Event("input", { bubbles: true }));
      const folded = field.closest("details");
      if (folded) folded.open = true;
    }
  }
}

/** Resolves to a function that lets the lock go, or to null if another page holds it. */
async function lock(name, tries = 1) {
  // Without locks the storage is the tab's own.
  if (!isSecureContext) return () => {};
  const unlock = await new Promise((resolve) => {
    navigator.locks.request(name, { ifAvailable: true }, (held) => (held ? new Promise(resolve) : resolve(null)));
  });
  if (unlock || tries === 1) return unlock;
  await new Promise((resolve) => setTimeout(resolve, LOCK_PAUSE_MS));
  return lock(name, tries - 1);
}

class Draft {
  name = null;
  unlock = null;
  unsaved = []; // fields that came back from a refusal, so that their defaults are typed text too
  isQuiet = false;

  constructor(address) {
    this.prefix = `draft ${address} `;
    this.pointer = `${document.body.dataset.user}:last ${address}`;
  }

  /** `isAnswer` is for a form that the server has sent back. That is newer than the draft, and replaces it. */
  async attach(form, isAnswer) {
    this.form = form;
    this.defaults = defaultsOf(form);
    const stored = this.name ? await storage.read(this.name) : await this.find(isAnswer);
    if (!stored) return;
    if (isAnswer || "answer" in document.body.dataset) this.unsaved = Object.keys(stored.typed);
    if (isAnswer || Object.entries(stored.typed).every(([name, values]) => this.isDefault(name, values))) return this.save();
    this.show({ ...stored.hidden, ...stored.typed });
    const when = new Date(stored.at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
    notice(form, "restored", `What you typed here on ${when} was not saved, and has been restored.`, { Discard: () => this.discard() });
  }

  /** This tab's own draft, or else the newest that no page shows. */
  async find(onlyOwn) {
    const own = sessionStorage.getItem(this.pointer);
    const found = await Promise.all(storage.names(this.prefix).map(async (name) => ({ name, stored: await storage.read(name) })));
    const usable = found.filter(({ name, stored }) => stored && (name === own || !onlyOwn));
    usable.sort((a, b) => (b.name === own) - (a.name === own) || b.stored.at - a.stored.at);
    for (const { name, stored } of usable) {
      // On a reload, the page before may not have let go yet.
      const unlock = await lock(name, name === own ? LOCK_TRIES : 1);
      if (!unlock) continue;
      // The user has begun to type meanwhile, and the older draft stays for the next visit.
      if (this.name) return unlock();
      Object.assign(this, { name, unlock });
      sessionStorage.setItem(this.pointer, name);
      return stored;
    }
  }

  isDefault(name, values) {
    return JSON.stringify(values) === JSON.stringify(this.defaults[name]);
  }

  show(values) {
    this.isQuiet = true;
    fill(this.form, values);
    this.isQuiet = false;
  }

  async save() {
    if (this.isQuiet) return;
    const fields = keptFields(this.form);
    const visible = Object.entries(valuesOf(fields.filter((field) => !isHidden(field))));
    const typed = visible.filter(([name, values]) => this.unsaved.includes(name) || !this.isDefault(name, values));
    if (!typed.length) return this.forget();
    if (!this.name) {
      this.name = this.prefix + crypto.getRandomValues(new Uint32Array(2)).join("-");
      const locked = lock(this.name);
      this.unlock = async () => (await locked)?.();
    }
    try {
      sessionStorage.setItem(this.pointer, this.name);
      await storage.write(this.name, { at: Date.now(), typed: Object.fromEntries(typed), hidden: valuesOf(fields.filter(isHidden)) });
      notice(this.form, "unkept");
    } catch {
      notice(this.form, "unkept", "This browser has no room to keep this text. Save it before you leave the page.");
    }
  }

  discard() {
    this.show(this.defaults);
    this.forget();
  }

  forget() {
    if (this.name) storage.remove(this.name);
    sessionStorage.removeItem(this.pointer);
    this.unsaved = [];
    this.letGo();
    notice(this.form, "restored");
  }

  letGo() {
    this.unlock?.();
    this.name = this.unlock = null;
  }
}

const draftOf = (form) => [...drafts.values()].find((draft) => draft.form === form);

function attachAll(answered) {
  for (const form of document.querySelectorAll("form[method=post]")) {
    if (draftOf(form) || keptFields(form).every(isHidden)) continue;
    // Forms that share an address are told apart by their fields.
    const address = `${addressOf(form)} ${keptFields(form).find((field) => !isHidden(field)).name}`;
    if (!drafts.has(address)) drafts.set(address, new Draft(address));
    const draft = drafts.get(address);
    draft.attach(form, answered(draft));
  }
}

/** For a form that has been saved. */
export const forget = (form) => draftOf(form)?.forget();

/** For a form that the next page will show again, as the server sent it back. */
export const expectAnswer = (form) => sessionStorage.setItem(SENT, draftOf(form)?.prefix ?? "");

if (document.body.dataset.user) {
  const sent = sessionStorage.getItem(SENT);
  sessionStorage.removeItem(SENT);
  attachAll((draft) => draft.prefix === sent && "answer" in document.body.dataset);
  document.addEventListener("htmx:afterSettle", ({ detail }) => attachAll(() => detail.requestConfig?.verb === "post"));
  for (const name of ["input", "change"]) document.addEventListener(name, ({ target }) => draftOf(target.form)?.save());
  document.addEventListener("click", ({ target }) => {
    if (target.matches("form a") && target.textContent.trim() === "Cancel") draftOf(target.closest("form"))?.discard();
  });
}
