// Charts of what this tab has seen. The broker keeps no history.

import { h, svg } from '../lib/dom.js';
import { bytes, compact, duration } from '../lib/format.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {{at: number, data: Data}} Sample */
/** @typedef {[attribute: string, label: string, colour: string]} Series */

const [shortestMs, longestMs] = [30_000, 600_000];
/** Samples further apart than this are not joined. */
const gapMs = 20_000;
const charted = ['rxMsgRate', 'txMsgRate', 'msgSpoolUsage', 'depth'];

/** @type {Map<string, Sample[]>} */
const histories = new Map();

/** Adds an object's figures to its history, and returns that. @param {string[]} path @param {Data} data */
export function record(path, data) {
  const [key, at] = [JSON.stringify(path), Date.now()];
  for (const [other, samples] of histories) if (at - samples[samples.length - 1].at > longestMs) histories.delete(other);
  const samples = (histories.get(key) ?? []).filter((sample) => at - sample.at <= longestMs);
  samples.push({ at, data: Object.fromEntries(charted.map((attribute) => [attribute, data[attribute]])) });
  histories.set(key, samples);
  return samples;
}

/** Returns a top for the axis whose half is a round number too. @param {number} highest @param {number} base */
function axisTop(highest, base) {
  const unit = base ** Math.floor(Math.log(Math.max(1, highest)) / Math.log(base));
  const tens = 10 ** Math.floor(Math.log10(Math.max(1, highest / unit)));
  return Math.max(2, unit * tens * ([1, 2, 3, 4, 6, 8].find((step) => step * tens * unit >= highest && (step * tens * unit) % 2 === 0) ?? 10));
}

/** @param {string} title @param {Sample[]} samples @param {Series[]} series @param {boolean} [inBytes] */
export function chart(title, samples, series, inBytes) {
  const format = inBytes ? bytes : compact;
  const last = samples[samples.length - 1];
  const spanMs = Math.min(longestMs, Math.max(shortestMs, last.at - samples[0].at));
  const top = axisTop(Math.max(...samples.flatMap(({ data }) => series.map(([attribute]) => data[attribute]))), inBytes ? 1024 : 10);

  /** @type {Sample[][]} */
  const runs = [];
  samples.forEach((sample, i) => (i && sample.at - samples[i - 1].at < gapMs ? runs[runs.length - 1].push(sample) : runs.push([sample])));
  /** @param {Sample} sample */
  const x = ({ at }) => (100 - (100 * (last.at - at)) / spanMs).toFixed(2);
  /** @param {Sample[]} run @param {string} attribute */
  const points = (run, attribute) => run.map((sample) => `${x(sample)},${(100 - (100 * sample.data[attribute]) / top).toFixed(2)}`).join(' ');

  return h('section', { class: 'card' },
    h('header', {}, h('h2', {}, title),
      h('div', { class: 'legend' }, series.map(([attribute, label, colour]) => h('span', { class: colour }, `${label} `, h('b', {}, format(last.data[attribute])))))),
    h('div', { class: 'chart', role: 'img', 'aria-label': `${title}, over the last ${duration(Math.round(spanMs / 1000))}` },
      h('div', { class: 'y-axis' }, [top, top / 2, 0].map((value) => h('span', {}, format(value)))),
      svg('svg', { viewBox: '0 0 100 100', preserveAspectRatio: 'none' },
        svg('path', { class: 'grid', d: 'M0 0H100M0 50H100M0 100H100' }),
        series.map(([attribute, , colour]) => svg('g', { class: colour },
          svg('path', { class: 'area', d: runs.map((run) => `M${x(run[0])},100 ${points(run, attribute)} V100Z`).join('') }),
          svg('path', { class: 'line', d: runs.map((run) => `M${points(run, attribute)} h0`).join('') })))),
      h('div', { class: 'x-axis' }, h('span', {}, `${duration(Math.round(spanMs / 1000))} ago`), h('span', {}, 'now'))));
}

/** @param {Sample[]} samples */
export const rateChart = (samples) => chart('Messages per second', samples, [['rxMsgRate', 'In', 'first'], ['txMsgRate', 'Out', 'second']]);
