// Behaviour that any page can ask for with a data attribute.

document.addEventListener("click", async ({ target }) => {
  if (target.closest("[data-theme-switch]")) {
    const root = document.documentElement;
    root.dataset.bsTheme = root.dataset.bsTheme === "dark" ? "light" : "dark";
    localStorage.setItem("theme", root.dataset.bsTheme);
    document.dispatchEvent(new Event("themechange"));
  }
  const copy = target.closest("[data-copy]");
  if (copy) {
    getSelection().selectAllChildren(copy.previousElementSibling);
    // Without HTTPS there is no clipboard, and the text stays selected for the user to copy.
    const copied = await navigator.clipboard?.writeText(copy.previousElementSibling.textContent).then(() => true, () => false);
    copy.textContent = copied ? "Copied" : "Selected";
    setTimeout(() => (copy.textContent = "Copy"), 1500);
  }
});

document.addEventListener("change", ({ target }) => {
  if (target.matches("[data-submit-on-change] select")) target.form.requestSubmit();
});

document.addEventListener("submit", (event) => {
  const { target: form, submitter } = event;
  const question = submitter?.dataset.confirm ?? form.dataset.confirm;
  if (!question || form.ariaBusy) return;
  if (!confirm(question)) return event.preventDefault();
  for (const field of form.querySelectorAll("[data-if-confirmed]")) field.disabled = false;
});
