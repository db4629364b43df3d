// On a phone, a table that is wider than its panel becomes a list: one block a row, each value after its column's name.

const phone = matchMedia("(max-width: 575px)");

function labelCells(table) {
  // A cell's index does not give its column, since cells span rows and columns. Its position does.
  const headings = new Map([...(table.tHead?.rows[0].cells ?? [])].map((cell) => [cell.offsetLeft, cell]));
  const labels = [...table.querySelectorAll("tbody td")].map((cell) => {
    const heading = cell.colSpan === 1 && cell.textContent.trim() && headings.get(cell.offsetLeft);
    return [cell, heading && !heading.querySelector(".legend") ? heading.innerText.trim().replace(/\s+/g, " ") : ""];
  });
  for (const [cell, label] of labels) cell.dataset.label = label;
}

function fitTables() {
  for (const table of document.querySelectorAll(".table-responsive table")) {
    table.removeAttribute("data-stacked");
    if (!phone.matches || table.offsetWidth <= table.closest(".table-responsive").offsetWidth) continue;
    labelCells(table);
    table.setAttribute("data-stacked", "");
  }
  changes.takeRecords();
}

const changes = new MutationObserver(() => phone.matches && fitTables());
changes.observe(document.body, { subtree: true, childList: true, attributeFilter: ["data-stacked", "open"] });
phone.addEventListener("change", fitTables);
fitTables();
