import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';

const onPath = (...names) => names.flatMap((name) => process.env.PATH.split(delimiter).map((folder) => join(folder, name))).find(existsSync);

export const launchOptions = {
  executablePath: process.env.CHROMIUM ?? onPath('chromium', 'chromium-browser', 'google-chrome'),
  args: ['--disable-background-networking', '--disable-component-update'],
};

export const firefoxPath = process.env.FIREFOX ?? onPath('firefox-esr', 'firefox');
