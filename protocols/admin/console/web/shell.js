// What surrounds every page: the choice of VPN, the navigation, and who is logged in.

import { broker } from './lib/api.js';
import { h, show, svg, update } from './lib/dom.js';
import { go, href, refreshing } from './lib/view.js';
import { button, toasts } from './parts/widgets.js';

/** Each has its label, its collection below the VPN, and its icon's path. */
const watching = [
  ['Overview', '', 'M2 10h3l2.5-6 4 12 2.5-6h4'],
  ['Queues', 'queues', 'M3 4h14v3H3zM3 10.5h14M3 14h14M3 17h9'],
  ['Topic endpoints', 'topicEndpoints', 'M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4'],
  ['Clients', 'clients', 'M3 4h14v9H3zM7 17h6M10 13v4'],
  ['MQTT sessions', 'mqttSessions', 'M10 3a7 7 0 100 14 7 7 0 000-14zM10 6v4l3 2'],
  ['Webhooks', 'restDeliveryPoints', 'M8 4H3v13h13v-5M12 3h5v5M17 3l-8 8'],
];
const tools = [
  ['Explain a route', 'explain', 'M2 10h5c3 0 3-5 6-5h4M7 10c3 0 3 5 6 5h4M15 3l2 2-2 2M15 13l2 2-2 2'],
  ['Discards', 'discards', 'M3 6h14M8 6V3h4v3M5 6l1 11h8l1-11'],
  ['Try it', 'try', 'M17 3L3 9l6 2 2 6zM9 11l8-8'],
];
const configuring = [
  ['Usernames', 'clientUsernames', 'M10 3a3 3 0 100 6 3 3 0 000-6zM4 17c0-7 12-7 12 0'],
  ['Client profiles', 'clientProfiles', 'M2 4h16v12H2zM5 8h4M5 12h10M13 8h2'],
  ['ACL profiles', 'aclProfiles', 'M10 2l7 3c0 7-3 11-7 13-4-2-7-6-7-13z'],
  ['OAuth profiles', 'authenticationOauthProfiles', 'M6 10a3.5 3.5 0 100 7 3.5 3.5 0 000-7zM8.5 11L17 3M14 6l2.5 2.5'],
  ['VPN settings', 'settings', 'M3 6h14M3 14h14M7 3v6M13 11v6'],
];
const clustering = [['Clustered topics', 'clusteredTopics', 'M3 10h6M9 10l8-6M9 10h8M9 10l8 6']];
const clusterIcon = 'M8 2h4v4H8zM2 14h4v4H2zM14 14h4v4h-4zM9 6l-5 8M11 6l5 8M6 16h8';
const vpnsIcon = 'M3 3h6v6H3zM11 3h6v6h-6zM3 11h6v6H3zM11 11h6v6h-6z';
const groupIcon = 'M3 3h14v4H3zM3 8h14v4H3zM3 13h14v4H3z';
const managersIcon = 'M4 9h12v8H4zM7 9V6a3 3 0 016 0v3';

export const brand = () => h('span', { class: 'brand' }, h('img', { src: 'console/icon.svg', alt: '', width: 28, height: 28 }), 'Sluice');

/** @param {string} label @param {string[]} path @param {string} icon @param {boolean} current */
const item = (label, path, icon, current) =>
  h('a', { href: href(path), 'aria-current': current && 'page' }, svg('svg', { viewBox: '0 0 20 20', 'aria-hidden': 'true' }, svg('path', { d: icon })), label);

/** @param {import('./lib/api.js').Data} user @param {boolean} inGroup @param {() => void} logOut */
export function openShell(user, inGroup, logOut) {
  const main = h('main', { tabindex: -1 });
  const links = h('nav', { 'aria-label': 'Pages' });
  const chooser = h('select', { onchange: () => go(href(['msgVpns', chooser.value])) });
  const pause = button('Pause updates', () => {
    refreshing.paused = !refreshing.paused;
    pause.textContent = refreshing.paused ? 'Resume updates' : 'Pause updates';
    document.body.classList.toggle('paused', refreshing.paused);
  });
  const menu = button('Menu', () => (menu.ariaExpanded = String(menu.ariaExpanded !== 'true')), 'menu');
  show(document.body,
    button('Skip to the page', () => main.focus(), 'skip'),
    h('aside', {}, h('header', {}, brand(), menu), h('div', { class: 'drawer' },
      h('label', {}, 'Message VPN', chooser), links,
      h('footer', {}, h('p', {}, h('bdi', {}, user.username)), pause, button('Log out', logOut)))),
    main, toasts);

  /** @param {string[]} path The page's. @param {string | undefined} vpn @param {string[]} vpns */
  function point(path, vpn, vpns) {
    const here = path[0] === 'msgVpns' && path[1] === vpn ? (path[2] ?? '') : undefined;
    /** @param {string[][]} items */
    const group = (items) => vpn && items.map(([label, collection, icon]) => item(label, ['msgVpns', vpn, collection].filter(Boolean), icon, collection === here));
    menu.ariaExpanded = 'false';
    update(chooser, vpns.map((name) => h('option', { value: name }, name)));
    chooser.value = vpn ?? '';
    update(links,
      group(watching), vpn && h('h2', {}, 'Investigate'), group(tools), vpn && h('h2', {}, 'Configure'), group(configuring), broker.member && group(clustering),
      h('h2', {}, 'Broker'),
      item('Message VPNs', ['msgVpns'], vpnsIcon, path[0] === 'msgVpns' && path.length === 1),
      inGroup && item('High availability', ['ha'], groupIcon, path[0] === 'ha'),
      broker.member && user.globalAccessLevel !== 'none' && item('Cluster', ['cluster'], clusterIcon, path[0] === 'cluster'),
      user.globalAccessLevel === 'admin' && item('Management users', ['managementUsers'], managersIcon, path[0] === 'managementUsers'));
  }
  return { main, point };
}
