// The picture of a VPN's traffic: publishers by protocol, topics, endpoints, consumers by protocol.

import { ApiError, monitor } from '../lib/api.js';
import { h, svg } from '../lib/dom.js';
import { compact, counted, protocolName, rate, total } from '../lib/format.js';
import { href } from '../lib/view.js';
import { empty, link } from './widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {{id: string, column: number, label: string, detail: string, classes: string, address: string, y: number}} Box */
/** @typedef {{from: Box, to: Box, perSecond: number, protocol: string}} Pipe */

const maxStreams = 12;
const maxEndpoints = 10;
const rowPx = 46;
/** Each column's heading, left edge and width, in percent. @type {[string, number, number][]} */
const columns = [['Publishers', 0, 13], ['Topics', 22, 26], ['Queues', 57, 21], ['Consumers', 87, 13]];

/** @param {Data} stream @returns {string[]} Each as its collection, a slash and its name. */
const endpointsOf = (stream) => [
  ...stream.queueNames.map((/** @type {string} */ name) => `queues/${name}`),
  ...stream.topicEndpointNames.map((/** @type {string} */ name) => `topicEndpoints/${name}`),
];

/** @param {string} endpoint */
const stepsOf = (endpoint) => endpoint.split(/\/(.*)/s, 2);

/** Reads the busiest streams, and the endpoints that they reach. @param {import('../lib/view.js').View} view */
export async function readFlow(view) {
  const { data, meta } = await monitor([...view.vpn, 'streams'], { count: maxStreams }, view.signal);
  const streams = /** @type {Data[]} */ (data);
  const reached = [...new Set(streams.flatMap(endpointsOf))];
  /** @type {Map<string, Data>} */
  const endpoints = new Map();
  await Promise.all(reached.slice(0, maxEndpoints).map((endpoint) =>
    monitor([...view.vpn, ...stepsOf(endpoint)], { select: 'depth,txMsgRate,bindCount,bindCountByProtocol' }, view.signal).then(
      (answer) => endpoints.set(endpoint, answer.data),
      (error) => {
        if (!(error instanceof ApiError && error.httpStatus === 400)) throw error; // else it has just been deleted
      })));
  return { streams, endpoints, partial: meta.count > streams.length || reached.length > maxEndpoints };
}

/** @param {string[]} vpnPath @param {Data} vpn @param {Awaited<ReturnType<readFlow>>} flow */
function connect(vpnPath, vpn, { streams, endpoints }) {
  /** @type {Map<string, Box>} */
  const boxes = new Map();
  /** @type {Map<string, Pipe>} */
  const pipes = new Map();
  /** @param {number} column @param {string} key @param {string} label @param {string} detail @param {string} address */
  const box = (column, key, label, detail, address, classes = '') => {
    const id = `${column} ${key}`;
    const found = boxes.get(id) ?? { id, column, label, detail, address, classes, y: 0 };
    boxes.set(id, found);
    return found;
  };
  /** @param {Box} from @param {Box} to @param {number} perSecond @param {string} protocol */
  const pipe = (from, to, perSecond, protocol) => {
    const id = JSON.stringify([from.id, to.id, protocol]);
    pipes.set(id, { from, to, protocol, perSecond: perSecond + (pipes.get(id)?.perSecond ?? 0) });
  };
  /** @param {number} column @param {string} protocol */
  const clients = (column, protocol) =>
    box(column, protocol, protocolName(protocol), rate(vpn[column ? 'txMsgRateByProtocol' : 'rxMsgRateByProtocol'][protocol]),
      href([...vpnPath, 'clients'], { show: protocol }), `side ${protocol}`);

  for (const stream of streams) {
    const { protocol, topic, rxMsgRate } = stream;
    const subscribers = Object.entries(/** @type {Record<string, number>} */ (stream.subscriberCountByProtocol)).filter(([, n]) => n);
    const unheard = !subscribers.length && !endpointsOf(stream).length;
    const topicRate = streams.reduce((sum, other) => sum + (other.topic === topic ? other.rxMsgRate : 0), 0);
    const topicBox = box(1, topic, topic, unheard ? 'no subscriber' : rate(topicRate), href([...vpnPath, 'explain'], { topic }), unheard ? 'attention' : '');
    pipe(clients(0, protocol), topicBox, rxMsgRate, protocol);
    for (const id of endpointsOf(stream)) {
      const endpoint = endpoints.get(id);
      if (!endpoint) continue;
      const detail = `${compact(endpoint.depth)} held${endpoint.bindCount ? '' : ', no consumer'}`;
      pipe(topicBox, box(2, id, stepsOf(id)[1], detail, href([...vpnPath, ...stepsOf(id)]), endpoint.bindCount ? '' : 'attention'), rxMsgRate, protocol);
    }
    if (subscribers.length) {
      const direct = box(2, '', 'Subscribers', 'no queue', href([...vpnPath, 'clients']), 'direct');
      pipe(topicBox, direct, rxMsgRate, protocol);
      for (const [to, n] of subscribers) pipe(direct, clients(3, to), rxMsgRate * n, to);
    }
  }
  for (const [id, endpoint] of endpoints) {
    const from = /** @type {Box} */ (boxes.get(`2 ${id}`));
    for (const [to, n] of Object.entries(endpoint.bindCountByProtocol)) {
      if (n) pipe(from, clients(3, to), (endpoint.txMsgRate * n) / total(endpoint.bindCountByProtocol), to);
    }
  }
  return { boxes: [...boxes.values()], pipes };
}

/**
 * Puts each box near those that feed it, and returns the height. Rates play no part, so that boxes keep still.
 * @param {Box[]} boxes @param {Pipe[]} pipes
 */
function place(boxes, pipes) {
  const stacks = columns.map((_, column) => boxes.filter((box) => box.column === column));
  const height = rowPx * Math.max(...stacks.map((stack) => stack.length));
  /** @param {Box} box */
  const pull = (box) => {
    const sources = pipes.filter(({ to }) => to === box);
    return Math.round(sources.reduce((sum, { from }) => sum + from.y, 0) / Math.max(1, sources.length));
  };
  for (const stack of stacks) {
    stack.sort((a, b) => pull(a) - pull(b) || a.id.localeCompare(b.id));
    stack.forEach((box, i) => (box.y = (height * (i + 0.5)) / stack.length));
  }
  return { height, ordered: stacks.flat() };
}

/** @param {string} id @param {Pipe} pipe @param {number} busiest */
function drawPipe(id, { from, to, perSecond, protocol }, busiest) {
  const [start, end] = [columns[from.column][1] + columns[from.column][2], columns[to.column][1]];
  const d = `M${start} ${from.y}C${(start + end) / 2} ${from.y} ${(start + end) / 2} ${to.y} ${end} ${to.y}`;
  return svg('g', { 'data-key': id, class: protocol },
    svg('path', { class: 'pipe', d, 'stroke-width': (2 + 12 * Math.sqrt(perSecond / busiest)).toFixed(1) }),
    perSecond > 0 && svg('path', { class: 'current', d }));
}

/** @param {string[]} vpnPath @param {Data} vpn @param {Awaited<ReturnType<readFlow>>} flow */
export function drawFlow(vpnPath, vpn, flow) {
  if (!flow.streams.length) return empty('Nothing has been published in the last minute. ', link('Publish a message', [...vpnPath, 'try']), ' to see it here.');
  const { boxes, pipes } = connect(vpnPath, vpn, flow);
  const all = [...pipes.values()];
  const { height, ordered } = place(boxes, all);
  const busiest = Math.max(1, ...all.map(({ perSecond }) => perSecond));
  /** @param {number} column */
  const across = (column) => ({ left: `${columns[column][1]}%`, width: `${columns[column][2]}%` });
  /** @param {Box} box */
  const spoken = (box) => {
    const onward = all.filter(({ from }) => from === box).map(({ to }) => to.label);
    return `${box.label}: ${box.detail}${onward.length ? `, to ${counted(onward.length, 'place')}: ${onward.join(', ')}` : ''}`;
  };
  return h('div', { class: 'scrolls' }, h('div', { class: 'flow' },
    h('div', { class: 'headings' }, columns.map(([heading], column) => h('span', { style: across(column) }, heading))),
    h('div', { class: 'canvas', style: { height: `${height}px` } },
      svg('svg', { viewBox: `0 0 100 ${height}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, [...pipes].map(([id, pipe]) => drawPipe(id, pipe, busiest))),
      ordered.map((box) => h('a', {
        'data-key': box.id, class: `box ${box.classes}`, href: box.address, title: box.label, 'aria-label': spoken(box), style: { ...across(box.column), top: `${box.y}px` },
      }, h('bdi', {}, box.label), h('small', {}, box.detail))))));
}
