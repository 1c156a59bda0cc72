import { execFileSync } from 'node:child_process';
import { dirname, join } from 'node:path';

export const ROOT = join(import.meta.dirname, '../..');

export const pathOf = (what) => execFileSync(join(ROOT, 'scripts/services'), [what], { encoding: 'utf8' }).trim();

/** An emptied database. Discovery sees every key, so each test needs a number of its own. */
export function emptyRedis(database) {
  const url = `redis://127.0.0.1:16379/${database}`;
  const client = join(dirname(pathOf('redis-path')), 'redis-cli');
  const ask = (...words) => execFileSync(client, ['-u', url, ...words], { encoding: 'utf8' }).trim();
  ask('FLUSHDB');
  return { url, ask };
}
