// The lists of queues and of topic endpoints.

import { h } from '../lib/dom.js';
import { count, rate, total } from '../lib/format.js';
import { newEndpoint } from '../parts/create.js';
import { list } from '../parts/list.js';
import { badge, button, card, header, link, losses, name, usage } from '../parts/widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

/** @type {Record<string, {title: string, noun: string, nameAttribute: string, quota: string, about: string}>} */
export const endpointKinds = {
  queues: {
    title: 'Queues', noun: 'queue', nameAttribute: 'queueName', quota: 'maxMsgSpoolUsage',
    about: 'A queue keeps the messages that match its subscriptions until a consumer acknowledges them.',
  },
  topicEndpoints: {
    title: 'Topic endpoints', noun: 'topic endpoint', nameAttribute: 'topicEndpointName', quota: 'maxSpoolUsage',
    about: 'A topic endpoint is a durable subscription, whose consumer gives it its topic.',
  },
};

/** @param {Data} endpoint */
export const flags = (endpoint) => [
  !endpoint.durable && badge('temporary'),
  !endpoint.ingressEnabled && badge('takes nothing', 'warn'),
  !endpoint.egressEnabled && badge('delivers nothing', 'warn'),
];

/** @param {import('../lib/view.js').View} view */
export function endpoints(view) {
  const { title, noun, nameAttribute, quota, about } = endpointKinds[view.path[2]];
  /** @type {(a: Data, b: Data) => number} */
  const deepestFirst = (a, b) => b.depth - a.depth;
  const { element } = list(view, {
    path: view.path,
    select: `${nameAttribute},${quota},depth,bindCount,rxMsgRate,txMsgRate,msgSpoolUsage,discardedMsgCountByReason,durable,ingressEnabled,egressEnabled`,
    key: (row) => row[nameAttribute],
    search: [nameAttribute, 'Search by name'],
    filters: [
      { id: '', label: 'All, by name' },
      { id: 'deepest', label: 'With messages, deepest first', where: 'depth>0', order: deepestFirst },
      { id: 'unattended', label: 'With messages and no consumer', where: 'depth>0,bindCount==0', order: deepestFirst },
      { id: 'consumed', label: 'With consumers', where: 'bindCount>0' },
    ],
    columns: [
      ['Name', (row) => h('span', { class: 'with-badges' }, link(name(row[nameAttribute]), [...view.path, row[nameAttribute]]), flags(row))],
      ['Depth', (row) => count(row.depth), 'number'],
      ['Consumers', (row) => h('span', { class: row.depth && !row.bindCount ? 'warn-text' : '' }, count(row.bindCount)), 'number'],
      ['In', (row) => rate(row.rxMsgRate), 'number minor'],
      ['Out', (row) => rate(row.txMsgRate), 'number minor'],
      ['Discarded', (row) => losses(total(row.discardedMsgCountByReason)), 'number minor'],
      ['Size', (row) => usage(row.msgSpoolUsage, row[quota]), 'number minor'],
    ],
    ifEmpty: `There is no ${noun} yet.`,
  });
  view.show(header(title, { about, actions: button(`New ${noun}`, () => newEndpoint(view.path), 'primary') }), card('', element));
}
