import { monitor } from '../lib/api.js';
import { h, update } from '../lib/dom.js';
import { bytes, compact, counted, MB, protocolName, rate, total } from '../lib/format.js';
import { chart, rateChart, record } from '../parts/chart.js';
import { drawFlow, readFlow } from '../parts/flow.js';
import { badge, card, header, link, tiles } from '../parts/widgets.js';

/** @typedef {import('../lib/view.js').View} View */
/** @typedef {import('../lib/api.js').Data} Data */

/** It stands for no quota, as the disk is the nearer limit. */
const largestQuotaMB = 6_000_000;

/** Other pages call this too, so that the charts have no gap. @param {View} view */
export async function sampleVpn(view) {
  const { data, collections } = await monitor(view.vpn, { select: '-authentication*' }, view.signal);
  return { vpn: data, collections, samples: record(view.vpn, data) };
}

/** @param {Data} vpn */
function ports(vpn) {
  return [['MQTT', 'Mqtt'], ['AMQP', 'Amqp'], ['REST', 'RestIncoming']].flatMap(([label, protocol]) =>
    [['', 'PlainText'], [' TLS', 'Tls']]
      .filter(([, transport]) => vpn[`service${protocol}${transport}Up`])
      .map(([suffix, transport]) => badge(`${label}${suffix} :${vpn[`service${protocol}${transport}ListenPort`]}`)));
}

/** @param {Record<string, number>} byProtocol */
function commonest(byProtocol) {
  const all = Object.entries(byProtocol).filter(([, n]) => n).sort((a, b) => b[1] - a[1]);
  const others = total(Object.fromEntries(all.slice(2)));
  return [...all.slice(0, 2).map(([protocol, n]) => `${compact(n)} ${protocolName(protocol)}`), others && `${compact(others)} more`].filter(Boolean).join(', ') || 'none connected';
}

/** @param {View} view */
export function overview(view) {
  const [state, figures, picture] = [h('div', { class: 'actions' }), h('div', { class: 'page' }), h('div')];
  view.show(header('Overview', { actions: state }), figures, picture);
  view.poll(async () => {
    const [{ vpn, collections, samples }, flow] = await Promise.all([sampleVpn(view), readFlow(view)]);
    update(state, ports(vpn), vpn.state === 'up' ? badge('Up', 'good') : badge('Disabled', 'bad'));
    update(figures,
      tiles([
        ['Messages in', rate(vpn.rxMsgRate), `${compact(vpn.dataRxMsgCount)} in all`],
        ['Messages out', rate(vpn.txMsgRate), `${compact(vpn.dataTxMsgCount)} in all`],
        ['Clients', link(compact(collections.clients.count), [...view.vpn, 'clients']), commonest(vpn.clientCountByProtocol)],
        ['Stored', link(compact(vpn.msgSpoolMsgCount), [...view.vpn, 'queues']), counted(collections.queues.count, 'queue')],
        ['Discarded', link(compact(vpn.discardedRxMsgCount + vpn.discardedTxMsgCount), [...view.vpn, 'discards']), `${compact(vpn.discardedRxMsgCount)} on arrival`],
      ]),
      h('div', { class: 'columns' }, rateChart(samples),
        chart(vpn.maxMsgSpoolUsage < largestQuotaMB ? `Spool, of ${bytes(vpn.maxMsgSpoolUsage * MB)}` : 'Spool', samples, [['msgSpoolUsage', 'Used', 'third']], true)));
    update(picture, card('Message flow', drawFlow(view.vpn, vpn, flow), flow.partial ? 'The busiest of the last minute' : 'The last minute'));
  }, 1000);
}
