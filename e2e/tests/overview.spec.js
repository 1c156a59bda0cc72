import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '../support/fixtures.js';
import { Rabbit } from '../support/rabbit.js';

const celeryId = (number) => `5b1f0c1e-0000-4000-8000-${String(number).padStart(12, '0')}`;

/** A work queue whose Celery tasks are all rejected into its dead-letter queue. */
async function letDie(rabbit, name, numbers, type = 'classic') {
  await rabbit.declare(`${name}.dead`, type);
  await rabbit.declare(name, 'classic', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': `${name}.dead` });
  for (const number of numbers) {
    await rabbit.publish(name, `[[${number}],{"currency":"CHF"},{}]`, { headers: { id: celeryId(number), task: `${name}.run`, retries: 3 } });
  }
  await expect.poll(async () => (await rabbit.take(name, 'reject_requeue_false')).length).toBe(numbers.length);
}

test("from a broker's URL to the cause and a cleared queue, without the mouse", { tag: '@services' }, async ({ page, site, ui }) => {
  const rabbit = await Rabbit.start();
  await letDie(rabbit, 'billing', [1, 2, 3]);
  await letDie(rabbit, 'mail', [4]);
  await letDie(rabbit, 'limited', [5, 6], 'quorum');
  const log = join(site.folder, 'worker.log');
  writeFileSync(log, [1, 2].map((number) => `${new Date().toISOString()} ERROR ${celeryId(number)} KeyError: 'CHF'\n`).join(''));
  await page.goto(await site.run(['open', rabbit.url, '--errors', log, '--no-browser']));
  const rows = page.getByRole('grid', { name: 'Queues' }).locator('tbody tr');
  await expect(rows).toContainText(['All queues', /billing.dead\s*3\s*\?.*Not read yet.*never/, /limited.dead.*Not read with the others/, 'mail.dead']);
  await expect(page.getByRole('button', { name: 'Read 4 messages in 2 queues' })).toBeVisible();

  await ui.press('Shift+Q');
  await expect(rows.nth(1)).toContainText(/billing.dead\s*3\s*3.*KeyError/);
  await ui.press('j', 'j');
  await expect(page.getByRole('region', { name: 'limited.dead' })).toContainText(/Move 2 messages.*delivery limit/s);
  await ui.press('Shift+M');
  await expect(ui.dialog.getByRole('button', { name: /^Move… 2 messages/ })).toBeVisible();
  await ui.press('Control+Enter');
  await expect(ui.dialog.getByRole('status')).toContainText('Moved 2 messages');
  await ui.press('Escape');
  await expect(ui.total).toHaveText('6');

  await ui.press('k', 'Enter');
  await expect(ui.patterns).toContainText(['KeyError', 'Rejected']);
  await expect(page.getByRole('note')).toContainText('1 task has no error yet');
  await expect(page.locator('body')).not.toContainText(/workspace/i, { useInnerText: true });
  await ui.press('Enter');
  await expect(ui.taskId).toContainText('5b1f0c1e-');
  await expect(page.locator('.detail')).toContainText(/The error comes from.*worker.log, line \d/);
  await expect(page.getByRole('treeitem')).toContainText(['args', 'kwargs', 'currency: "CHF"']);

  await ui.press('Shift+R');
  await expect(ui.dialog).toContainText('It collects billing.dead as it goes');
  await page.keyboard.type('CHF is known now');
  await ui.press('Alt+r');
  await expect(ui.dialog).toContainText('`retries` reset to 0');
  await ui.press('Alt+s', 'Alt+a', 'Alt+a', 'Alt+a', 'Control+Enter');
  await expect(ui.cursor).toContainText(/Finished.*Took 2 settled messages out of the queue/, { timeout: 60_000 });
  expect([(await rabbit.take('billing')).length, (await rabbit.take('billing.dead')).length]).toEqual([2, 1]);
  await ui.press('g', 'i', 'Escape');
  await expect(page.locator('.total')).toContainText(/3 dead tasks.*1 open, 2 settled/);
  await ui.press('Escape');
  await expect(ui.cursor).toContainText(/billing.dead\s*0\s*1/);
});

test("a queue's first view covers all that it holds", { tag: '@services' }, async ({ page, site, ui }) => {
  const rabbit = await Rabbit.start();
  await rabbit.declare('dead', 'stream');
  const lastWeek = new Date(Date.now() - 6.5 * 86_400_000).toISOString();
  await rabbit.publish('dead', '{}', { headers: { 'MT-Fault-ExceptionType': 'Oops', 'MT-Fault-Timestamp': lastWeek, 'MT-Reason': 'fault' } });
  await page.goto(await site.run(['open', `${rabbit.url}?stream=dead`, '--no-browser']));
  await expect(ui.total).toHaveText('1');
  await expect(page).toHaveURL(/since=7d/);
});

test('the demo opens on the overview, and one of its queues has its errors from a log', async ({ page, site, ui }) => {
  await page.goto(await site.run(['demo', '--no-browser']));
  await expect(page.getByRole('grid', { name: 'Cells' }).locator('tbody tr').last()).toContainText(/billing.dead\s*420.*GatewayTimeout/);
  await ui.press('End', 'Enter');
  await expect(ui.patterns).toContainText(['GatewayTimeout', 'KeyError', 'ValueError']);
  await ui.press('Enter');
  await expect(page.getByRole('listbox', { name: 'Stack trace' })).toContainText('capture');
  await expect(page.locator('.detail')).toContainText('worker.log');
});
