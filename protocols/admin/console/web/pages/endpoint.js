// One queue or topic endpoint.

import { broker, configure, monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { bytes, compact, counted, MB, rate, total } from '../lib/format.js';
import { go, href } from '../lib/view.js';
import { chart, rateChart, record } from '../parts/chart.js';
import { ask, form, submitButton } from '../parts/dialog.js';
import { list } from '../parts/list.js';
import { button, card, facts, header, input, link, name, tabs, tiles, toast } from '../parts/widgets.js';
import { flowColumns } from './clients.js';
import { reasons } from './discards.js';
import { endpointKinds, flags } from './endpoints.js';
import { messages } from './messages.js';
import { settings } from './objects.js';

/** @typedef {import('../lib/view.js').View} View */

/** @param {View} view */
function subscriptions(view) {
  const path = [...view.path, 'subscriptions'];
  /** @param {string} topic */
  const remove = (topic) =>
    ask({ title: 'Remove the subscription?', verb: 'Remove', dangerous: true, content: h('p', {}, 'The queue keeps its messages, and gets no more by ', name(topic), '.') },
      () => configure('DELETE', [...path, topic]).then(refresh));
  const { element, refresh } = list(view, {
    path, size: 10, everyMs: 10_000, key: (row) => row.subscriptionTopic,
    columns: [
      ['Topic', (row) => name(row.subscriptionTopic)],
      ['', (row) => button('Remove', () => remove(row.subscriptionTopic), 'small', `Remove ${row.subscriptionTopic}`), 'number'],
    ],
    ifEmpty: 'None, so it gets only what is sent to it by name.',
  });
  const topic = input('topic', { required: true, placeholder: 'orders/*/created', 'aria-label': 'Topic of a new subscription' });
  const adder = form(topic, submitButton('Add', ''), async () => {
    await configure('POST', path, { subscriptionTopic: topic.value.trim() });
    topic.value = '';
    refresh();
  });
  adder.className = 'inline';
  return card('Subscriptions', [element, adder]);
}

/** @param {View} view @param {Element} state */
function summary(view, state) {
  const isQueue = view.path[2] === 'queues';
  const [figures, lost, topic] = [h('div', { class: 'page' }), h('div'), h('div')];
  view.poll(async () => {
    const { data } = await monitor(view.path, {}, view.signal);
    const samples = record(view.path, data);
    update(state, flags(data));
    update(figures,
      tiles([
        ['Depth', link(compact(data.depth), view.path, { tab: 'messages' }), `${compact(data.txUnackedMsgCount)} unacknowledged`],
        ['Size', bytes(data.msgSpoolUsage), `of ${bytes(data[endpointKinds[view.path[2]].quota] * MB)}`],
        ['Consumers', compact(data.bindCount), data.accessType],
        ['In', rate(data.rxMsgRate), `${compact(data.spooledMsgCount)} in all`],
        ['Discarded', compact(total(data.discardedMsgCountByReason)), `${compact(total(data.toDmqMsgCountByReason))} moved as dead`],
      ]),
      h('div', { class: 'columns' }, rateChart(samples), chart('Depth', samples, [['depth', 'Messages', 'third']])));
    update(lost, reasons(data));
    update(topic, facts([['Topic', data.destinationTopic ? name(data.destinationTopic) : 'None until a consumer gives it one'], ['Selector', data.selector && name(data.selector)]]));
  }, 1000);
  const consumers = list(view, {
    path: [...view.path, 'txFlows'], size: 10, key: (row) => row.flowId, ifEmpty: 'Nobody consumes from it.',
    columns: [['Client', (row) => link(name(row.clientName), [...view.vpn, 'clients', row.clientName])], ...flowColumns],
  });
  return [
    figures,
    card('Consumers', consumers.element),
    h('div', { class: 'columns' }, isQueue ? subscriptions(view) : card('Subscription', topic), card('Discards', lost, link('Recent', [...view.vpn, 'discards']))),
  ];
}

/** @param {View} view */
export async function endpoint(view) {
  const collection = view.path.slice(0, 3);
  const { title, noun } = endpointKinds[view.path[2]];
  const { data } = await monitor(view.path, {}, view.signal);
  const remove = async () => {
    const { depth } = await monitor(view.path, { select: 'depth' }).then((now) => now.data, () => data);
    const content = h('p', {}, name(view.path[3]), ` and its ${counted(depth, 'message')}${broker.member && ' here, and all on the other members,'} will be gone for good.`);
    ask({ title: `Delete the ${noun}?`, content, verb: 'Delete', dangerous: true }, async () => {
      await configure('DELETE', view.path);
      toast(`Deleted ${view.path[3]}.`);
      go(href(collection));
    });
  };
  const state = h('div', { class: 'actions' }, flags(data));
  /** @type {[string, string][]} */
  const sections = [['', 'Summary'], ['messages', 'Messages'], ['settings', 'Settings']];
  view.show(
    header(view.path[3], { within: link(title, collection), actions: [state, data.durable && button('Delete', remove, 'danger')] }),
    tabs(view, data.durable ? sections : sections.slice(0, 2)),
    view.query.tab === 'messages' ? await messages(view) : view.query.tab === 'settings' ? await settings(view.path) : summary(view, state));
}
