// Makes an element's children equal to new ones while keeping the nodes that stay, so that a drag, the focus, the
// cursor and open folds all survive. Children are matched by `data-key`, or else by tag and order.

const keyOf = (node) => `${node.nodeName} ${node.dataset?.key ?? ""}`;

export function morphHtml(parent, html) {
  const focused = document.activeElement;
  morph(parent, Object.assign(document.createElement("template"), { innerHTML: html.trim() }).content);
  // A node that changes its place loses the focus.
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });
}

function morph(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, keyOf);
  const children = [...wanted.childNodes].map((child) => {
    const kept = spare.get(keyOf(child))?.shift();
    return kept ? update(kept, child) : child;
  });
  for (const unused of [...spare.values()].flat()) unused.remove();
  children.forEach((child, index) => {
    if (parent.childNodes[index] !== child) parent.insertBefore(child, parent.childNodes[index] ?? null);
  });
}

function update(node, wanted) {
  if (!(node instanceof Element)) return Object.assign(node, { nodeValue: wanted.nodeValue });
  const { value, checked } = wanted;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    if (name === "open" || node.getAttribute(name) === wanted.getAttribute(name)) continue;
    if (wanted.hasAttribute(name)) node.setAttribute(name, wanted.getAttribute(name));
    else node.removeAttribute(name);
  }
  morph(node, wanted);
  if (node.matches("input, select") && node.value !== value) node.value = value;
  if (node.matches("input")) node.checked = checked;
  return node;
}
