// Logs in, and then opens the page that the address names.

import { ApiError, broker, forgetCredentials, monitorAll } from './lib/api.js';
import { show } from './lib/dom.js';
import { href, View } from './lib/view.js';
import { logIn } from './login.js';
import { client, clients } from './pages/clients.js';
import { cluster } from './pages/cluster.js';
import { discards } from './pages/discards.js';
import { endpoint } from './pages/endpoint.js';
import { endpoints } from './pages/endpoints.js';
import { explain } from './pages/explain.js';
import { highAvailability, readGroup } from './pages/ha.js';
import { collection, object, vpnSettings } from './pages/objects.js';
import { overview, sampleVpn } from './pages/overview.js';
import { session } from './pages/session.js';
import { tryIt } from './pages/try.js';
import { onlyThisMember, warnings } from './parts/member.js';
import { openShell } from './shell.js';

/**
 * The pages below a VPN, with * for a name. Any other path is shown from the API's schema.
 * @type {Map<string, (view: View) => unknown>}
 */
const pages = new Map(Object.entries({
  '': overview, queues: endpoints, 'queues/*': endpoint, topicEndpoints: endpoints, 'topicEndpoints/*': endpoint,
  clients, 'clients/*': client, 'mqttSessions/*': session, explain, discards, try: tryIt, settings: vpnSettings,
}));

/** Those whose figures differ between a cluster's members. @type {Set<unknown>} */
const localPages = new Set([overview, endpoints, endpoint, clients, session, discards]);

/** Loading anew leaves nothing of what the user saw. */
function logOut() {
  forgetCredentials();
  location.reload();
}

const user = await logIn();
// A user who may not read the whole broker is shown no group.
const inGroup = await readGroup().then((group) => group.role !== 'single', () => false);
const shell = openShell(user, inGroup, logOut);
addEventListener('unauthenticated', logOut);

/** @type {View | undefined} */
let current;
/** @type {string | undefined} */
let vpn;
/** @type {string[]} */
let vpns = [];

/** @param {View} view */
async function visit(view) {
  const { path } = view;
  const inVpn = path[0] === 'msgVpns' && path.length > 1;
  const aboutGroup = path[0] === 'ha';
  try {
    if (!inVpn || !vpns.includes(path[1])) vpns = (await monitorAll(['msgVpns'], { select: 'msgVpnName' }, view.signal)).map((each) => each.msgVpnName);
  } catch (error) {
    // A standby has only the one page.
    if (!inGroup || !(error instanceof ApiError) || error.httpStatus !== 503) throw error;
    if (!aboutGroup) return location.replace(href(['ha']));
    vpns = [];
  }
  vpn = [inVpn ? path[1] : undefined, vpn, 'default', vpns[0]].find((name) => name !== undefined && vpns.includes(name));
  if (!path.length) return location.replace(href(vpn ? ['msgVpns', vpn] : ['msgVpns']));
  shell.point(path, vpn, vpns);

  const page = (aboutGroup && highAvailability) || (path[0] === 'cluster' && (() => cluster(view, user)))
    || (inVpn && pages.get(path.slice(2).map((step, i) => (i % 2 ? '*' : step)).join('/'))) || (path.length % 2 ? collection : object);
  await page(view);
  if (broker.member && localPages.has(page)) view.element.querySelector('.page-header')?.after(onlyThisMember());
  if (inVpn && page !== overview && page !== discards) view.poll(() => sampleVpn(view));
  if (!view.signal.aborted) document.title = `${view.element.querySelector('h1')?.textContent} · Sluice`;
}

function navigate() {
  current?.end();
  const view = (current = new View(location.hash));
  show(shell.main, warnings, view.element);
  // Each arrow key in the choice of VPN opens a page, so the focus must stay there.
  if (!document.activeElement?.matches('aside select')) shell.main.focus({ preventScroll: true });
  scrollTo(0, 0);
  const attempt = () => visit(view).then(() => view.report(view), (error) => {
    view.report(view, error);
    if (error instanceof ApiError && (!error.httpStatus || error.httpStatus >= 500)) setTimeout(() => view.signal.aborted || attempt(), 2000);
  });
  attempt();
}

addEventListener('hashchange', navigate);
navigate();
