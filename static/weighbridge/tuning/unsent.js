// Edits that the server has not stored yet outlast a reload of their tab. They are then sent as if nothing had happened.
import * as store from "../storage.js";
import { opening } from "./page.js";

const tab = (sessionStorage.tuningTab ??= opening.page);
const name = `tuning ${location.pathname} ${tab}`;
const left = store.read(name);

export const read = () => left;

/** Null removes them. If the browser has no room, the question before leaving the page is what guards them. */
export function write(edits) {
  if (edits) store.write(name, edits).catch(() => store.remove(name));
  else store.remove(name);
}
