// Shows what is in a message, as the API's msgContents and tap describe it.

import { h } from '../lib/dom.js';
import { bytes, count, time } from '../lib/format.js';
import { button, facts, name, protocolBadge, table } from './widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

const maxShownCharacters = 100_000;
const maxShownBytes = 4096;

/** @param {string} base64 */
const decode = (base64) => Uint8Array.from(atob(base64), (character) => character.charCodeAt(0));

/** Indents JSON by its tokens, as parsing and printing it would round numbers and drop repeated keys. @param {string} text */
function indented(text) {
  try {
    JSON.parse(text);
  } catch {
    return text;
  }
  let depth = 0;
  const line = () => `\n${'  '.repeat(Math.min(depth, 32))}`;
  return text.replace(/"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|\s+/g, (token) => {
    if (token === '{' || token === '[') {
      depth++;
      return token + line();
    } else if (token === '}' || token === ']') {
      depth--;
      return line() + token;
    }
    return token === ',' ? `,${line()}` : token === ':' ? ': ' : token.trim();
  });
}

/** @param {Uint8Array} data */
function hexDump(data) {
  const lines = [];
  for (let at = 0; at < data.length; at += 16) {
    const row = [...data.subarray(at, at + 16)];
    const hex = row.map((byte) => byte.toString(16).padStart(2, '0')).join(' ');
    lines.push(`${at.toString(16).padStart(4, '0')}  ${hex.padEnd(47)}  ${String.fromCharCode(...row).replace(/[^ -~]/g, '.')}`);
  }
  return lines.join('\n');
}

/** @param {Data} message */
export const preview = (message) =>
  h('bdi', { class: 'preview' }, message.payloadEncoding === 'base64' ? `${bytes(message.attachmentSize)} of binary data` : message.payload?.slice(0, 200));

/** @param {Data} message */
function download(message) {
  const content = message.payloadEncoding === 'base64' ? decode(message.payload) : message.payload;
  const url = URL.createObjectURL(new Blob([content], { type: 'application/octet-stream' }));
  h('a', { href: url, download: `message-${message.msgId ?? 'payload'}.bin` }).click();
  setTimeout(() => URL.revokeObjectURL(url), 10_000);
}

/** @param {Data} message */
function payload(message) {
  const binary = message.payloadEncoding === 'base64';
  const shown = message.payload.slice(0, binary ? Math.ceil(maxShownBytes / 3) * 4 : maxShownCharacters);
  return [
    h('header', {}, h('h3', {}, 'Payload'), !message.payloadTruncated && button('Download', () => download(message), 'small')),
    h('pre', { class: binary ? 'payload hex' : 'payload', tabindex: 0 }, binary ? hexDump(decode(shown)) : indented(shown)),
    (message.payloadTruncated || shown.length < message.payload.length) && h('p', { class: 'muted' }, `This is only the start of ${bytes(message.attachmentSize)}.`),
  ];
}

/** @param {Data} message */
export function content(message) {
  /** @param {string} value */
  const text = (value) => value && name(value);
  /** @type {Data[]} */
  const properties = message.userProperties ?? [];
  return h('div', { class: 'message' },
    facts([
      ['Topic', text(message.destination)],
      ['Dead', message.deadReason && [message.deadReason, ' in ', name(message.deadFrom)]],
      ['Publisher', (message.protocol || message.publisherName) && [protocolBadge(message.protocol), ' ', name(message.publisherName)]],
      ['Delivery mode', message.deliveryMode],
      ['Stored', time(message.spooledTime ?? 0)],
      ['Expires', time(message.expiryTime ?? 0)],
      ['Held back until', time(message.deliveryEligibleTime ?? 0)],
      ['Size', `${count(message.attachmentSize)} bytes`],
      ['Priority', message.priority],
      ['Failed deliveries', message.redeliveryCount || ''],
      ['Partition key', text(message.partitionKey)],
      ['Content type', text([message.contentType, message.contentEncoding].filter(Boolean).join(', '))],
      ['Type', text(message.applicationMsgType)],
      ['Message id', text(message.applicationMsgId)],
      ['Correlation id', text(message.correlationId)],
      ['Reply to', text(message.replyTo)],
    ]),
    properties.length > 0 && table([
      ['Property', (p) => name(p.name)],
      ['Type', (p) => h('span', { class: 'muted' }, p.type)],
      ['Value', (p) => name(typeof p.value === 'string' ? p.value : JSON.stringify(p.value))],
    ], properties, () => undefined, ''),
    'payload' in message ? payload(message) : h('p', { class: 'notice' }, 'Payloads and properties need the read-write level in this message VPN.'));
}
