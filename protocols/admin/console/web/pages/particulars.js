// What the schema cannot say about a kind of object. A kind that is not here still has its pages.

import { bytes, count, rate, total } from '../lib/format.js';
import { newVpn, newWebhook } from '../parts/create.js';
import { badge, losses, name } from '../parts/widgets.js';

/** @typedef {import('../parts/widgets.js').Column} Column */
/**
 * @typedef {object} Particulars
 * @property {string} [noun]
 * @property {string} [about]
 * @property {Column[]} [columns] Those of its list, after the name.
 * @property {import('../lib/api.js').Data} [preset] What a new one starts with, in place of the defaults.
 * @property {(collection: string[]) => void} [create]
 * @property {boolean} [runs] It is up or down.
 * @property {boolean} [partsFirst] Its children matter more than its settings.
 */

/** @type {Column} */
const state = ['State', (row) => (row.enabled === false ? badge('disabled') : row.up === false ? badge('down', 'bad') : badge(row.up ? 'up' : 'enabled', 'good'))];

/** @param {string} heading @param {string} attribute @returns {Column} */
const text = (heading, attribute) => [heading, (row) => name(row[attribute]), 'minor'];

/** @param {string} heading @param {string} attribute @returns {Column} */
const right = (heading, attribute) => [heading, (row) => ([true, 'allow'].includes(row[attribute]) ? badge('allowed', 'good') : badge('denied')), 'minor'];

/** By collection. @type {Record<string, Particulars | undefined>} */
export const particulars = {
  msgVpns: {
    about: 'Each is a tenant, with its own ports, usernames, topics and queues.', create: newVpn,
    columns: [
      state, ['Clients', (row) => count(total(row.clientCountByProtocol)), 'number'], ['In', (row) => rate(row.rxMsgRate), 'number minor'],
      ['Out', (row) => rate(row.txMsgRate), 'number minor'], ['Stored', (row) => bytes(row.msgSpoolUsage), 'number minor'],
    ],
  },
  clientUsernames: {
    about: 'Who may connect. A client whose username is not listed counts as "default".',
    columns: [state, text('Client profile', 'clientProfileName'), text('ACL profile', 'aclProfileName')],
  },
  clientProfiles: {
    about: 'Which features a username may use, and its limits.',
    preset: { allowGuaranteedMsgSendEnabled: true, allowGuaranteedMsgReceiveEnabled: true },
    columns: [
      right('Guaranteed publishing', 'allowGuaranteedMsgSendEnabled'), right('Consuming', 'allowGuaranteedMsgReceiveEnabled'),
      right('Creating endpoints', 'allowGuaranteedEndpointCreateEnabled'), right('Transactions', 'allowTransactedSessionsEnabled'),
    ],
  },
  aclProfiles: {
    about: 'From where a username may connect, and which topics it may use. Exceptions invert these defaults.',
    preset: { clientConnectDefaultAction: 'allow' },
    columns: [right('Connecting', 'clientConnectDefaultAction'), right('Publishing', 'publishTopicDefaultAction'), right('Subscribing', 'subscribeTopicDefaultAction')],
  },
  authenticationOauthProfiles: { about: 'The issuers whose tokens clients may log in with.', columns: [state, text('Issuer', 'issuer')] },
  clusteredTopics: { about: 'What matches goes to the queues of every member. A clustered queue needs none.' },
  restDeliveryPoints: {
    noun: 'webhook', about: 'A webhook, or REST delivery point, posts the messages of queues to a web service.', create: newWebhook, runs: true, partsFirst: true,
    columns: [state, text('Last failure', 'lastFailureReason')],
  },
  queueBindings: { runs: true, columns: [state, text('Path', 'postRequestTarget'), text('Last failure', 'lastFailureReason')] },
  restConsumers: {
    runs: true,
    columns: [
      state, ['Host', (row) => row.remoteHost && name(`${row.remoteHost}:${row.remotePort}`), 'minor'], ['Requests', (row) => count(row.httpRequestTxMsgCount), 'number minor'],
      ['Failed', (row) => losses(row.httpResponseErrorRxMsgCount + row.httpRequestTimedOutTxMsgCount), 'number'],
    ],
  },
  mqttSessions: {
    about: 'A session keeps the subscriptions and messages of an MQTT client while it is away.',
    columns: [
      ['State', (row) => (row.clientName ? badge('connected', 'good') : badge(row.enabled ? 'away' : 'disabled'))], text('Owner', 'owner'),
      ['Waiting', (row) => count(row.depth), 'number'], ['Size', (row) => bytes(row.msgSpoolUsage), 'number minor'],
    ],
  },
  requestHeaders: { columns: [text('Value', 'headerValue')] },
  managementUsers: { about: 'Who may use this console and the management API, besides the built-in admin.', columns: [['Global level', (row) => row.globalAccessLevel]] },
  msgVpnAccessLevels: { columns: [['Level', (row) => row.accessLevel]] },
};
