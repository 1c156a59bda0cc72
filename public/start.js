import start from './ui.js';

start({ module_or_path: new URL('ui_bg.wasm', import.meta.url) });
