// A collection of any size, a page at a time. The broker does the searching.

import { containing, monitor, monitorAll } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { count } from '../lib/format.js';
import { empty, input, select, table } from './widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */
/**
 * A filter with an order reads all that meet it, as the broker sorts only by name.
 * @typedef {{id: string, label: string, where?: string, order?: (a: Data, b: Data) => number}} Filter
 *
 * @typedef {object} Listing
 * @property {string[]} path
 * @property {import('./widgets.js').Column[]} columns
 * @property {(row: Data) => unknown} key
 * @property {import('../lib/dom.js').Child} ifEmpty
 * @property {string} [select]
 * @property {[attribute: string, label: string]} [search]
 * @property {Filter[]} [filters]
 * @property {import('../lib/dom.js').Child} [tools]
 * @property {number} [size]
 * @property {number} [everyMs]
 */

/** A search of messages may give empty pages before a match. This many are passed over at a time. */
const maxEmptyPages = 20;

/** @param {import('../lib/view.js').View} view @param {Listing} listing */
export function list(view, { path, columns, key, ifEmpty, select: attributes, search, filters, tools, size = 50, everyMs }) {
  const text = input('search', { type: 'search', placeholder: search?.[1], 'aria-label': search?.[1], value: view.query.search });
  const choice = select('show', filters?.map(({ id, label }) => [id, label]) ?? [], view.query.show);
  choice.ariaLabel = 'Show';
  const body = h('div', {}, empty('Loading…'));
  /** Where each page so far starts, after the first. @type {string[]} */
  let trail = [];

  /** @param {string} where @param {Filter['order']} order @param {string} [cursor] @returns {Promise<{rows: Data[], total?: number, next?: string}>} */
  async function read(where, order, cursor) {
    if (order) {
      const all = (await monitorAll(path, { where, select: attributes }, view.signal)).sort(order);
      const start = Number(cursor ?? 0);
      return { rows: all.slice(start, start + size), total: all.length, next: start + size < all.length ? String(start + size) : undefined };
    }
    for (let passed = 0; ; passed++) {
      const { data, meta } = await monitor(path, { where, select: attributes, count: size, cursor }, view.signal);
      cursor = meta.paging?.cursorQuery;
      if (data.length || !cursor || passed === maxEmptyPages) return { rows: data, total: meta.count, next: cursor };
    }
  }

  const refresh = view.poll(async () => {
    const shown = trail;
    const filter = filters?.find(({ id }) => id === choice.value);
    const where = [search && containing(search[0], text.value), filter?.where].filter(Boolean).join(',');
    const { rows, total, next } = await read(where, filter?.order, shown.at(-1));
    if (shown !== trail) return;
    /** It is not disabled, which would take the focus away. @param {string} label @param {string[] | false} to */
    const turner = (label, to) => h('button', { type: 'button', 'aria-disabled': String(!to), onclick: () => to && turn(to) }, label);
    update(body,
      table(columns, rows, key, where || shown.length ? `Nothing matches${next ? ' so far' : ''}.` : ifEmpty),
      (next || shown.length > 0) && h('footer', { class: 'pager' },
        h('span', { class: 'muted' }, `Page ${count(shown.length + 1)}`, total !== undefined && ` · ${count(total)} in all`),
        turner('Previous', shown.length > 0 && shown.slice(0, -1)), turner('Next', !!next && [...shown, next])));
  }, everyMs);

  /** @param {string[]} to */
  function turn(to) {
    trail = to;
    refresh();
  }

  let typing = 0;
  text.oninput = choice.onchange = () => {
    clearTimeout(typing);
    typing = setTimeout(() => {
      view.remember({ search: text.value, show: choice.value });
      turn([]);
    }, 200);
  };
  const toolbar = (search || tools) && h('div', { class: 'toolbar' }, search && text, filters && choice, h('div', { class: 'actions' }, tools));
  return { element: h('div', {}, toolbar, body), refresh };
}
