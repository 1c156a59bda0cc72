// The first argument is BullMQ's major version. `PREFIX` is its key prefix.
import { charge, order } from './shop.js';

const [version, command, argument] = process.argv.slice(2);
const { FlowProducer, Queue, Worker } = await import(`bullmq${version}`);
const options = { connection: { url: process.env.STORE }, prefix: process.env.PREFIX ?? 'bull' };

// Each of these orders takes another way through a retry.
const SPECIAL = { 2: { priority: 5 }, 4: { lifo: true } };

async function sendFlow() {
  const flows = new FlowProducer(options);
  const child = { name: 'charge', queueName: 'billing', data: order(1), opts: { ignoreDependencyOnFailure: true } };
  await flows.add({ name: 'invoice', queueName: 'invoices', children: [child] });
  await flows.close();
}

if (command === 'work') {
  new Worker('billing', async (job) => charge(job.data), options);
} else {
  const queue = new Queue('billing', options);
  if (command === 'send') {
    const job = (_, number) => ({ name: 'charge', data: order(number), opts: { attempts: 2, ...SPECIAL[number] } });
    await queue.addBulk(Array.from({ length: Number(argument) }, job));
  } else if (command === 'send-flow') {
    await sendFlow();
  } else if (command === 'pause') {
    await queue.pause();
  } else {
    await (await queue.getJob(argument)).retry();
  }
  await queue.close();
}
