// An endpoint's messages. Looking at them takes none.

import { act, ApiError, broker, monitor } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { bytes, count, counted, time, total } from '../lib/format.js';
import { content, preview } from '../parts/content.js';
import { ask, dialog } from '../parts/dialog.js';
import { list } from '../parts/list.js';
import { badge, button, card, field, input, name, toast } from '../parts/widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */
/** @typedef {import('../lib/view.js').View} View */

const stepSize = 5000;

/**
 * Does an action in steps, until the dialog is closed. It ends at the message that is the
 * newest now, so that it does not chase those that arrive or come back meanwhile.
 * @param {View} view @param {string} action @param {Data} body @param {Element} progress
 * @param {AbortSignal} closed @param {(result: Data) => void} onStep
 */
async function inSteps(view, action, body, progress, closed, onStep) {
  const { data } = await monitor(view.path, { select: 'depth,highestMsgId' });
  let [next, handled] = [data.depth ? (body.fromMsgId ?? 1) : 0, 0];
  while (next && !closed.aborted) {
    show(progress, h('progress', { max: data.depth, value: handled, 'aria-label': 'Progress' }));
    const result = await act([...view.path, action], { toMsgId: data.highestMsgId, ...body, fromMsgId: next, maxMsgCount: stepSize });
    onStep(result);
    [next, handled] = [result.nextMsgId, handled + stepSize];
  }
}

/** @param {View} view @param {() => void} done @param {number} [id] One message, in place of all. */
function redrive(view, done, id) {
  const progress = h('div');
  const parts = [
    h('p', {}, id ? 'If it is dead, it goes' : 'Each dead message goes', ' back to the queue that it came from.'),
    field('Or move to this queue', input('toQueueName', { placeholder: 'optional' }), 'Messages that are not dead then move too.'),
    progress,
  ];
  ask({ title: id ? `Redrive message ${id}` : 'Redrive all messages', content: parts, verb: 'Redrive' }, async ({ toQueueName }, closed) => {
    let moved = 0;
    /** @type {Record<string, number>} */
    const left = {};
    await inSteps(view, 'redriveMsgs', { toQueueName: toQueueName.trim(), ...(id && { fromMsgId: id, toMsgId: id }) }, progress, closed, (result) => {
      moved += result.movedMsgCount;
      for (const [reason, n] of Object.entries(result.leftMsgCountByReason)) left[reason] = (left[reason] ?? 0) + n;
    }).finally(() => {
      show(progress);
      done();
    });
    const outcome = `Moved ${counted(moved, 'message')}.`;
    if (total(left)) throw new Error(`${outcome} Left here: ${Object.entries(left).map(([reason, n]) => `${count(n)} (${reason})`).join(', ')}.`);
    toast(outcome);
  });
}

/** @param {View} view @param {() => void} done */
function purge(view, done) {
  const progress = h('div');
  const parts = [h('p', {}, 'Every message now in ', name(view.path[3]), broker.member && ' on this member', ' will be gone for good.'), progress];
  ask({ title: 'Delete all messages?', content: parts, verb: 'Delete all', dangerous: true }, async (_, closed) => {
    let deleted = 0;
    await inSteps(view, 'deleteMsgs', {}, progress, closed, (result) => (deleted += result.deletedMsgCount)).finally(done);
    toast(`Deleted ${counted(deleted, 'message')}.`);
  });
}

/** @param {View} view @param {Data} message @param {(() => void) | false} changed False if it cannot be. */
function inspect(view, message, changed) {
  const id = message.msgId;
  dialog(`Message ${id}`, (close) => {
    /** @param {() => void} then */
    const instead = (then) => () => {
      close();
      then();
    };
    /** @param {() => void} done */
    const remove = (done) => ask({ title: `Delete message ${id}?`, content: h('p', {}, 'It will be gone for good.'), verb: 'Delete', dangerous: true },
      () => act([...view.path, 'msgs', String(id), 'delete']).finally(done));
    return [content(message), h('footer', {}, h('div', { class: 'actions' },
      changed && [button('Delete', instead(() => remove(changed)), 'danger'), button('Redrive', instead(() => redrive(view, changed, id)))],
      h('button', { class: 'primary', autofocus: true, onclick: close }, 'Close')))];
  }, 'wide');
}

/** @param {View} view @param {boolean} ofEndpoint A session's can only be looked at. */
export async function messages(view, ofEndpoint = true) {
  const mayRead = await monitor([...view.path, 'msgContents'], { count: 1, select: 'msgId' }, view.signal).then(() => true, (error) => {
    if (error instanceof ApiError && error.httpStatus === 403) return false;
    throw error;
  });
  const path = [...view.path, mayRead ? 'msgContents' : 'msgs'];
  /** If the message has gone since it was listed, its start is still worth showing. @param {Data} row */
  const open = async (row) =>
    inspect(view, row.payloadTruncated ? await monitor([...path, String(row.msgId)]).then((whole) => whole.data, () => row) : row, ofEndpoint && refresh);
  const { element, refresh } = list(view, {
    path, size: 25, everyMs: Infinity, key: (row) => row.msgId, search: ['destination', 'Search by topic'], ifEmpty: 'It holds no messages.',
    tools: [
      button('Refresh', () => refresh()), ofEndpoint && [button('Redrive all', () => redrive(view, refresh)), button('Delete all', () => purge(view, refresh), 'danger')],
    ],
    columns: [
      ['Id', (row) => button(String(row.msgId), () => open(row), 'link', `Open message ${row.msgId}`), 'tight'],
      ['Stored', (row) => time(row.spooledTime), 'minor tight'],
      ['Topic', (row) => h('span', { class: 'with-badges' }, name(row.destination), row.deadReason && badge(row.deadReason, 'warn'), row.awaitingAck && badge('with a consumer'))],
      ['Payload', preview, 'minor fills'],
      ['Size', (row) => bytes(row.attachmentSize), 'number'],
    ],
  });
  return card(ofEndpoint ? '' : 'Messages', element);
}
