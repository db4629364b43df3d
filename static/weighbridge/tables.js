// On a phone, a table that is wider than its panel shows each row as a block, with each value after its column's name.

const phone = matchMedia("(max-width: 575px)");

function labelCells(table) {
  // A cell's index does not give its column, since cells span rows and columns. Its position does.
  const headings = new Map([...(table.tHead?.rows[0].cells ?? [])].map((cell) => [cell.offsetLeft, cell]));
  const labels = [...table.querySelectorAll("tbody td")].map((cell) => {
    const heading = cell.colSpan === 1 && cell.textContent.trim() && headings.get(cell.offsetLeft);
    return [cell, heading && !heading.querySelector(".legend") ? heading.innerText.trim().replace(/\s+/g, " ") : ""];
  });
  for (const [cell, label] of labels) {
    cell.dataset.label = label;
    cell.toggleAttribute("data-blank", !cell.childElementCount && !cell.textContent.trim());
  }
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

// Searching, sorting and paging load a new page. If the list starts below the fold, bring it back into view.
const query = new URLSearchParams(location.search);
const list = document.querySelector("[data-table]")?.closest(".panel");
const isNewView = performance.getEntriesByType("navigation")[0]?.type === "navigate" && ["q", "show", "sort", "page"].some((name) => query.get(name));
if (isNewView && !location.hash && list?.getBoundingClientRect().top > innerHeight * 0.7) list.scrollIntoView({ behavior: "instant" });
