// Lays an Ace editor over each `textarea.code`. The text area stays the form's field: it holds the value, fires `input`
// and `change`, and is what the browser validates. Ace is fetched only once a page has such a text area.

const MOST_ROWS = 36;
const ACE = new URL("../django_ace/ace/", import.meta.url);
// Tab moves on to the next field, and the browser keeps its own shortcuts. Ctrl+] and Ctrl+[ indent.
const UNBOUND = ["indent", "outdent", "gotoline", "showSettingsMenu", "openCommandPalette", "transposeletters"];
// As `InputError` prints a place: "file: line 3, column 7: cause", where the file may be missing.
const CITATION = /^(?:(.*?): )??line (\d+)\b/;

const editors = new WeakMap(); // text area -> promise of its editor
const marks = new WeakMap(); // editor -> the row that is marked
let loading;
let isFollowing = false; // an editor is taking over its text area's value, so the change is not the user's

const element = (tag, properties) => Object.assign(document.createElement(tag), properties);

/** Replaces the text without an `input` event. The cursor stays with the text around it. */
export function setText(textarea, text) {
  if (textarea.value !== text.replace(/\r\n?/g, "\n")) textarea.value = text;
  editors.get(textarea)?.then((editor) => follow(editor, textarea));
}

/** Marks a line, counted from 1, until the text changes. Without a line, it clears the mark. */
export async function markLine(textarea, line) {
  const editor = await editorOf(textarea);
  unmark(editor);
  if (!line) return;
  const { session } = editor;
  // An error at the end of the text may cite the line after the last.
  const row = Math.min(line, session.getLength()) - 1;
  session.addGutterDecoration(row, "editor-cited");
  marks.set(editor, { row, id: session.addMarker(new ace.Range(row, 0, row, Infinity), "editor-cited", "fullLine") });
}

/** Marks a line, puts the cursor on it, and scrolls to it. */
export async function showLine(textarea, line) {
  await markLine(textarea, line);
  const editor = await editorOf(textarea);
  const { row } = marks.get(editor);
  textarea.closest("details")?.setAttribute("open", "");
  editor.resize(true);
  editor.gotoLine(row + 1, Math.max(editor.session.getLine(row).search(/\S/), 0), false);
  editor.renderer.updateFull(true);
  editor.focus();
  editor.container.querySelector(".ace_cursor").scrollIntoView({ block: "center" });
}

/** Whether the user is in this text area's editor. */
export const hasFocus = (textarea) => textarea.matches(":focus, :has(+ .editor:focus-within)");

function load() {
  const added = (node) => new Promise((onload, onerror) => document.head.append(Object.assign(node, { onload, onerror })));
  return (loading ??= Promise.all([
    added(element("script", { src: new URL("ace.js", ACE) })),
    added(element("link", { rel: "stylesheet", href: new URL("editor.css", import.meta.url) })),
  ]).then(() => ace.config.set("basePath", ACE.href)));
}

function editorOf(textarea) {
  if (!editors.has(textarea)) editors.set(textarea, load().then(() => create(textarea)));
  return editors.get(textarea);
}

function create(textarea) {
  const host = element("div", { className: "editor" });
  textarea.after(host);
  const editor = ace.edit(host, {
    value: textarea.value,
    theme: { cssClass: "editor-colours", cssText: "" },
    useWorker: false,
    newLineMode: "unix",
    tabSize: 2,
    wrap: true,
    behavioursEnabled: false,
    showPrintMargin: false,
    showFoldWidgets: false,
    highlightActiveLine: false,
    highlightGutterLine: false,
  });
  editor.renderer.setScrollMargin(6, 6);
  for (const name of UNBOUND) editor.commands.removeCommand(name);
  editor.renderer.content.ariaHidden = "true";
  editor.textInput.getElement().dataset.noDraft = "";
  editor.on("changeSelection", () => nameInput(editor, textarea));

  const hadFocus = document.activeElement === textarea;
  Object.assign(textarea, { tabIndex: -1, ariaHidden: "true" });
  copyAttributes(editor, textarea);
  new MutationObserver(() => copyAttributes(editor, textarea)).observe(textarea, { attributes: true });
  connect(editor, textarea);
  chooseMode(editor);
  if (hadFocus) takeFocus(editor, textarea);
  return editor;
}

function copyAttributes(editor, textarea) {
  const { rows, placeholder, readOnly, disabled, required, ariaInvalid } = textarea;
  editor.setOptions({ minLines: rows, maxLines: Math.max(rows, MOST_ROWS), placeholder, readOnly: readOnly || disabled });
  const input = editor.textInput.getElement();
  nameInput(editor, textarea);
  Object.assign(input, { ariaRequired: String(required), ariaInvalid, disabled });
  input.setAttribute("aria-describedby", textarea.getAttribute("aria-describedby") ?? "");
}

// Ace names its input after the cursor's row alone. The name goes in the title, so that the label still has one field.
function nameInput(editor, textarea) {
  const label = textarea.ariaLabel ?? textarea.labels[0]?.textContent.trim() ?? "Text";
  const title = `${label}, line ${editor.getCursorPosition().row + 1}`;
  Object.assign(editor.textInput.getElement(), { ariaLabel: null, title });
}

function connect(editor, textarea) {
  const fire = (type) => textarea.dispatchEvent(new Event(type, { bubbles: true }));
  let isChanged = false;
  // One keystroke may be a removal and an insertion, which are reported as one `input` event.
  const report = () => {
    if (textarea.value === editor.getValue()) return;
    textarea.value = editor.getValue();
    isChanged = true;
    fire("input");
  };
  editor.on("change", () => {
    unmark(editor);
    // Ace cannot change its mode while it is reporting a change.
    queueMicrotask(() => chooseMode(editor));
    if (!isFollowing) queueMicrotask(report);
  });
  editor.on("blur", () => {
    if (isChanged) fire("change");
    isChanged = false;
  });
  // Ace's own inputs are no fields of the form.
  for (const type of ["input", "change"]) editor.container.addEventListener(type, (event) => event.stopPropagation());

  textarea.addEventListener("input", () => follow(editor, textarea));
  textarea.form?.addEventListener("reset", () => setTimeout(() => follow(editor, textarea)));
  // A click on the label lands on the text area. So does the focus when it is required and empty, and must stay there
  // until a key is pressed, or the browser would take back its message.
  for (const type of ["click", "keyup"]) textarea.addEventListener(type, () => takeFocus(editor, textarea));
}

function takeFocus(editor, textarea) {
  editor.selection.moveToPosition(editor.session.doc.indexToPosition(textarea.selectionEnd));
  editor.focus();
}

// Only the stretch that differs is replaced, which keeps the cursor, the scroll position and the undo history.
function follow(editor, textarea) {
  const [shown, wanted] = [editor.getValue(), textarea.value];
  if (shown === wanted) return;
  const shorter = Math.min(shown.length, wanted.length);
  let [start, tail] = [0, 0];
  while (start < shorter && shown[start] === wanted[start]) start++;
  while (tail < shorter - start && shown.at(-1 - tail) === wanted.at(-1 - tail)) tail++;
  const [from, to] = [start, shown.length - tail].map((index) => editor.session.doc.indexToPosition(index));
  isFollowing = true;
  editor.session.replace(ace.Range.fromPoints(from, to), wanted.slice(start, wanted.length - tail));
  isFollowing = false;
}

function chooseMode({ session }) {
  const start = session.getLines(0, 20).join("").trimStart();
  const mode = `ace/mode/${/^[{[]/.test(start) ? "json" : start.startsWith("-----BEGIN") ? "text" : "yaml"}`;
  if (session.getOption("mode") !== mode) session.setMode(mode);
}

function unmark(editor) {
  if (!marks.has(editor)) return;
  const { row, id } = marks.get(editor);
  editor.session.removeGutterDecoration(row, "editor-cited");
  editor.session.removeMarker(id);
  marks.delete(editor);
}

// An error that names a file may be about an upload. `data-file` is the name that errors give to the text area's text.
function isAbout(textarea, file) {
  if (!textarea.value) return false;
  return !file || file === textarea.dataset.file || !textarea.form.querySelector("[type=file]");
}

function leadToCitedLine(textarea) {
  const { form } = textarea;
  const isOnlyEditor = form?.querySelectorAll("textarea.code").length === 1;
  const errors = [document.getElementById(`${textarea.id}_error`), ...(isOnlyEditor ? form.querySelectorAll(".alert-danger") : [])];
  for (const error of errors.filter(Boolean)) {
    const [, file, line] = error.textContent.trim().match(CITATION) ?? [];
    if (!line || !isAbout(textarea, file)) continue;
    const button = element("button", { type: "button", className: "btn btn-sm btn-plain", textContent: `Go to line ${line}` });
    button.addEventListener("click", () => showLine(textarea, Number(line)));
    error.append(" ", button);
    return markLine(textarea, Number(line));
  }
}

function addEditors() {
  for (const textarea of document.querySelectorAll("textarea.code")) {
    if (editors.has(textarea)) continue;
    editorOf(textarea);
    leadToCitedLine(textarea);
  }
}

new MutationObserver(addEditors).observe(document.body, { childList: true, subtree: true });
addEditors();
