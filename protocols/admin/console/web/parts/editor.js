// Controls for the settings of any kind of object.

import { h } from '../lib/dom.js';
import { words } from '../lib/format.js';
import { input, select } from './widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {import('../lib/schema.js').Attribute} Attribute */

/** Text that may be longer than this is PEM, which has several lines. */
const maxLineLength = 8192;

/** Shows the little Markdown that descriptions have. @param {string} markdown */
export const prose = (markdown) => markdown.replace(/\[([^\]]*)\]\([^)]*\)/g, '$1').split('`').map((part, i) => (i % 2 ? h('code', {}, part) : part));

/** @param {Attribute} attribute @param {unknown} value @returns {{element: HTMLElement, read: () => unknown}} */
function control({ name, type, enum: choices, minimum, maximum, maxLength, writeOnly }, value) {
  if (type === 'boolean') {
    const element = h('input', { name, type: 'checkbox', role: 'switch', checked: value });
    return { element, read: () => element.checked };
  } else if (type === 'integer') {
    const element = input(name, { type: 'number', min: minimum, max: maximum, value, required: true });
    return { element, read: () => element.valueAsNumber };
  }
  const element = choices ? select(name, choices, String(value))
    : maxLength > maxLineLength ? h('textarea', { name, rows: 3, spellcheck: 'false' }, String(value))
      : input(name, writeOnly ? { type: 'password', autocomplete: 'new-password' } : { value });
  return { element, read: () => element.value };
}

let made = 0;

/** @param {Attribute} attribute @param {unknown} value @param {boolean} exists */
function setting(attribute, value, exists) {
  const { element, read } = control(attribute, value);
  const id = (element.id = `setting-${++made}`);
  element.setAttribute('aria-describedby', `${id}-help`);
  const initial = read();
  // A secret is never shown, so an empty control means that it stays, and this that it goes.
  const clear = attribute.writeOnly && exists && h('input', { type: 'checkbox', 'aria-label': `Remove ${words(attribute.name)}` });
  if (clear) element.setAttribute('placeholder', 'unchanged');
  const changed = () => read() !== initial || (clear && clear.checked);
  const row = h('div', { class: 'setting', oninput: () => row.classList.toggle('changed', changed()) },
    h('div', {}, h('label', { for: id, title: attribute.name }, words(attribute.name)), h('small', { id: `${id}-help` }, prose(attribute.description))),
    h('div', {}, element, clear && h('label', { class: 'check' }, clear, 'Remove it')));
  return { row, name: attribute.name, changed, read: () => (clear && clear.checked ? '' : read()) };
}

/**
 * changes returns only what the user has changed, so saving overwrites nobody else's work on other settings.
 * @param {Attribute[]} attributes @param {Data} values @param {boolean} exists
 */
export function editor(attributes, values, exists) {
  // Logging in has many settings that few need, so they follow the others.
  const ordered = attributes.toSorted((a, b) => Number(a.name.startsWith('authentication')) - Number(b.name.startsWith('authentication')));
  const settings = ordered.map((attribute) => setting(attribute, values[attribute.name] ?? attribute.default, exists));
  const search = input('', { type: 'search', placeholder: 'Find a setting', 'aria-label': 'Find a setting' });
  search.oninput = () => {
    const wanted = search.value.trim().toLowerCase();
    // One that has been changed stays, as it will be saved.
    for (const { row, name, changed } of settings) row.hidden = !changed() && !`${name} ${row.firstChild?.textContent}`.toLowerCase().includes(wanted);
  };
  search.onkeydown = (event) => event.key !== 'Enter'; // which would save
  return {
    element: h('div', { class: 'settings' }, settings.length > 12 && h('div', { class: 'toolbar' }, search), settings.map(({ row }) => row)),
    changes: () => Object.fromEntries(settings.filter(({ changed }) => changed()).map(({ name, read }) => [name, read()])),
  };
}
