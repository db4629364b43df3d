// Shows an upload's progress, and refuses one past the server's limit before any of it is sent.

document.addEventListener("change", ({ target }) => {
  if (target.type !== "file") return;
  const size = [...target.files].reduce((sum, file) => sum + file.size, 0);
  target.setCustomValidity(size > target.form.dataset.limit ? "That is larger than the limit. Gzip it first." : "");
  target.reportValidity();
});

document.addEventListener("htmx:xhr:progress", ({ target, detail: { loaded, total } }) => {
  const sending = target.querySelector("[data-sending]");
  if (!sending || !total) return;
  sending.hidden = false;
  Object.assign(sending.querySelector("progress"), { max: total, value: loaded });
  sending.querySelector("span").textContent = loaded < total ? `Uploading: ${Math.floor((100 * loaded) / total)}%` : "Encrypting and storing";
});

for (const name of ["htmx:sendError", "htmx:responseError"]) {
  document.addEventListener(name, ({ target }) => (target.querySelector("[data-sending]").hidden = true));
}
