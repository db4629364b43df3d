// Draws each element that has `data-chart`, from the JSON script inside it. A new kind of chart is one entry in CHARTS.
// Names come from users' clusters, so they enter the page only as text.
(() => {
  const element = (tag, className = "", text = "") =>
    Object.assign(document.createElement(tag), { className, textContent: text });

  // The node map. console/runs/node_map.py makes its data.

  const FILLS = {
    0: "empty", 1: "up to 25%", 2: "to 50%", 3: "to 75%", 4: "under 100%", 5: "full",
    over: "over allocatable", absent: "has none", unknown: "no metrics",
  };

  const TILE_CHARACTERS = 18;
  // A pool's nodes share the start of their names.
  const shortened = (name) => (name.length > TILE_CHARACTERS ? `…${name.slice(1 - TILE_CHARACTERS)}` : name);

  function shortNames(names) {
    // Names such as EC2's differ in their first part.
    const firstParts = names.map((name) => (name.length > TILE_CHARACTERS ? name.split(".")[0] : name));
    return (new Set(firstParts).size === names.length ? firstParts : names).map(shortened);
  }

  function fill(share) {
    if (typeof share === "string") return share;
    if (share > 1) return "over";
    return share === 1 ? 5 : Math.ceil(share * 4);
  }

  function nodeMap(host, map) {
    const count = map.names.length;
    const labels = shortNames(map.names);
    const size = count <= 32 ? "tiles" : count <= 300 ? "medium" : count <= 2000 ? "small" : "tiny";
    const changed = new Set(map.changed);
    const cordoned = new Set(map.cordoned);
    const sides = element("div", "maps");
    if (size === "tiles") {
      const texts = [...labels, ...map.sides.flatMap((side) => side.texts)];
      sides.style.setProperty("--widest", Math.max(0, ...texts.map((text) => text.length)));
    }
    for (const side of map.sides) {
      const column = sides.appendChild(element("div"));
      column.append(element("h3", "", side.label));
      let index = 0;
      for (const [zone, nodes] of map.zones) {
        if (map.zones.length > 1) column.append(element("div", "zone", `${zone || "No zone"} · ${nodes}`));
        const cells = column.appendChild(element("div", `cells cells-${size}`));
        for (const end = index + nodes; index < end; index++) {
          const share = side.shares[index];
          const cell = cells.appendChild(element("a", `cell fill-${fill(share)}`));
          cell.dataset.node = index;
          if (changed.has(index) && side === map.sides.at(-1)) cell.classList.add("changed");
          if (cordoned.has(index)) cell.classList.add("cordoned");
          if (size !== "tiles") continue;
          cell.href = map.link + encodeURIComponent(map.names[index]);
          cell.ariaLabel = `${map.names[index]}, ${side.label}: ${side.texts[index]}`;
          cell.append(element("b", "", labels[index]), element("span", "", side.texts[index]), element("i"));
          if (typeof share === "number") cell.style.setProperty("--share", `${share * 100}%`);
        }
      }
    }

    const legend = element("div", "legend");
    const key = (className, label) => legend.appendChild(element("span")).append(element("span", `cell ${className}`), label);
    const seen = new Set(map.sides.flatMap((side) => side.shares.map(fill)));
    for (const [level, label] of Object.entries(FILLS)) if (level <= 5 || seen.has(level)) key(`fill-${level}`, label);
    if (changed.size) key("changed", "changed");
    if (cordoned.size) key("cordoned", "cordoned");

    const tip = Object.assign(element("div", "map-tip"), { hidden: true });
    sides.addEventListener("pointerleave", () => (tip.hidden = true));
    sides.addEventListener("pointermove", ({ target, clientX, clientY }) => {
      const cell = target.closest(".cell");
      tip.hidden = !cell;
      if (!cell) return;
      const index = cell.dataset.node;
      // Thousands of links would trap the keyboard, so a small cell becomes one only under the pointer.
      cell.href = map.link + encodeURIComponent(map.names[index]);
      tip.textContent = [map.names[index], ...map.sides.map((side) => `${side.label}: ${side.texts[index]}`)].join("\n");
      tip.style.left = `${Math.max(0, Math.min(clientX + 12, innerWidth - tip.offsetWidth - 20))}px`;
      tip.style.top = `${clientY - tip.offsetHeight - 10}px`;
    });
    host.replaceChildren(sides, legend, tip);
  }

  // Plotly charts. A page that has one includes parts/plotly.html.

  // Plotly reads tags in a label, and %{...} in a hover template.
  const plain = (text) => text.replace(/[&<>%]/g, (character) => `&#${character.charCodeAt(0)};`);

  function plot(host, traces, layout) {
    const colour = (name) => getComputedStyle(host).getPropertyValue(name).trim();
    const axis = { gridcolor: colour("--line"), zerolinecolor: colour("--before"), automargin: true, fixedrange: true };
    Plotly.react(host, traces, {
      paper_bgcolor: "rgba(0,0,0,0)",
      plot_bgcolor: "rgba(0,0,0,0)",
      font: { family: getComputedStyle(host).fontFamily, color: colour("--ink"), size: 12 },
      margin: { l: 10, r: 10, t: 10, b: 10 },
      legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
      ...layout,
      xaxis: { ...axis, ...layout.xaxis },
      yaxis: { ...axis, ...layout.yaxis },
    }, { displayModeBar: false, responsive: true });
  }

  // {rows: [label], series: [{name, colour, values}], axis: title}
  function stackedBars(host, { rows, series, axis }) {
    const positions = rows.map((_, index) => index);
    // In a narrow chart, whole names would leave the bars no room, and the legend takes a line for each series.
    const narrow = host.clientWidth < 600;
    const labels = narrow ? shortNames(rows) : rows;
    const traces = series.map(({ name, colour, values }) => ({
      type: "bar", orientation: "h", name: plain(name), x: values, y: positions, marker: { color: colour },
      hovertemplate: `${plain(name)}: %{x:,.2~f}<extra></extra>`,
    }));
    plot(host, traces, {
      barmode: "relative", bargap: 0.35, showlegend: true, height: 100 + 32 * rows.length + (narrow ? 20 * series.length : 0),
      xaxis: { title: { text: plain(axis) } },
      yaxis: { tickvals: positions, ticktext: labels.map(plain), autorange: "reversed", showgrid: false, zeroline: false, ticklabelstandoff: 8 },
    });
  }

  // {series: [{name, colour, x, y}], xaxis: title, yaxis: title}
  function stepLines(host, { series, xaxis, yaxis }) {
    const traces = series.map(({ name, colour, x, y }) => ({
      mode: "lines", name: plain(name), x, y, line: { shape: "hv", color: colour },
      hovertemplate: `${plain(name)}: %{y:,.2~f}<extra></extra>`,
    }));
    plot(host, traces, {
      showlegend: true, height: 300, hovermode: "x",
      xaxis: { title: { text: plain(xaxis) } }, yaxis: { title: { text: plain(yaxis) }, rangemode: "tozero" },
    });
  }

  const CHARTS = { "node-map": nodeMap, "stacked-bars": stackedBars, "step-lines": stepLines };

  function draw(root) {
    for (const chart of root.querySelectorAll("[data-chart]")) {
      const host = chart.querySelector(":scope > div") ?? chart.appendChild(element("div"));
      CHARTS[chart.dataset.chart](host, JSON.parse(chart.querySelector("script").textContent));
    }
  }

  window.drawCharts = draw;
  document.addEventListener("htmx:load", ({ target }) => draw(target));
  document.addEventListener("themechange", () => draw(document));
})();
