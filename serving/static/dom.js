// Everything shown is set as text, never as markup.

export const facts = JSON.parse(document.body.dataset.facts);

export function find(id) {
  return document.getElementById(id);
}

export function make(tag, properties = {}, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children);
  return node;
}

export function button(label, onclick, properties = {}) {
  return make("button", { type: "button", onclick, ...properties }, label);
}

// Replaces a node's children. The focus goes to the new child with the id of the one that had it.
export function refill(node, children) {
  const focused = node.contains(document.activeElement) && document.activeElement.id;
  node.replaceChildren(...children);
  if (focused) find(focused)?.focus({ preventScroll: true });
}

export function percent(share) {
  return `${100 * share}%`;
}
