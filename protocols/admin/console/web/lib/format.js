const whole = new Intl.NumberFormat('en');
const short = new Intl.NumberFormat('en', { notation: 'compact', maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** @param {number} n */
export const compact = (n) => (n < 10_000 ? whole.format(n) : short.format(n));

/** @param {number} n */
export const rate = (n) => `${compact(n)}/s`;

/** @param {number} n @param {string} noun */
export const counted = (n, noun) => `${count(n)} ${noun}${n === 1 ? '' : 's'}`;

export const MB = 1 << 20;

/** Its units are powers of 1,024, as those of quotas are. @param {number} n */
export function bytes(n) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  const value = n / 1024 ** power;
  return `${whole.format(Number(value.toFixed(value < 100 ? 1 : 0)))} ${['B', 'KB', 'MB', 'GB', 'TB'][power]}`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 120) return `${seconds} s`;
  if (seconds < 7200) return `${Math.floor(seconds / 60)} min`;
  return seconds < 172_800 ? `${Math.floor(seconds / 3600)} h` : `${Math.floor(seconds / 86_400)} days`;
}

/** Gives the date only if it is not today's. @param {number} unixSeconds */
export function time(unixSeconds) {
  const at = new Date(unixSeconds * 1000);
  const day = at.toDateString() === new Date().toDateString() ? '' : `${at.toLocaleDateString('sv')} `;
  return unixSeconds ? day + at.toLocaleTimeString('en-GB') : '';
}

/** @param {Record<string, number>} counts */
export const total = (counts) => Object.values(counts).reduce((sum, n) => sum + n, 0);

/** @param {string} text */
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** @param {string} protocol */
export const protocolName = (protocol) => (protocol === 'management' ? 'Operator' : protocol.toUpperCase());

/** Turns an attribute's name into words. @param {string} name */
export function words(name) {
  const spaced = name.replace(/(?<=[a-z])[A-Z0-9]|(?<=[0-9])[A-Z]/g, (letter) => ` ${letter.toLowerCase()}`);
  return capitalized(
    spaced
      .replace(/\b(acl|amqp|ca|dmq|http|jwks|mqtt|rest|smf|tls|ttl|vpn)(s?)\b/g, (_, acronym, plural) => acronym.toUpperCase() + plural)
      .replace(/\bmsg/g, 'message')
      .replace('oauth', 'OAuth')
      .replace('web socket', 'WebSocket'),
  );
}
