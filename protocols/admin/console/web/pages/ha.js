import { monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { bytes, capitalized, count } from '../lib/format.js';
import { badge, card, header, name, table, tiles } from '../parts/widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

/** @param {AbortSignal} [signal] @returns {Promise<Data>} */
export const readGroup = async (signal) => (await monitor(['ha'], {}, signal)).data;

/** Links to a member's console, and never from TLS to a plain port. @param {Data} member @param {string} text */
function consoleOf({ address, management }, text) {
  const [scheme, port] = location.protocol === 'https:' || !management.plain ? ['https', management.tls] : ['http', management.plain];
  return port ? h('a', { href: `${scheme}://${address.replace(/:\d+$/, '')}:${port}/` }, name(text)) : name(text);
}

/** @param {Data} member */
function state(member) {
  if (!member.reachable) return [badge('Out of reach', 'bad'), ' ', h('span', { class: 'muted' }, member.problem)];
  return member.diskFull ? badge('Disk full', 'bad') : badge('Up', 'good');
}

/** @param {Data} group @returns {import('../parts/widgets.js').Column[]} */
const columns = (group) => [
  ['Member', (m) => (m.address === group.address ? [name(m.address), h('span', { class: 'muted' }, ' (this node)')] : consoleOf(m, m.address))],
  ['Role', (m) => badge(capitalized(m.role), m.role === 'leader' ? 'good' : m.role === 'rebuilding' ? 'warn' : '')],
  ['State', state],
  ['Log index', (m) => m.reachable && count(m.index), 'number minor'],
  ['Entries behind', (m) => m.reachable && count(m.lagEntries), 'number'],
  ['Size behind', (m) => m.reachable && bytes(m.lagBytes), 'number minor'],
];

/** @param {Data} group */
function describeGroup(group) {
  /** @type {Data[]} */
  const members = group.members;
  const leader = members.find((m) => m.role === 'leader');
  const voters = members.filter((m) => m.role === 'leader' || m.role === 'standby');
  const up = voters.filter((m) => m.reachable).length;
  const spare = up - Math.floor(voters.length / 2) - 1;
  return [
    leader && group.role !== 'leader' && h('p', { class: 'notice' }, 'Queues, clients and settings are on ', consoleOf(leader, 'the leader’s console'), '.'),
    tiles([
      ['This node', capitalized(group.role), group.summary],
      ['Voting members up', `${up} of ${voters.length}`, spare < 0 ? 'no majority' : spare ? `${spare} more may fail` : 'no more may fail'],
      ['Term', count(group.term), 'grows with each election'],
    ]),
    card('Members', table(columns(group), members, (m) => m.address, 'This node is in no group yet.')),
  ];
}

/** @param {import('../lib/view.js').View} view */
export function highAvailability(view) {
  const content = h('div', { class: 'page' });
  view.show(header('High availability'), content);
  view.poll(async () => {
    const group = await readGroup(view.signal);
    update(content, group.role === 'single' ? h('p', { class: 'notice' }, 'This is a single broker. Start three with --ha-peers to form a group.') : describeGroup(group));
  }, 1000);
}
