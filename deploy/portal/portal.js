// The host's half of the protocol in docs/deployment.md.
const frame = document.querySelector('iframe');
const dark = document.querySelector('#dark');
const explorer = new URL(frame.dataset.explorer);

// Replace this with however your portal gets its user's token.
const getToken = async () => (await fetch('token', { cache: 'no-store' })).text();

const tell = (message) => frame.contentWindow.postMessage(message, explorer.origin);
const currentLocation = () => location.hash.slice(1) || frame.dataset.preset;

function tellTheme() {
  const theme = dark.checked ? 'dark' : 'light';
  document.documentElement.style.colorScheme = theme;
  tell({ type: 'dlqx:theme', theme });
}

addEventListener('message', async ({ source, origin, data }) => {
  if (source !== frame.contentWindow || origin !== explorer.origin) return;
  if (data.type === 'dlqx:hello') tellTheme();
  if (data.type === 'dlqx:token-needed') tell({ type: 'dlqx:token', token: await getToken() });
  if (data.type === 'dlqx:location') history.replaceState(null, '', `#${data.location}`);
});
addEventListener('hashchange', () => tell({ type: 'dlqx:location', location: currentLocation() }));
dark.addEventListener('change', tellTheme);

// Only the screen and the query are taken from the address, so a link cannot point the frame elsewhere.
const wanted = new URL(currentLocation(), explorer);
const first = new URL(/(tasks|triage|history)$/.exec(wanted.pathname)?.[0] ?? '', explorer);
first.search = wanted.search;
first.searchParams.set('embed', '1');
frame.src = first;
