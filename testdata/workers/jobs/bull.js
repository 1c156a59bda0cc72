// Bull 4, whose keys look like BullMQ's. It lets one order die, and ends.
import Queue from 'bull';
import { charge, order } from './shop.js';

const queue = new Queue('billing', process.env.STORE);
queue.process(async (job) => charge(job.data));
queue.on('failed', () => queue.close());
await queue.add(order(0));
