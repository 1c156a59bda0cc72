// Lets 100,000 BullMQ jobs fail in an empty Redis, then reads and retries them with BullMQ and with dlqx, in turn.
// usage: node benchmark.js DLQX redis://127.0.0.1:PORT
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { Queue, Worker } from 'bullmq6';
import Redis from 'ioredis';
import { charge, order } from './shop.js';

const JOBS = 100_000;
const PAGE = 1000;
const RUNS = 3;
const [dlqx, url] = process.argv.slice(2);
const redis = new Redis(url);
if ((await redis.dbsize()) > 0) throw new Error('The database must be empty.');
const connection = { url };
const queue = new Queue('billing', { connection });
const home = mkdtempSync(join(tmpdir(), 'dlqx-benchmark-'));
const env = { HOME: home };

async function letAllFail() {
  const worker = new Worker('billing', async (job) => charge(job.data), { connection, concurrency: 200 });
  while ((await queue.getFailedCount()) < JOBS) await setTimeout(200);
  await worker.close();
}

async function measure(name, work) {
  await redis.slowlog('RESET');
  const started = performance.now();
  const remark = await work();
  const seconds = ((performance.now() - started) / 1000).toFixed(2);
  const slow = (await redis.slowlog('GET', 100)).map(([, , micros, [command]]) => `${command} ${micros} µs`);
  console.log(`${name}: ${seconds} s, ${remark}; slow log: ${slow.join(', ') || 'empty'}`);
}

function runDlqx(...args) {
  const ran = spawnSync('/usr/bin/time', ['--format=%M', dlqx, ...args, '--json'], { env, encoding: 'utf8' });
  if (ran.status !== 0) throw new Error(ran.stderr);
  const megabytes = Math.round((Number(ran.stderr.trim().split('\n').pop()) * 1024) / 1e6);
  return { answer: JSON.parse(ran.stdout), megabytes };
}

async function pageThroughFailed() {
  const jobs = [];
  for (let start = 0; start < JOBS; start += PAGE) jobs.push(...(await queue.getFailed(start, start + PAGE - 1)));
  return jobs;
}

console.log(execFileSync(dlqx, ['--version'], { encoding: 'utf8' }).trim());
await redis.config('SET', 'slowlog-log-slower-than', 10_000);
for (let start = 0; start < JOBS; start += PAGE) {
  await queue.addBulk(Array.from({ length: PAGE }, (_, index) => ({ name: 'charge', data: order(start + index) })));
}
await letAllFail();

let jobs;
for (let run = 0; run < RUNS; run++) {
  await measure('getFailed', async () => `${(jobs = await pageThroughFailed()).length} jobs`);
  await measure('dlqx summary', () => {
    const { answer, megabytes } = runDlqx('summary', url);
    return `${answer.total} jobs in ${megabytes} MB`;
  });
}
await measure('job.retry(), with the jobs already read', async () => {
  for (const job of jobs) await job.retry();
  return `${await queue.getWaitingCount()} wait`;
});
await letAllFail();
await measure('dlqx replay, with its reading and its preview', async () => {
  const cautions = 'still-failing,permanent,strategy';
  const { answer, megabytes } = runDlqx('replay', url, '--yes', '--reason', 'benchmark', '--rate', '1000000', '--accept', cautions);
  const sending = (new Date(answer.ended_at) - new Date(answer.started_at)) / 1000;
  return `of which ${sending} s after the confirmation; ${await queue.getWaitingCount()} wait, in ${megabytes} MB`;
});
await redis.flushdb();
await Promise.all([queue.close(), redis.quit()]);
rmSync(home, { recursive: true });
