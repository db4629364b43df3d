// Keeps edits that the server has not stored yet in the browser, so that they are sent after a reload of the tab.
import * as store from "../storage.js";
import { opening } from "./page.js";

const tab = (sessionStorage.tuningTab ??= opening.page);
const name = `tuning ${location.pathname} ${tab}`;
const left = store.read(name);

export const read = () => left;

/** Null removes the stored edits. If storage is full, only the confirmation on leaving the page protects them. */
export function write(edits) {
  if (edits) store.write(name, edits).catch(() => store.remove(name));
  else store.remove(name);
}
