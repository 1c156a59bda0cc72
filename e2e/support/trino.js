import { execFileSync } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { inRepository } from './dlqx.js';

export const TRINO = 'http://127.0.0.1:18080';

/** Cells whose tables lie over the site's folders. `urls` can send a cell to another address. */
export function trinoSource(urls = {}) {
  const prefix = `t${randomBytes(6).toString('hex')}`;
  return (cell) => `kind = "trino", url = "${urls[cell] ?? TRINO}", table = "hive.dlq.${prefix}_{cell}", location = "{cell}", first_day = "2026-11-25", usd_per_tb = 5`;
}

export async function createTable(config, cell) {
  const body = execFileSync(inRepository('target/debug/dlqx'), ['ddl', '--config', config, '--env', 'prod', '--cell', cell]);
  let reply = await (await fetch(`${TRINO}/v1/statement`, { method: 'POST', body, headers: { 'x-trino-user': 'tests' } })).json();
  while (reply.nextUri) reply = await (await fetch(reply.nextUri)).json();
  if (reply.error) throw new Error(reply.error.message);
}
