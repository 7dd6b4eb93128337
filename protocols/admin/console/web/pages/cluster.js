import { act, monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { bytes, capitalized, compact, count, counted } from '../lib/format.js';
import { ask } from '../parts/dialog.js';
import { badge, button, card, header, losses, name, table, tiles, toast } from '../parts/widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

/** @param {Data} cluster */
function drain(cluster) {
  const content = h('p', {}, name(cluster.name), ' sends its clients away, hands its messages and sessions to another member, and leaves the cluster for good. This cannot be called off.');
  ask({ title: 'Drain this member?', content, verb: 'Drain', dangerous: true }, () => act(['cluster', 'drain']));
}

/** @param {Data} member */
function remove(member) {
  const content = h('p', {}, 'The messages and sessions that only ', name(member.name), ' holds are given up. Do this only if it is gone for good.');
  ask({ title: 'Remove the member?', content, verb: 'Remove', dangerous: true }, async () => {
    await act(['cluster', 'remove'], { name: member.name });
    toast(`Removed ${member.name}.`);
  });
}

/** @param {boolean} mayChange @returns {import('../parts/widgets.js').Column[]} */
const columns = (mayChange) => [
  ['Member', (m) => h('span', { class: 'with-badges' }, name(m.name), m.state !== 'serving' && badge(m.state, 'warn'))],
  ['Link', (m) => h('span', { class: 'with-badges' },
    m.self ? badge('this member') : m.reachable ? badge('up', 'good') : badge('out of reach', 'bad'),
    mayChange && !m.reachable && button('Remove', () => remove(m), 'small', `Remove ${m.name}`))],
  ['Outbox', (m) => !m.self && h('span', { class: m.outboxMessages && !m.reachable ? 'warn-text' : '' }, count(m.outboxMessages)), 'number'],
  ['Size', (m) => !m.self && bytes(m.outboxBytes), 'number minor'],
  ['Forwarded out / in', (m) => !m.self && `${compact(m.forwardedSent)} / ${compact(m.forwardedReceived)}`, 'number minor'],
  ['Direct out / in', (m) => !m.self && `${compact(m.directSent)} / ${compact(m.directReceived)}`, 'number minor'],
  ['Direct lost', (m) => !m.self && losses(m.directLost), 'number minor'],
];

/** @param {Data} cluster @param {boolean} mayChange */
function describeCluster(cluster, mayChange) {
  if (cluster.state === 'none') return h('p', { class: 'notice' }, 'This broker is in no cluster. Start it with --cluster-peers to make it a member of one.');
  if (cluster.state === 'left') return h('p', { class: 'notice good' }, name(cluster.name), ' has left the cluster, and may be stopped.');
  /** @type {Data[]} */
  const members = cluster.members;
  /** @param {string} attribute */
  const sum = (attribute) => members.reduce((all, m) => all + m[attribute], 0);
  return [
    h('div', { class: 'page', 'data-key': 'notices', hidden: !cluster.problem && !cluster.warnings.length },
      cluster.problem && h('p', { class: 'notice bad' }, capitalized(cluster.problem), '.'),
      cluster.warnings.map((/** @type {string} */ warning) => h('p', { class: 'notice warn' }, capitalized(warning), '.'))),
    tiles([
      ['This member', capitalized(cluster.state), cluster.heldMessages ? `${counted(cluster.heldMessages, 'message')} to hand over` : name(cluster.name)],
      ['In reach', `${sum('reachable')} of ${members.length}`, cluster.majority ? 'a majority' : 'no majority, so changes are refused'],
      ['In outboxes', compact(sum('outboxMessages')), `${bytes(sum('outboxBytes'))} for other members`],
    ]),
    card('Members', table(columns(mayChange), members, (m) => m.name, 'This broker has not joined yet.'), 'Counted since this member started'),
  ];
}

/** @param {import('../lib/view.js').View} view @param {Data} user */
export function cluster(view, user) {
  const [actions, content, mayChange] = [h('div'), h('div', { class: 'page' }), user.globalAccessLevel === 'admin'];
  view.show(header('Cluster', { about: 'The members, and this one’s links to them. An outbox has the guaranteed messages that wait here for another.', actions }), content);
  view.poll(async () => {
    const { data } = await monitor(['cluster'], {}, view.signal);
    update(actions, mayChange && data.state === 'serving' && button('Drain this member', () => drain(data), 'danger'));
    update(content, describeCluster(data, mayChange));
  }, 1000);
}
