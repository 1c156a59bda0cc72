// With `DEAD_LETTER`, the queue copies its failed jobs into one of that name.
import { PgBoss } from 'pg-boss';
import { charge, order } from './shop.js';

const [command, argument] = process.argv.slice(2);
const deadLetter = process.env.DEAD_LETTER;
const boss = new PgBoss({ connectionString: process.env.STORE, supervise: false, schedule: false });
await boss.start();

if (command === 'work') {
  await boss.work('billing', { pollingIntervalSeconds: 0.5, localConcurrency: 20 }, async ([job]) => charge(job.data));
} else {
  if (command === 'send') {
    if (deadLetter) await boss.createQueue(deadLetter);
    await boss.createQueue('billing', { retryLimit: 1, ...(deadLetter && { deadLetter }) });
    await boss.insert('billing', Array.from({ length: Number(argument) }, (_, number) => ({ data: order(number) })));
  } else {
    await boss.retry('billing', argument);
  }
  await boss.stop();
}
