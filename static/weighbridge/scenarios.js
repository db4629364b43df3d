// The forms of a scenario and its steps.
import { showLine } from "./editor.js";

const form = document.getElementById("step");
const narrow = form?.elements.narrow;

if (narrow) {
  form.elements.snapshot.addEventListener("change", () => form.requestSubmit(narrow));
  // Enter would press the form's first button, which is Narrow.
  form.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || !event.target.matches("input:not([name=q])")) return;
    event.preventDefault();
    form.requestSubmit(document.getElementById("save"));
  });
}

const line = Number(new URLSearchParams(location.search).get("line"));
const text = document.querySelector("textarea[name=text]");
if (line && text) showLine(text, line);
