import AxeBuilder from '@axe-core/playwright';
import { expect } from '@playwright/test';

/** It passes axe, and is no wider than the window. */
export async function expectAccessible(page) {
  await expect(page.locator('.stale')).toHaveCount(0);
  const { violations } = await new AxeBuilder({ page }).analyze();
  const serious = violations.filter(({ impact }) => impact === 'serious' || impact === 'critical');
  expect(serious.map(({ id, nodes }) => `${id}: ${nodes.map((node) => node.html).join('\n')}`)).toEqual([]);
  expect(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth)).toBe(true);
}
