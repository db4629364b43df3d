// What this browser keeps for the signed-in user. A pasted config can hold credentials, so each value is encrypted
// under a key that only that user's pages carry, and signing out removes them all.
// Plain HTTP to another host has no WebCrypto. There the values are kept as they are, and end with the tab.

const NONCE_BYTES = 12;

const { user, storageKey } = document.body.dataset;
const PREFIX = `${user}:`;
const area = isSecureContext ? localStorage : sessionStorage;

const fromBase64 = (text) => Uint8Array.from(atob(text), (character) => character.charCodeAt(0));
const toBase64 = (bytes) => btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join(""));
const key = isSecureContext && storageKey && crypto.subtle.importKey("raw", fromBase64(storageKey), "AES-GCM", false, ["encrypt", "decrypt"]);

const latest = new Map(); // by name, the write that may still land
let isCleared = false;

export const names = (prefix) =>
  Object.keys(area)
    .filter((name) => name.startsWith(PREFIX + prefix))
    .map((name) => name.slice(PREFIX.length));

/** It rejects if the browser has no room. */
export async function write(name, value) {
  const turn = Symbol();
  latest.set(name, turn);
  const text = JSON.stringify(value);
  const stored = key ? await encrypt(text) : text;
  if (latest.get(name) === turn && !isCleared) area.setItem(PREFIX + name, stored);
}

/** Null if there is none, or if the server's secret key has changed since. */
export async function read(name) {
  const stored = area.getItem(PREFIX + name);
  return JSON.parse(stored && key ? await decrypt(stored).catch(() => null) : stored);
}

export function remove(name) {
  latest.delete(name);
  area.removeItem(PREFIX + name);
}

export function clear() {
  isCleared = true;
  for (const storage of [localStorage, sessionStorage]) {
    for (const name of Object.keys(storage)) if (name.includes(user)) storage.removeItem(name);
  }
}

async function encrypt(text) {
  const iv = crypto.getRandomValues(new Uint8Array(NONCE_BYTES));
  const sealed = await crypto.subtle.encrypt({ name: "AES-GCM", iv }, await key, new TextEncoder().encode(text));
  return `${toBase64(iv)}.${toBase64(new Uint8Array(sealed))}`;
}

async function decrypt(stored) {
  const [iv, sealed] = stored.split(".").map(fromBase64);
  return new TextDecoder().decode(await crypto.subtle.decrypt({ name: "AES-GCM", iv }, await key, sealed));
}
