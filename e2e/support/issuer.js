import { generateKeyPairSync, sign } from 'node:crypto';
import Provider from 'oidc-provider';
import { freePort } from './site.js';

export const CLIENT = { id: 'dlq', secret: 'a secret with: odd+characters' };
export const ROLES = ['viewer', 'operator', 'admin'].map((role) => `[[roles]]\ngroup = "${role}s"\nrole = "${role}"\n`).join('');

const claimsOf = (sub) => ({ sub, email: `${sub}@example.test`, email_verified: true, groups: [`${sub}s`] });

/** A real OpenID provider. Whoever signs in as "operator" is in the group "operators". */
export async function startIssuer(site, redirectUri) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  const provider = new Provider(url, {
    clients: [{ client_id: CLIENT.id, client_secret: CLIENT.secret, redirect_uris: [redirectUri] }],
    claims: { openid: ['sub'], email: ['email', 'email_verified'], profile: ['groups'] },
    conformIdTokenClaims: false,
    cookies: { keys: ['test'] },
    jwks: { keys: [{ ...privateKey.export({ format: 'jwk' }), kid: 'test' }] },
    pkce: { required: () => true },
    ttl: { AccessToken: 600, Grant: 600, IdToken: 600, Interaction: 600, Session: 600 },
    findAccount: (_, sub) => ({ accountId: sub, claims: () => claimsOf(sub) }),
  });
  await site.listen(provider.callback(), port);

  /** What a portal would get for its user, signed with the provider's key. */
  const token = (name, secondsLeft = 600) => {
    const encode = (part) => Buffer.from(JSON.stringify(part)).toString('base64url');
    const claims = { ...claimsOf(name), iss: url, aud: CLIENT.id, exp: Math.floor(Date.now() / 1000) + secondsLeft };
    const signed = `${encode({ alg: 'RS256', kid: 'test' })}.${encode(claims)}`;
    return `${signed}.${sign('sha256', Buffer.from(signed), privateKey).toString('base64url')}`;
  };
  return { url, token };
}

/** Starts `dlqx serve` with a sign-in page. `settings` is TOML that follows `[server]`. */
export async function startTeamServer(site, settings = '') {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}/dlq/`;
  const issuer = await startIssuer(site, `${url}auth/callback`);
  const oidc = `[auth.oidc]\nissuer = "${issuer.url}"\nclient_id = "${CLIENT.id}"\nclient_secret = "${CLIENT.secret}"\n`;
  await site.start({ port, settings: `[server]\npublic_url = "${url}"\n${settings}\n${oidc}${ROLES}` });
  return { url, issuer };
}

/** Gets through the provider's two pages. */
export async function signIn(page, name) {
  await page.locator('[name=login]').fill(name);
  await page.locator('[name=password]').fill('any');
  await page.keyboard.press('Enter');
  await page.getByRole('button', { name: 'Continue' }).click();
}
