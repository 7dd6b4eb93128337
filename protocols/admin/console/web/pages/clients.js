import { act, monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { compact, count, duration, protocolName, rate } from '../lib/format.js';
import { go, href } from '../lib/view.js';
import { ask } from '../parts/dialog.js';
import { list } from '../parts/list.js';
import { badge, button, card, facts, header, link, losses, name, protocolBadge, tiles, toast } from '../parts/widgets.js';

/** @typedef {import('../lib/view.js').View} View */

/** What to show of a consumer's flow, from either end. @type {import('../parts/widgets.js').Column[]} */
export const flowColumns = [
  ['Protocol', (row) => protocolBadge(row.protocol), 'minor'],
  ['State', (row) => (row.activityState === 'inactive' ? badge('standby') : badge(row.activityState === 'active-browser' ? 'browsing' : 'active', 'good'))],
  ['Selector', (row) => name(row.selector), 'minor'],
  ['Out', (row) => rate(row.txMsgRate), 'number'],
  ['Unacknowledged', (row) => count(row.unackedMsgCount), 'number minor'],
  ['Acknowledged', (row) => count(row.ackedMsgCount), 'number minor'],
];

/** @param {View} view */
export function clients(view) {
  const { element } = list(view, {
    path: view.path, key: (row) => row.clientId, search: ['clientName', 'Search by name'], ifEmpty: 'No client is connected.',
    filters: [
      { id: '', label: 'All' },
      ...['smf', 'mqtt', 'amqp', 'rest'].map((id) => ({ id, label: protocolName(id), where: `protocol==${id}` })),
      { id: 'slow', label: 'Slow subscribers', where: 'slowSubscriber==true' },
    ],
    columns: [
      ['Name', (row) => h('span', { class: 'with-badges' }, link(name(row.clientName), [...view.path, row.clientName]), row.slowSubscriber && badge('slow', 'warn'))],
      ['Protocol', (row) => protocolBadge(row.protocol)],
      ['Username', (row) => name(row.originalClientUsername || row.clientUsername), 'minor'],
      ['Address', (row) => h('span', { class: 'muted' }, row.clientAddress), 'minor'],
      ['Connected', (row) => duration(row.uptime), 'number minor'],
      ['Published', (row) => count(row.dataRxMsgCount), 'number minor'],
      ['Received', (row) => count(row.dataTxMsgCount), 'number minor'],
      ['Discarded', (row) => losses(row.rxDiscardedMsgCount + row.txDiscardedMsgCount), 'number minor'],
    ],
  });
  view.show(header('Clients', { about: 'Everyone who is connected now, over any protocol.' }), card('', element));
}

/** @param {View} view */
export function client(view) {
  const [collection, clientName] = [view.path.slice(0, 3), view.path[3]];
  const figures = h('div', { class: 'page' });
  /** @param {string} kind @param {string} named */
  const configured = (kind, named) => named && link(name(named), [...view.vpn, kind, named]);
  view.poll(async () => {
    const { data } = await monitor(view.path, {}, view.signal);
    update(figures,
      tiles([
        ['Published', compact(data.dataRxMsgCount), `${compact(data.rxDiscardedMsgCount)} discarded`],
        ['Received', compact(data.dataTxMsgCount), `${compact(data.txDiscardedMsgCount)} discarded`],
        ['Unmatched', compact(data.noSubscriptionMatchRxDiscardedMsgCount), 'had no subscriber'],
        ['Denied', compact(data.publishTopicAclRxDiscardedMsgCount), 'by its ACL profile'],
      ]),
      card('Connection', facts([
        ['Protocol', [protocolBadge(data.protocol), ' ', data.slowSubscriber && badge('slow subscriber', 'warn')]],
        ['Address', data.clientAddress],
        ['Connected for', duration(data.uptime)],
        ['Username', configured('clientUsernames', data.clientUsername)],
        ['Logged in as', data.originalClientUsername && data.originalClientUsername !== data.clientUsername && name(data.originalClientUsername)],
        ['Client profile', configured('clientProfiles', data.clientProfileName)],
        ['ACL profile', configured('aclProfiles', data.aclProfileName)],
        ['Software', (data.platform || data.softwareVersion) && name(`${data.platform} ${data.softwareVersion}`)],
      ])));
  });
  const subscriptions = list(view, {
    path: [...view.path, 'subscriptions'], size: 10, key: (row) => row.subscriptionTopic, ifEmpty: 'It has none of its own.',
    columns: [['Topic', (row) => name(row.subscriptionTopic)], ['QoS', (row) => row.subscriptionQos, 'number']],
  });
  const flows = list(view, {
    path: [...view.path, 'txFlows'], size: 10, key: (row) => row.flowId, ifEmpty: 'It consumes from no queue.',
    columns: [['Endpoint', (row) => configured(row.endpointType === 'queue' ? 'queues' : 'topicEndpoints', row.endpointName)], ...flowColumns.slice(1)],
  });
  const disconnect = () =>
    ask({ title: 'Disconnect the client?', content: h('p', {}, name(clientName), ' may connect again, unless its username is disabled.'), verb: 'Disconnect', dangerous: true }, async () => {
      await act([...view.path, 'disconnect']);
      toast(`Disconnected ${clientName}.`);
      go(href(collection));
    });
  view.show(
    header(clientName, { within: link('Clients', collection), actions: button('Disconnect', disconnect, 'danger') }),
    figures, card('Consumes from', flows.element), card('Subscriptions', subscriptions.element));
}
