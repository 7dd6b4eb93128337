// Dialogs that make an object ready for use, with its parts.

import { ApiError, checkAddressable, configure, describe } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { go, href } from '../lib/view.js';
import { ask } from './dialog.js';
import { field, input, select, toast } from './widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

/**
 * Creates an object that is not yet enabled, and deletes it again if complete is refused,
 * so that a corrected form can be sent again. Then it opens the object's page.
 * @param {string[]} collection @param {string} nameAttribute @param {Data} attributes
 * @param {(path: string[]) => Promise<unknown>} complete
 */
async function createWhole(collection, nameAttribute, attributes, complete) {
  const name = attributes[nameAttribute];
  const path = [...collection, name];
  checkAddressable(path);
  await configure('POST', collection, attributes);
  try {
    await complete(path);
  } catch (error) {
    // Without a clear refusal it may have been enabled, and may already hold messages.
    const refused = error instanceof ApiError && error.httpStatus >= 400 && error.httpStatus < 500;
    const undone = refused && (await configure('DELETE', path).catch(() => false));
    throw undone ? error : new Error(`${name} was created, but may be incomplete. ${describe(error)}`);
  }
  toast(`Created ${name}.`);
  go(href(path));
}

/** @param {string} text */
const lines = (text) => [...new Set(text.split('\n').map((line) => line.trim()).filter(Boolean))];

/** @param {string[]} collection That of queues, or of topic endpoints. */
export function newEndpoint(collection) {
  const isQueue = collection[2] === 'queues';
  const [nameAttribute, quotaAttribute] = isQueue ? ['queueName', 'maxMsgSpoolUsage'] : ['topicEndpointName', 'maxSpoolUsage'];
  const content = [
    field('Name', input('name', { required: true })),
    isQueue && field('Subscriptions', h('textarea', { name: 'topics', rows: 3, placeholder: 'orders/>', spellcheck: 'false' }),
      'One topic on each line. * stands for one level, and > at the end for all that follow.'),
    h('div', { class: 'pair' },
      field('Consumers', select('accessType', [['exclusive', 'One at a time'], ['non-exclusive', 'Shared by all']])),
      field('Quota in MB', input('quota', { type: 'number', min: 0, value: 5000, required: true }))),
  ];
  ask({ title: isQueue ? 'New queue' : 'New topic endpoint', content, verb: 'Create' }, ({ name, topics = '', accessType, quota }) =>
    createWhole(collection, nameAttribute, { [nameAttribute]: name.trim(), accessType, [quotaAttribute]: Number(quota), permission: isQueue ? 'consume' : 'modify-topic' }, async (path) => {
      for (const subscriptionTopic of lines(topics)) await configure('POST', [...path, 'subscriptions'], { subscriptionTopic });
      await configure('PATCH', path, { ingressEnabled: true, egressEnabled: true });
    }));
}

/** @param {string[]} collection */
export function newWebhook(collection) {
  const content = [
    field('Name', input('name', { required: true })),
    field('Queue', input('queue', { required: true }), 'An existing queue, whose messages are to be posted.'),
    field('URL', input('url', { type: 'url', required: true, pattern: '\\s*[hH][tT][tT][pP][sS]?://.+', placeholder: 'https://billing.example/orders' }),
      'Headers, authentication and retries can be set afterwards.'),
  ];
  ask({ title: 'New webhook', content, verb: 'Create' }, async ({ name, queue, url }) => {
    const to = new URL(url);
    const tlsEnabled = to.protocol === 'https:';
    if (to.username || to.password) throw new Error('Leave the credentials out of the URL, and set them on its REST consumer afterwards.');
    await configure('GET', [...collection.slice(0, 2), 'queues', queue.trim()]);
    await createWhole(collection, 'restDeliveryPointName', { restDeliveryPointName: name.trim() }, async (path) => {
      await configure('POST', [...path, 'restConsumers'], {
        restConsumerName: 'main', enabled: true, tlsEnabled, remoteHost: to.hostname.replace(/^\[|\]$/g, ''), remotePort: Number(to.port || (tlsEnabled ? 443 : 80)),
      });
      await configure('POST', [...path, 'queueBindings'], { queueBindingName: queue.trim(), postRequestTarget: to.pathname + to.search });
      await configure('PATCH', path, { enabled: true });
    });
  });
}

const services = [['MQTT', 'serviceMqttPlainText'], ['AMQP', 'serviceAmqpPlainText'], ['REST', 'serviceRestIncomingPlainText']];

/** @param {string[]} collection */
export function newVpn(collection) {
  const content = [
    h('div', { class: 'pair' },
      field('Name', input('name', { required: true })),
      field('Quota in MB', input('quota', { type: 'number', min: 0, value: 5000, required: true }))),
    h('div', { class: 'pair' }, services.map(([label, service]) => field(`${label} port`, input(service, { type: 'number', min: 1, max: 65535, placeholder: 'off' })))),
    h('div', { class: 'pair' },
      field('First client username', input('username', { required: true })),
      field('Its password', input('password', { type: 'password', required: true, autocomplete: 'new-password' }))),
    h('p', { class: 'muted' }, 'These ports have no TLS. SMF clients choose a VPN by its name, on the port that all share.'),
  ];
  ask({ title: 'New message VPN', content, verb: 'Create' }, (values) =>
    createWhole(collection, 'msgVpnName', { msgVpnName: values.name.trim(), maxMsgSpoolUsage: Number(values.quota) }, async (path) => {
      await configure('PATCH', [...path, 'clientProfiles', 'default'], {
        allowGuaranteedMsgSendEnabled: true, allowGuaranteedMsgReceiveEnabled: true, allowGuaranteedEndpointCreateEnabled: true,
        allowTransactedSessionsEnabled: true, allowSharedSubscriptionsEnabled: true,
      });
      const [clientUsername, user] = [values.username.trim(), { password: values.password, enabled: true }];
      if (clientUsername === 'default') await configure('PATCH', [...path, 'clientUsernames', clientUsername], user);
      else await configure('POST', [...path, 'clientUsernames'], { clientUsername, ...user });
      const ports = services.flatMap(([, service]) => (values[service] ? [[`${service}Enabled`, true], [`${service}ListenPort`, Number(values[service])]] : []));
      await configure('PATCH', path, { enabled: true, ...Object.fromEntries(ports) });
    }));
}
