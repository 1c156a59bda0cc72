import { randomUUID } from 'node:crypto';

const MOTO = 'http://127.0.0.1:5000';

async function call(action, body) {
  const response = await fetch(MOTO, {
    method: 'POST',
    body: JSON.stringify(body),
    headers: {
      'content-type': 'application/x-amz-json-1.0',
      'x-amz-target': `AmazonSQS.${action}`,
      // moto checks no signature, but finds the service and the region in it.
      authorization: 'AWS4-HMAC-SHA256 Credential=testkey/20261201/us-east-1/sqs/aws4_request',
    },
  });
  if (!response.ok) throw new Error(await response.text());
  return response.json();
}

export async function createQueue() {
  return (await call('CreateQueue', { QueueName: randomUUID() })).QueueUrl;
}

export async function receiveAll(QueueUrl) {
  const request = { QueueUrl, MaxNumberOfMessages: 10, VisibilityTimeout: 600, MessageAttributeNames: ['All'] };
  const { Messages = [] } = await call('ReceiveMessage', request);
  return Messages.length === 0 ? [] : [...Messages, ...(await receiveAll(QueueUrl))];
}
