// Takes the walk of docs/tour.md through the demo, and writes its pictures.
import { chromium, expect } from '@playwright/test';
import { launchOptions } from './support/browser.js';
import { inRepository, serve } from './support/dlqx.js';

const SIZE = { width: 1360, height: 850 };
const browser = await chromium.launch(launchOptions);
const page = await browser.newPage({ viewport: SIZE, colorScheme: 'dark' });
const server = await serve('debug', ['demo', '--no-browser', '--no-cache'], process.env);

async function picture(name, selector, text, height = SIZE.height) {
  await expect(page.locator(selector)).toContainText(text, { timeout: 60_000 });
  await expect(page.locator('.stale')).toHaveCount(0, { timeout: 60_000 });
  await page.screenshot({ path: inRepository(`docs/pictures/${name}.png`), clip: { x: 0, y: 0, ...SIZE, height } });
}

try {
  await page.goto(server.url);
  await picture('overview', '.cell-list', 'SearchTimeoutError', 310);
  await page.keyboard.press('Enter');
  await page.locator('.spike').first().waitFor();
  await page.keyboard.press('m');
  await picture('patterns', '.rail', 'bulk_import');
  await page.keyboard.press('Enter');
  await picture('task', '.stack', 'sendBulk');
  await page.keyboard.press('Shift+R');
  await page.getByLabel('Reason').fill('Search is back');
  await picture('replay', 'dialog', 'will be sent');
  await page.keyboard.press('Control+Enter');
  await picture('history', '.log', /Canary passed.*left/, 320);
} finally {
  await browser.close();
  await server.stop();
}
