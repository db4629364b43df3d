// What a page shows at this moment. Each submit button is marked with its index in `forms`, as `data-walk`.
() => {
  const isShown = (element) => element.checkVisibility();
  const words = (text) => text.trim().replace(/\s+/g, " ");
  const all = (selector) => [...document.querySelectorAll(selector)];

  const forms = [];
  for (const form of document.forms) {
    const controls = [...form.elements].filter((control) => control.type !== "hidden" && !control.hidden);
    const buttons = controls.filter((control) => control.type === "submit");
    // A form without a button is sent when its first control changes.
    for (const sender of buttons.length ? buttons : controls.slice(0, 1)) {
      if (sender.disabled) continue;
      sender.dataset.walk = forms.length;
      const action = sender.getAttribute("formaction") ?? form.getAttribute("action") ?? "";
      forms.push({
        label: buttons.length ? words(sender.textContent) || sender.ariaLabel || sender.value : `(${sender.name})`,
        hasButton: buttons.length > 0,
        target: new URL(action, location.href).href,
        isShared: Boolean(form.closest(".topbar, .masthead, dialog")),
        isTableSearch: form.matches("[data-table]"),
        row: words(sender.closest("tr, li, .panel")?.textContent ?? ""),
      });
    }
  }

  const { scrollWidth, clientWidth } = document.documentElement;
  const overflow = scrollWidth - clientWidth;
  const sticksOut = (element) => Math.abs(element.getBoundingClientRect().right - scrollWidth) < 2;
  return {
    url: location.href,
    isLoaded: document.readyState === "complete",
    isBusy: all("#progress, [aria-busy=true], [hx-trigger^=every]").length > 0,
    text: words(document.body?.innerText ?? ""),
    refusals: all(".alert-danger, .invalid-feedback, [data-conflict]").filter(isShown).map((alert) => words(alert.innerText)),
    links: all("a[href]").map((link) => ({ url: link.href, text: words(link.textContent), row: words(link.closest("tr")?.innerText ?? "") })),
    forms,
    overflow,
    widest: overflow > 0 ? all("body *").filter(sticksOut).at(-1)?.outerHTML.slice(0, 120) : "",
  };
}
