import { h, update } from '../lib/dom.js';
import { capitalized, count, time } from '../lib/format.js';
import { list } from '../parts/list.js';
import { badge, card, header, link, name, table } from '../parts/widgets.js';
import { sampleVpn } from './overview.js';

/** @typedef {import('../lib/api.js').Data} Data */

/** Counts what a VPN or an endpoint has discarded. @param {Data} object */
export function reasons({ discardedMsgCountByReason: lost, toDmqMsgCountByReason: moved }) {
  return table([
    ['Reason', (row) => capitalized(row.reason)],
    ['Discarded', (row) => count(lost[row.reason] ?? 0), 'number'],
    ['Moved as dead', (row) => count(moved[row.reason] ?? 0), 'number'],
  ], Object.keys({ ...lost, ...moved }).sort().map((reason) => ({ reason })), (row) => row.reason, 'Nothing has been discarded.');
}

/** @param {string} fate */
const outcome = (fate) => (fate === 'moved-to-dmq' ? badge('kept as dead') : badge(fate === 'dmq-failed' ? 'lost: no dead queue took it' : 'discarded', 'warn'));

/** @param {import('../lib/view.js').View} view */
export function discards(view) {
  const totals = h('div');
  view.poll(async () => update(totals, reasons((await sampleVpn(view)).vpn)));
  const { element } = list(view, {
    path: [...view.vpn, 'recentDiscards'], size: 25, key: (row) => row.rank, search: ['topic', 'Search by topic'], ifEmpty: 'Nothing has been discarded since the broker started.',
    filters: [{ id: '', label: 'All' }, { id: 'lost', label: 'Not kept', where: 'fate!=moved-to-dmq' }, { id: 'dead', label: 'Kept as dead', where: 'fate==moved-to-dmq' }],
    columns: [
      ['Time', (row) => time(row.time), 'minor tight'],
      ['Reason', (row) => h('span', { class: 'with-badges' }, capitalized(row.reason), outcome(row.fate))],
      ['Topic', (row) => row.topic && link(name(row.topic), [...view.vpn, 'explain'], { topic: row.topic })],
      ['Publisher', (row) => name(row.publisherName), 'minor'],
      ['Where', (row) => name(row.where), 'minor'],
      ['Messages', (row) => count(row.count), 'number minor'],
    ],
  });
  view.show(
    header('Discards', { about: 'Every message that was refused, given up or deleted, and why.' }),
    card('By reason', totals), card('Recent', element, 'Newest first'));
}
