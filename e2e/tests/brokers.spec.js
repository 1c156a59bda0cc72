import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '../support/fixtures.js';
import { MANAGEMENT, Rabbit } from '../support/rabbit.js';

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));
const ORDERS = [1, 2, 3].map((order) => Buffer.from(`{"order":${order},"total":1.10}`));

/** Three orders are rejected, and one image expires. */
async function letSomeDie(rabbit, exchange, [orderKey, imageKey]) {
  for (const [queue, key] of Object.entries({ orders: orderKey, images: imageKey })) {
    await rabbit.declare(queue, 'classic', { 'x-dead-letter-exchange': exchange, 'x-dead-letter-routing-key': key });
  }
  await rabbit.publish('images', EVERY_BYTE, { expiration: '0' });
  for (const order of ORDERS) await rabbit.publish('orders', order, { headers: { tenant: '<b>acme</b>' } });
  await expect.poll(async () => (await rabbit.take('orders', 'reject_requeue_false')).length).toBe(3);
}

async function replayAll(page, ui, heading) {
  await ui.press('Shift+R');
  await expect(ui.dialog).toContainText(heading);
  await expect(ui.dialog).toContainText('x-death');
  await page.keyboard.type('The worker is fixed');
  await ui.press('Alt+a', 'Alt+a', 'Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText('Finished');
}

test('a queue is copied, looked into, replayed and cleared, without the mouse', { tag: '@services' }, async ({ page, site, ui }) => {
  const rabbit = await Rabbit.start();
  await rabbit.declare('dead', 'classic');
  await letSomeDie(rabbit, '', ['dead', 'dead']);
  await page.goto(await site.run(['open', `${rabbit.url}?queue=dead&management_url=${MANAGEMENT}`, '--no-browser']));
  const sources = page.getByRole('region', { name: 'Sources' });
  await expect(sources).toContainText('4 in the queue · never collected');
  await expect(page.getByText('Nothing has been collected yet')).toBeVisible();

  await ui.press('q');
  await expect(ui.dialog.getByRole('button', { name: 'Copy' })).toBeFocused();
  await ui.press('Enter');
  await expect(ui.dialog.getByRole('status')).toHaveText('Copied 4 messages, 4 new to the archive.');
  await ui.press('Escape');
  await expect(ui.patterns).toContainText([/Rejected.*in orders, with keys order, total/, /Expired.*in images, binary body/]);

  await ui.press('Enter');
  await expect(page.getByRole('treeitem')).toContainText(['order:', 'total: 1.10']);
  await ui.press('Shift+H');
  await expect(page.locator('.detail')).toContainText(/tenant.*<b>acme<\/b>.*x-death/);
  await replayAll(page, ui, 'Replay 3 tasks');
  expect((await rabbit.take('orders')).sort(Buffer.compare)).toEqual(ORDERS);

  await ui.press('g', 'i', 'q');
  await expect(ui.dialog.getByRole('button', { name: 'Copy' })).toBeFocused();
  await ui.press('Tab', 'Enter', 'Control+Enter');
  await expect(ui.dialog.getByRole('status')).toHaveText('Took 3 settled messages out of the queue.');
  expect(await rabbit.take('dead')).toEqual([EVERY_BYTE]);
});

test('a super stream shows each task\'s partition and offset, and a binary body goes back unchanged', { tag: '@services' }, async ({ page, site, ui }) => {
  const rabbit = await Rabbit.start();
  await rabbit.declareSuperStream('dead', 3);
  await letSomeDie(rabbit, 'dead', ['0', '2']);
  const config = join(site.folder, 'dlqx.toml');
  const cell = `source = { kind = "rabbitmq-stream", url = "${rabbit.url}", stream = "dead" }\ndestination = { kind = "rabbitmq", url = "${rabbit.url}" }`;
  writeFileSync(config, `[[cells]]\nenvironment = "prod"\nname = "shop"\n${cell}`);
  await page.goto(await site.run(['serve', '--config', config]));
  await expect(ui.total).toHaveText('4');
  await expect(page.getByRole('region', { name: 'Sources' })).toContainText('4 offsets in 3 partitions');
  await ui.press('q');
  await expect(ui.dialog.getByRole('row')).toContainText(['Partition', /dead-0\s*0 to 2/, /dead-1\s*None/, /dead-2\s*0 to 0/]);

  await ui.press('Escape', 'j', 'Enter');
  await expect(page.locator('.detail')).toContainText('Stream partitiondead-2Stream offset0');
  await expect(page.locator('.detail')).toContainText('f8 f9 fa fb fc fd fe ff');
  await replayAll(page, ui, 'Replay 1 task');
  expect([await rabbit.take('images'), await rabbit.take('orders')]).toEqual([[EVERY_BYTE], []]);
});
