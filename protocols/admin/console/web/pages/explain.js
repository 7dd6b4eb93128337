import { monitor } from '../lib/api.js';
import { h, show } from '../lib/dom.js';
import { capitalized, count, counted } from '../lib/format.js';
import { form, submitButton } from '../parts/dialog.js';
import { badge, card, facts, field, header, input, link, name, select, table } from '../parts/widgets.js';

/** @typedef {import('../lib/api.js').Data} Data */

export const deliveryModes = ['persistent', 'non-persistent', 'direct'];

/** @type {Record<string, string>} */
const collections = { queue: 'queues', 'topic endpoint': 'topicEndpoints', client: 'clients' };

/** @param {Data} explanation */
function verdict({ accepted, refusal, matches, matchCount }) {
  const takers = matchCount - matches.filter((/** @type {Data} */ match) => match.refusal).length;
  if (!accepted) return h('p', { class: 'notice bad' }, h('b', {}, 'Refused. '), capitalized(refusal));
  if (!takers) return h('p', { class: 'notice warn' }, h('b', {}, 'Nobody would get it. '), matchCount ? 'Everything that matches would pass it over.' : 'No subscription matches this topic.');
  return h('p', { class: 'notice good' }, h('b', {}, 'Accepted. '), `It would reach ${count(takers)} of ${counted(matchCount, 'subscriber')}.`);
}

/** @param {string[]} vpn @param {Data} explanation */
function answer(vpn, explanation) {
  const { clientUsername, clientProfileName, aclProfileName, aclAllows, accepted, matches, matchCount } = explanation;
  /** @param {Data} match */
  const outcome = (match) => {
    if (match.refusal) return [badge(match.rejectsToSender ? 'rejects it for all' : 'passes it over', match.rejectsToSender ? 'bad' : 'warn'), capitalized(match.refusal)];
    return accepted ? badge(match.hasSelector ? 'takes it if its selector matches' : 'takes it', 'good') : badge('would take it');
  };
  return [
    verdict(explanation),
    card('Publisher', facts([
      ['Username', link(name(clientUsername), [...vpn, 'clientUsernames', clientUsername])],
      ['Client profile', link(name(clientProfileName), [...vpn, 'clientProfiles', clientProfileName])],
      ['ACL profile', h('span', { class: 'with-badges' }, link(name(aclProfileName), [...vpn, 'aclProfiles', aclProfileName]),
        aclAllows ? badge('allows the topic', 'good') : badge('denies the topic', 'bad'))],
    ])),
    card('Matches', table([
      ['Name', (match) => (collections[match.kind] ? link(name(match.name), [...vpn, collections[match.kind], match.name]) : name(match.name))],
      ['Kind', (match) => match.kind, 'minor'],
      ['By subscription', (match) => match.subscriptions.map((/** @type {string} */ topic) => h('div', {}, name(topic)))],
      ['Outcome', (match) => h('span', { class: 'with-badges' }, outcome(match), match.note && h('span', { class: 'muted' }, match.note))],
    ], matches, () => undefined, 'No subscription matches.'), matchCount > matches.length && `The first ${count(matches.length)} of ${count(matchCount)}`),
  ];
}

/** @param {import('../lib/view.js').View} view */
export function explain(view) {
  const { topic, clientUsername, clientId, deliveryMode, size } = view.query;
  const result = h('div', { class: 'page', 'aria-live': 'polite' });
  const question = form([
    field('Topic', input('topic', { required: true, value: topic, placeholder: 'orders/eu/created' }), 'For the queue q, write #P2P/QUE/q.'),
    h('div', { class: 'pair' },
      field('Username', input('clientUsername', { value: clientUsername, placeholder: 'default' })),
      field('MQTT client id', input('clientId', { value: clientId, placeholder: 'optional' })),
      field('Delivery mode', select('deliveryMode', deliveryModes, deliveryMode)),
      field('Size in bytes', input('size', { type: 'number', min: 0, value: size, placeholder: '0' }))),
  ], submitButton('Explain'), async (values) => {
    show(result);
    view.remember(values);
    show(result, answer(view.vpn, (await monitor([...view.vpn, 'routeExplanation'], values)).data));
  });
  view.show(header('Explain a route', { about: 'See where a message would go, and what would stop it. Nothing is published.' }), card('', question), result);
  if (topic) question.requestSubmit();
}
