// Publishes and subscribes through the management port, as the operator.

import { act, describe, open, parse } from '../lib/api.js';
import { h, show, update } from '../lib/dom.js';
import { counted, time } from '../lib/format.js';
import { refreshing } from '../lib/view.js';
import { content, preview } from '../parts/content.js';
import { dialog, form, submitButton } from '../parts/dialog.js';
import { button, card, empty, field, header, input, link, name, protocolBadge, select } from '../parts/widgets.js';
import { deliveryModes } from './explain.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {import('../lib/view.js').View} View */

const maxShown = 50;

/** @param {string} text */
function parseProperties(text) {
  const entries = text.split('\n').filter((line) => line.trim()).map((line) => {
    const [key, value] = line.split(/=(.*)/s, 2);
    if (value === undefined || !key.trim()) throw new Error(`The property "${line.trim()}" is not name=value.`);
    return [key.trim(), value.trim()];
  });
  const properties = Object.fromEntries(entries);
  if (Object.keys(properties).length < entries.length) throw new Error('Two properties have the same name.');
  return properties;
}

/** @param {View} view */
function publisher(view) {
  const outcome = h('div', { role: 'status' });
  const payload = h('textarea', { rows: 5, name: 'payload', spellcheck: 'false' }, '{"greeting": "hello"}');
  let published = 0;
  return form([
    field('Topic', input('topic', { required: true, value: view.query.topic ?? 'try/me' }), 'For the queue q, write #P2P/QUE/q.'),
    field('Payload', payload),
    h('div', { class: 'pair' }, field('Delivery mode', select('deliveryMode', deliveryModes)), field('Content type', input('contentType', { placeholder: 'text/plain' }))),
    h('div', { class: 'pair' },
      field('Lifetime in ms', input('timeToLive', { type: 'number', min: 0, placeholder: 'unlimited' })), field('Correlation id', input('correlationId', { placeholder: 'optional' }))),
    field('Properties', h('textarea', { name: 'properties', rows: 2, placeholder: 'region=eu', spellcheck: 'false' }), 'One name=value on each line.'),
    outcome,
  ], submitButton('Publish'), async ({ topic, deliveryMode, contentType, timeToLive, correlationId, properties }) => {
    show(outcome);
    const { matched } = await act([...view.vpn, 'publish'], {
      topic, deliveryMode, contentType, correlationId, payload: payload.value, timeToLive: Number(timeToLive), userProperties: parseProperties(properties),
    });
    show(outcome, h('p', { class: matched ? 'notice good' : 'notice warn' },
      `Published message ${++published}${matched ? '' : ', but no subscription matched it'}. `, link('Explain its route', [...view.vpn, 'explain'], { topic, deliveryMode })));
  });
}

/** Passes on a stream's lines as they come, until it ends. @param {Response} response @param {(lines: string[]) => void} take */
async function readLines(response, take) {
  const reader = /** @type {NonNullable<Response['body']>} */ (response.body).pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = '', chunk = await reader.read(); !chunk.done; chunk = await reader.read()) {
    const lines = (rest + chunk.value).split('\n');
    rest = lines.pop() ?? '';
    take(lines.filter(Boolean));
  }
}

/** @param {Data} message @param {number} number @param {number} at */
function arrival(message, number, at) {
  const inspect = () => dialog('Message', (close) => [content(message), h('footer', {}, h('div', { class: 'actions' }, button('Close', close, 'primary')))], 'wide');
  return h('li', { 'data-key': number }, h('button', { type: 'button', onclick: inspect },
    h('span', {}, protocolBadge(message.protocol), name(message.destination), h('small', {}, time(at / 1000))), preview(message)));
}

/** @param {View} view */
function subscriber(view) {
  const [status, arrivals] = [h('span'), h('div', {}, empty('Subscribe, and messages appear here as they are published.'))];
  const [filter, toggle] = [input('filter', { required: true, value: 'try/>', 'aria-label': 'Topic filter' }), submitButton('Subscribe')];
  /** @type {AbortController | undefined} */
  let listening;

  /** @param {Response} response @param {AbortSignal} stopped */
  async function listen(response, stopped) {
    /** @type {{line: string, number: number, at: number}[]} */
    let latest = [];
    let [received, drawn] = [0, -1];
    const draw = () => {
      if (drawn === received) return;
      drawn = received;
      update(status, `${counted(received, 'message')}${received > maxShown ? `, the last ${maxShown} shown` : ''}`);
      update(arrivals, received ? h('ol', { class: 'arrivals' }, latest.map(({ line, number, at }) => arrival(parse(line), number, at)).reverse()) : empty('Listening…'));
    };
    const drawing = setInterval(() => refreshing.paused || draw(), 250);
    draw();
    const cause = await readLines(response, (lines) => {
      latest = [...latest, ...lines.map((line) => ({ line, number: ++received, at: Date.now() }))].slice(-maxShown);
    }).then(() => 'The broker ended it.', describe);
    clearInterval(drawing);
    draw();
    if (!stopped.aborted) arrivals.prepend(h('p', { class: 'notice warn', role: 'alert' }, `The subscription has ended. ${cause}`));
    [listening, toggle.textContent, filter.readOnly] = [undefined, 'Subscribe', false];
  }

  const control = form(filter, toggle, async () => {
    if (listening) return listening.abort();
    const stopping = new AbortController();
    const signal = AbortSignal.any([view.signal, stopping.signal]);
    const response = await open('GET', 'monitor', [...view.vpn, 'tap'], { query: { topic: filter.value.trim() }, signal });
    [listening, toggle.textContent, filter.readOnly] = [stopping, 'Stop', true];
    listen(response, signal);
  });
  control.className = 'inline';
  return card('Subscribe', [control, arrivals], status);
}

/** @param {View} view */
export function tryIt(view) {
  view.show(
    header('Try it', { about: 'These are real messages, and no ACL applies to them. Subscribing takes nothing from any queue.' }),
    h('div', { class: 'columns top' }, card('Publish', publisher(view)), subscriber(view)));
}
