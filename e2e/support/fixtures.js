import { test as base, expect } from '@playwright/test';
import { Site } from './site.js';

export { expect };
export * from './records.js';

export const test = base.extend({
  // Every test also fails on a panic, an uncaught error or a breach of the content security policy.
  site: async ({ page }, use) => {
    const site = new Site();
    const faults = [];
    page.on('pageerror', (error) => faults.push(error.message));
    page.on('console', (message) => /panicked|Content Security Policy/.test(message.text()) && faults.push(message.text()));
    // The issuer's own sign-in page asks for a web font.
    await page.route(({ hostname }) => !['127.0.0.1', 'localhost'].includes(hostname), (route) => route.abort());
    await use(site);
    await site.close();
    expect(faults).toEqual([]);
  },
  ui: async ({ page }, use) => {
    // A partial answer may rank its rows otherwise, and takes no action.
    const whole = page.locator('body:not(:has(.partial))');
    await use({
      press: async (...keys) => {
        for (const key of keys) await page.keyboard.press(key);
      },
      clipboard: () => page.evaluate(() => navigator.clipboard.readText()),
      total: page.locator('.total > b'),
      chips: page.locator('.chip'),
      patterns: whole.locator('.patterns tbody tr'),
      tasks: whole.locator('.tasks .rows [role=row]'),
      cursor: whole.locator('#pane-main .cursor'),
      taskId: page.locator('.detail h2'),
      dialog: page.getByRole('dialog'),
    });
  },
});
