// Playwright drives only its own build of Firefox, and Puppeteer the one that users have.
import puppeteer from 'puppeteer-core';
import { firefoxPath } from '../support/browser.js';
import { DAY, expect, incident, spikePayload, test } from '../support/fixtures.js';

test('in Firefox, from the spike to a task, its replay and the history', async ({ site }) => {
  site.add('part', incident);
  const url = await site.start();
  const browser = await puppeteer.launch({ browser: 'firefox', executablePath: firefoxPath, defaultViewport: { width: 1440, height: 900 } });
  site.onClose(() => browser.close());
  const page = await browser.newPage();
  const faults = [];
  page.on('pageerror', (error) => faults.push(error.message));
  const text = (selector) => () => page.evaluate((wanted) => document.querySelector(wanted)?.textContent ?? '', selector);

  await page.goto(url + DAY);
  await expect.poll(text('.total > b')).toBe('184');
  await page.keyboard.type('b\n');
  await expect.poll(text('.total > b')).toBe('42');
  await page.keyboard.type('\nj');
  await expect.poll(text('.detail h2')).toBe('spike-38');
  await expect.poll(text('.panes')).toMatch(/9007199254740993.*writeBatch/);
  await page.keyboard.type('ar');
  await expect.poll(text('dialog')).toContain('Replay 40 tasks in prod');
  await page.keyboard.type('search is back');
  await page.keyboard.down('Control');
  await page.keyboard.press('Enter');
  await page.keyboard.up('Control');
  await expect.poll(text('.log')).toMatch(/search is back.*Finished/);
  expect(site.bodies.toSorted()).toEqual(Array.from({ length: 40 }, (_, n) => spikePayload(n)).sort());
  expect(faults).toEqual([]);
});
