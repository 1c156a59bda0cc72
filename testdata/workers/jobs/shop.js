import { appendFileSync, existsSync } from 'node:fs';

class GatewayTimeout extends Error {
  name = 'GatewayTimeout';
}

// JavaScript has no larger integer that it writes exactly.
export const order = (number) => ({ order: number, account: Number.MAX_SAFE_INTEGER });

export function charge({ order, account }) {
  if (order % 3 === 0) throw new RangeError(`no exponent for the currency of order ${order}`);
  if (!existsSync('gateway-is-back')) throw new GatewayTimeout(`the gateway timed out on order ${order}`);
  appendFileSync('charged', `${order} ${account}\n`);
}
