// Makes a part of the page like another by changing only what differs, so that focus, scrolling and open details stay.

/**
 * @param {ChildNode} node
 * @param {ChildNode} fresh It is used up.
 * @param {(node: Node) => boolean} isHeld Whether a node has to stay as it is.
 */
export function update(node, fresh, isHeld = () => false) {
  if (isHeld(node)) return;
  if (!(node instanceof Element && fresh instanceof Element) || node.nodeName !== fresh.nodeName) {
    if (!node.isEqualNode(fresh)) node.replaceWith(fresh);
    return;
  }
  const chosen = fresh instanceof HTMLSelectElement ? fresh.value : "";
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  const [old, next] = [[...node.childNodes], [...fresh.childNodes]];
  for (const [at, child] of old.entries()) {
    const other = next[at];
    if (other) update(child, other, isHeld);
    else child.remove();
  }
  node.append(...next.slice(old.length));
  // Once a field has been used, it no longer follows its attributes.
  if (node instanceof HTMLSelectElement && node.value !== chosen) node.value = chosen;
  if (node instanceof HTMLInputElement) node.checked = node.defaultChecked;
  if ((node instanceof HTMLInputElement || node instanceof HTMLTextAreaElement) && node.value !== node.defaultValue) {
    node.value = node.defaultValue;
  }
}
