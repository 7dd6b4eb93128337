// Builds and updates elements. A string only ever becomes a text node or an attribute's value.

/** @typedef {Node | string | number | false | null | undefined} Leaf */
/** @typedef {Leaf | readonly unknown[]} Child */
/** @typedef {Record<string, any>} Attributes */

const handlers = /** @type {const} */ (['onclick', 'oninput', 'onchange', 'onsubmit']);

/** @param {Child[]} children */
function nodesOf(children) {
  return /** @type {Leaf[]} */ (/** @type {any[]} */ (children).flat(8))
    .filter((child) => child || child === 0)
    .map((child) => (child instanceof Node ? child : document.createTextNode(String(child))));
}

/**
 * @template {HTMLElement | SVGElement} E
 * @param {E} element @param {Attributes} attributes @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith('on')) Object.assign(element, { [name]: value });
    else if (name === 'style') Object.assign(element.style, value); // the policy forbids the attribute
    else if (value !== false && value !== undefined) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodesOf(children));
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {...Child} children
 */
export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {...Child} children */
export const svg = (tag, attributes = {}, ...children) => fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, children);

/** Replaces what is in parent. @param {Element} parent @param {...Child} children */
export const show = (parent, ...children) => parent.replaceChildren(...nodesOf(children));

/**
 * Makes what is in parent equal to children by changing only what differs, so that
 * focus, selection and animations outlive a refresh. Siblings that come and go have a data-key.
 * @param {Element} parent @param {...Child} children
 */
export function update(parent, ...children) {
  const old = byIdentity([...parent.childNodes]);
  const wanted = byIdentity(nodesOf(children));
  for (const [identity, node] of old) if (!wanted.has(identity)) node.remove();
  const focused = document.activeElement;
  let next = parent.firstChild;
  for (const [identity, node] of wanted) {
    const kept = old.get(identity);
    if (kept) adjust(kept, node);
    if (kept && kept === next) next = kept.nextSibling;
    else parent.insertBefore(kept ?? node, next);
  }
  if (focused instanceof HTMLElement && focused !== document.activeElement) focused.focus({ preventScroll: true }); // it was moved
}

/** @template {Node} N @param {N[]} nodes */
function byIdentity(nodes) {
  return new Map(nodes.map((node, at) => [`${node.nodeName} ${(node instanceof Element && node.getAttribute('data-key')) || `#${at}`}`, node]));
}

/** @param {Node} node @param {Node} model */
function adjust(node, model) {
  if (!(node instanceof HTMLElement || node instanceof SVGElement)) {
    if (node.nodeValue !== model.nodeValue) node.nodeValue = model.nodeValue;
    return;
  }
  const like = /** @type {HTMLElement} */ (model);
  for (const name of node.getAttributeNames()) if (!like.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of like.attributes) {
    if (name === 'style') node.style.cssText = like.style.cssText;
    else if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  for (const name of handlers) Object.assign(node, { [name]: like[name] });
  update(node, ...like.childNodes);
}
