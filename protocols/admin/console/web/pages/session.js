// An MQTT session, whether its client made it or an operator declared it.

import { monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { bytes, compact, time, total } from '../lib/format.js';
import { kindAt } from '../lib/schema.js';
import { go, href } from '../lib/view.js';
import { list } from '../parts/list.js';
import { button, card, header, link, name, tiles } from '../parts/widgets.js';
import { messages } from './messages.js';
import { object, remove } from './objects.js';

/** @param {import('../lib/view.js').View} view */
export async function session(view) {
  const { path } = view;
  const [kind, { data: first }, waiting] = await Promise.all([kindAt(path), monitor(path, {}, view.signal), messages(view, false)]);
  const figures = h('div');
  view.poll(async () => {
    const { data } = await monitor(path, {}, view.signal);
    update(figures, tiles([
      ['Client', data.clientName ? link('Connected', [...view.vpn, 'clients', data.clientName]) : 'Away', data.expiryTime > 0 && `expires at ${time(data.expiryTime)}`],
      ['Waiting', compact(data.depth), bytes(data.msgSpoolUsage)],
      ['Discarded', compact(total(data.discardedMsgCountByReason))],
    ]));
  });
  if (first.createdByManagement) return object(view, [figures, waiting]);

  const { element } = list(view, {
    path: [...path, 'subscriptions'], size: 10, key: (row) => row.subscriptionTopic, ifEmpty: 'It has none.',
    columns: [['Topic', (row) => name(row.subscriptionTopic)], ['QoS', (row) => String(row.subscriptionQos), 'number']],
  });
  const above = path.slice(0, -1);
  view.show(
    header(path[3], { within: link('MQTT sessions', above), actions: button('Delete', () => remove(kind, path, () => go(href(above))), 'danger') }),
    figures, card('Subscriptions', element), waiting);
}
