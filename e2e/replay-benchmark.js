// Times a preview and a replay of every task in an archive, with the release build. Linux only, since it reads /proc.
// usage: node replay-benchmark.js ARCHIVE FROM TO [CACHE_MB] [JOURNAL]
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { once } from 'node:events';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from './support/dlqx.js';

const [archive, from, to, cacheMb = 1024, journal = 'journal.db'] = process.argv.slice(2);
let received = 0;
// Speaks SQS, so that tasks go ten to a request, and answers at once.
const queue = createServer(async (request, response) => {
  const { Entries = [] } = await json(request);
  received += Entries.length;
  response.end(JSON.stringify({ Successful: Entries.map(({ Id }) => ({ Id, MessageId: Id, MD5OfMessageBody: '' })), Failed: [] }));
});
await once(queue.listen(0, '127.0.0.1'), 'listening');

const folder = mkdtempSync(join(tmpdir(), 'dlqx-benchmark-'));
const config = join(folder, 'dlqx.toml');
writeFileSync(
  config,
  `journal = ${JSON.stringify(journal)}\ncache_mb = ${cacheMb}\n[[cells]]\nenvironment = "bench"\nname = "a"\nsource = { kind = "archive", url = ${JSON.stringify(resolve(archive))} }\n` +
    `destination = { kind = "sqs", queue_url = "http://127.0.0.1:${queue.address().port}/123456789012/jobs", region = "us-east-1" }`,
);
const environment = { HOME: folder, DLQX_LOG: 'dlqx=error', AWS_EC2_METADATA_DISABLED: 'true', AWS_ACCESS_KEY_ID: 'key', AWS_SECRET_ACCESS_KEY: 'secret' };
const start = () => serve('release', ['serve', '--config', config], environment);
let server = await start();

async function call(route, body) {
  const options = body && { method: 'POST', headers: { 'content-type': 'application/json' }, body: JSON.stringify(body) };
  const response = await fetch(`${server.url}api/v1/${route}`, options);
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}
const memory = (key) => Math.round(readFileSync(`/proc/${server.pid}/status`, 'utf8').match(`${key}:\\s*(\\d+)`)[1] / 1024);
const secondsSince = (started) => (performance.now() - started) / 1000;

const query = { environment: 'bench', cells: ['a'], from, to };
await call('summary', query);
let plan;
for (let round = 0; round < 3; round++) {
  const started = performance.now();
  plan = await call('plans', { query });
  console.log(`preview of ${plan.to_send} cached tasks: ${secondsSince(started).toFixed(2)} s, peak ${memory('VmHWM')} MiB`);
}

// A new process, so that what is measured is the runner's memory and not what the previews left behind.
await server.stop();
server = await start();
await call('summary', query);
console.log(`with the archive cached: ${memory('VmRSS')} MiB`);
const confirming = performance.now();
let replay = await call('replays', { plan_id: plan.plan_id, reason: 'benchmark', rate: 1_000_000, accept: plan.checks.map(({ name }) => name) });
console.log(`confirming: ${secondsSince(confirming).toFixed(2)} s`);
const [sending, byTenth] = [performance.now(), []];
while (replay.state === 'running') {
  await sleep(100);
  replay = await call(`replays/${replay.id}`);
  byTenth[Math.min(9, Math.floor((10 * replay.sent) / replay.planned))] = memory('VmRSS');
}
console.log(`${replay.state}: ${replay.sent} sent, ${received} received, ${Math.round(replay.sent / secondsSince(sending))} a second`);
console.log(`MiB at the end of each tenth: ${byTenth.join(' ')}`);
await server.stop();
queue.close();
rmSync(folder, { recursive: true });
