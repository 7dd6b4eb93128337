import { h, show } from '../lib/dom.js';
import { bytes, count, MB, protocolName } from '../lib/format.js';
import { href } from '../lib/view.js';

/** @typedef {import('../lib/dom.js').Child} Child */
/** @typedef {import('../lib/api.js').Data} Data */
/**
 * A column of class "number" is aligned right, and one of class "minor" is left out on a phone.
 * @typedef {[heading: string, cell: (row: Data) => Child, classes?: string]} Column
 */

/** @param {string} title @param {{about?: Child, within?: Child, actions?: Child}} parts */
export function header(title, { about, within, actions } = {}) {
  return h('header', { class: 'page-header' },
    h('div', {}, within && h('nav', { class: 'crumbs', 'aria-label': 'Breadcrumb' }, within), h('h1', {}, title), about && h('p', { class: 'muted' }, about)),
    h('div', { class: 'actions' }, actions));
}

/** @param {string} title @param {Child} content @param {Child} [aside] */
export const card = (title, content, aside) =>
  h('section', { class: 'card' }, title && h('header', {}, h('h2', {}, title), aside && h('div', { class: 'actions muted' }, aside)), content);

/** @param {Child} text @param {string[]} path @param {import('../lib/api.js').Query} [query] */
export const link = (text, path, query) => h('a', { href: href(path, query) }, text);

/** Marks a user's text, which may be of any length and direction. @param {Child} text */
export const name = (text) => h('bdi', { class: 'name' }, text);

/** @param {string} text @param {() => unknown} onclick @param {string} [classes] @param {string} [label] What a screen reader says instead. */
export const button = (text, onclick, classes, label) => h('button', { type: 'button', class: classes, 'aria-label': label, onclick }, text);

/** @param {Child} text @param {'good' | 'warn' | 'bad' | ''} tone */
export const badge = (text, tone = '') => h('span', { class: `badge ${tone}` }, text);

/** @param {string} protocol */
export const protocolBadge = (protocol) => protocol && h('span', { class: `protocol ${protocol}` }, protocolName(protocol));

/** @param {...Child} text */
export const empty = (...text) => h('p', { class: 'empty' }, text);

/** A count that matters only if it is not zero. @param {number} n */
export const losses = (n) => h('span', { class: n ? 'warn-text' : 'muted' }, count(n));

/** @param {[label: string, value: Child, detail?: Child][]} figures */
export const tiles = (figures) =>
  h('dl', { class: 'tiles' }, figures.map(([label, value, detail]) => h('div', { class: 'card' }, h('dt', {}, label), h('dd', {}, value), h('dd', { class: 'muted' }, detail))));

/** Leaves out those without a value. @param {[label: string, value: Child][]} all */
export const facts = (all) => h('dl', { class: 'facts' }, all.filter(([, value]) => value || value === 0).map(([label, value]) => [h('dt', {}, label), h('dd', {}, value)]));

/** @param {number} used Bytes. @param {number} quotaMB */
export function usage(used, quotaMB) {
  const share = quotaMB ? Math.min(1, used / (quotaMB * MB)) : 0;
  return h('span', { class: 'usage', title: `of ${bytes(quotaMB * MB)}` }, bytes(used),
    h('span', { class: share > 0.8 ? 'bar full' : 'bar' }, h('span', { style: { width: `${share * 100}%` } })));
}

/** @param {Column[]} columns @param {Data[]} rows @param {(row: Data) => unknown} key @param {Child} ifEmpty */
export function table(columns, rows, key, ifEmpty) {
  if (!rows.length) return empty(ifEmpty);
  return h('div', { class: 'scrolls' }, h('table', {},
    h('thead', {}, h('tr', {}, columns.map(([heading, , classes]) => h('th', { scope: 'col', class: classes }, heading || h('span', { class: 'unseen' }, 'Actions'))))),
    h('tbody', {}, rows.map((row) => h('tr', { 'data-key': key(row) }, columns.map(([, cell, classes]) => h('td', { class: classes }, cell(row))))))));
}

/** @param {import('../lib/view.js').View} view @param {[tab: string, label: string][]} all */
export const tabs = (view, all) =>
  h('nav', { class: 'tabs', 'aria-label': 'Sections' },
    all.map(([tab, label]) => h('a', { href: href(view.path, { tab }), 'aria-current': tab === (view.query.tab ?? '') && 'page' }, label)));

/** @param {string} label @param {Child} control @param {Child} [help] */
export const field = (label, control, help) => h('label', { class: 'field' }, h('span', {}, label), control, help && h('small', {}, help));

/** @param {string} name @param {import('../lib/dom.js').Attributes} attributes */
export const input = (name, attributes = {}) => h('input', { name, autocomplete: 'off', autocapitalize: 'off', spellcheck: 'false', ...attributes });

/** @param {string} name @param {(string | [value: string, label: string])[]} choices @param {string} [chosen] */
export const select = (name, choices, chosen) =>
  h('select', { name }, choices.map((choice) => {
    const [value, label] = Array.isArray(choice) ? choice : [choice, choice];
    return h('option', { value, selected: value === chosen }, label);
  }));

export const toasts = h('div', { class: 'toasts', role: 'status' });

/** Says for a while that something has been done. @param {string} text */
export function toast(text) {
  const note = h('p', {}, text);
  show(toasts, note);
  setTimeout(() => note.remove(), 6000);
}
