import { randomUUID } from 'node:crypto';

export const MANAGEMENT = 'http://127.0.0.1:15672';

/** A virtual host of its own, worked through the management API. */
export class Rabbit {
  vhost = randomUUID();
  url = `amqp://guest:guest@127.0.0.1:5672/${this.vhost}`;

  static async start() {
    const rabbit = new Rabbit();
    await rabbit.call('PUT', 'vhosts', '', {});
    return rabbit;
  }

  async call(method, kind, path, body) {
    const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
    const response = await fetch(`${MANAGEMENT}/api/${kind}/${this.vhost}${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(text);
    return text && JSON.parse(text);
  }

  declare(name, type, more = {}) {
    return this.call('PUT', 'queues', `/${name}`, { durable: true, arguments: { 'x-queue-type': type, ...more } });
  }

  async declareSuperStream(name, partitions) {
    await this.call('PUT', 'exchanges', `/${name}`, { type: 'direct', durable: true, arguments: { 'x-super-stream': true } });
    for (let index = 0; index < partitions; index++) {
      await this.declare(`${name}-${index}`, 'stream');
      await this.call('POST', 'bindings', `/e/${name}/q/${name}-${index}`, { routing_key: `${index}`, arguments: { 'x-stream-partition-order': index } });
    }
  }

  publish(queue, body, properties = {}) {
    const message = { routing_key: queue, properties, payload: Buffer.from(body).toString('base64'), payload_encoding: 'base64' };
    return this.call('POST', 'exchanges', '/amq.default/publish', message);
  }

  /** Takes every message out. `reject_requeue_false` has the broker dead-letter them. */
  async take(queue, ackmode = 'ack_requeue_false') {
    const messages = await this.call('POST', 'queues', `/${queue}/get`, { count: 1000, ackmode, encoding: 'base64' });
    return messages.map((message) => Buffer.from(message.payload, 'base64'));
  }
}
