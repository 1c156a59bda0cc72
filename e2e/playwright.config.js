import { defineConfig } from '@playwright/test';
import { firefoxOptions, launchOptions } from './support/browser.js';

export default defineConfig({
  testDir: 'tests',
  forbidOnly: true,
  workers: 2,
  // Generous, since a debug build on a busy machine is slow and nothing here measures speed.
  timeout: 120_000,
  expect: { timeout: 30_000 },
  reporter: 'list',
  use: { viewport: { width: 1440, height: 900 }, screenshot: 'only-on-failure' },
  projects: [
    { name: 'chromium', use: { launchOptions, permissions: ['clipboard-read', 'clipboard-write'] } },
    // The system's own Firefox, over WebDriver BiDi.
    { name: 'firefox', grep: /@firefox/, use: { browserName: 'firefox', channel: 'moz-firefox', launchOptions: firefoxOptions } },
  ],
});
