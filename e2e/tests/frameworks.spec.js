import { execFileSync, spawn } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from '../support/fixtures.js';
import { ROOT, emptyRedis, pathOf } from '../support/redis.js';

test("from a Redis URL to BullMQ's jobs, their attempts and their success, without the mouse", { tag: '@services' }, async ({ page, site, ui }) => {
  const node = join(pathOf('workers-path'), 'bin/node');
  const shop = [join(ROOT, 'testdata/workers/jobs/bullmq.js'), '6'];
  const redis = emptyRedis(9);
  const options = { cwd: site.folder, env: { STORE: redis.url } };
  execFileSync(node, [...shop, 'send', '30'], options);
  const worker = spawn(node, [...shop, 'work'], options);
  try {
    await expect.poll(() => redis.ask('ZCARD', 'bull:billing:failed')).toBe('30');
    await page.goto(await site.run(['open', redis.url, '--no-browser']));
    await expect(page.locator('.cell-list tbody tr').last()).toContainText(/billing\s*30\s*30.*GatewayTimeout/);
    await ui.press('Enter');
    await expect(ui.patterns).toContainText(['GatewayTimeout', 'RangeError']);
    await expect(page.locator('body')).toContainText('30 dead jobs · kept for ever');
    await ui.press('Enter');
    await expect(page.getByRole('region', { name: 'Timeline' })).toContainText(/Enqueued.*Failed.*GatewayTimeout: the gateway timed out.*Dead-lettered/);

    writeFileSync(join(site.folder, 'gateway-is-back'), '');
    await ui.press('Shift+R');
    await expect(ui.dialog).toContainText('the retry of BullMQ');
    await page.keyboard.type('the gateway is back');
    await ui.press('Alt+a', 'Alt+a', 'Control+Enter');
    await expect(ui.cursor).toContainText(/Finished.*20 succeeded/);
    await ui.press('g', 'o');
    await expect(page.locator('.cell-list tbody tr').last()).toContainText(/billing\s*10\s*10.*RangeError/);
  } finally {
    worker.kill();
  }
});
