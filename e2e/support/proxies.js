import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from '@playwright/test';
import { inRepository } from './dlqx.js';
import { CLIENT } from './issuer.js';

export const untilItAnswers = (url) =>
  expect.poll(() => fetch(url, { redirect: 'manual' }).then(() => true, () => false), { intervals: [100] }).toBe(true);

/** Real nginx with the shipped configuration, under /tools/dlq/. */
export async function startNginx(site, port, { stripsPrefix }) {
  const upstream = new URL(site.server.url).origin + (stripsPrefix ? '/' : '');
  const location = readFileSync(inRepository('deploy/nginx.conf'), 'utf8').replace('http://127.0.0.1:7350', upstream);
  const folders = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((kind) => `${kind}_temp_path ${kind};`).join(' ');
  const config = join(site.folder, 'nginx.conf');
  writeFileSync(
    config,
    `daemon off; master_process off; pid nginx.pid; events {}
     http { access_log off; ${folders} server { listen 127.0.0.1:${port}; ${location} } }`,
  );
  site.spawn('nginx', ['-p', site.folder, '-e', 'stderr', '-c', config]);
  await untilItAnswers(`http://127.0.0.1:${port}/`);
}

export async function startOauth2Proxy(site, port, issuer) {
  site.spawn('oauth2-proxy', [
    `--http-address=127.0.0.1:${port}`,
    `--upstream=${site.server.url}`,
    `--redirect-url=http://127.0.0.1:${port}/oauth2/callback`,
    `--oidc-issuer-url=${issuer.url}`,
    `--client-id=${CLIENT.id}`,
    `--client-secret=${CLIENT.secret}`,
    '--provider=oidc',
    '--email-domain=*',
    '--cookie-secret=0123456789abcdef0123456789abcdef',
    '--cookie-secure=false',
    '--code-challenge-method=S256',
    '--skip-provider-button',
  ]);
  await untilItAnswers(`http://127.0.0.1:${port}/ping`);
}
