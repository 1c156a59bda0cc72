#!/usr/bin/env python3
"""Serve a folder as a read-only S3 bucket on loopback, 20 ms late. A real store would use up the cores being measured."""

import asyncio
import bisect
import sys
from pathlib import Path
from urllib.parse import parse_qsl, unquote, urlsplit

DELAY = 0.02
PAGE = 1000
ROOT = Path(sys.argv[1])
OBJECTS = {str(path.relative_to(ROOT)): path.read_bytes() for path in ROOT.rglob("*") if path.is_file()}
KEYS = sorted(OBJECTS)


def listing(asked: dict[str, str]) -> bytes:
    prefix = asked.get("prefix", "")
    keys = KEYS[bisect.bisect_left(KEYS, asked.get("continuation-token", prefix)) : bisect.bisect_left(KEYS, prefix + "~")]
    folders = {key[: key.index("/", len(prefix)) + 1] for key in keys if "delimiter" in asked and "/" in key[len(prefix) :]}
    keys = [key for key in keys if "delimiter" not in asked or "/" not in key[len(prefix) :]]
    parts = [f"<CommonPrefixes><Prefix>{folder}</Prefix></CommonPrefixes>" for folder in sorted(folders)]
    parts += [
        f"<Contents><Key>{key}</Key><Size>{len(OBJECTS[key])}</Size><LastModified>2026-12-08T00:00:00Z</LastModified></Contents>"
        for key in keys[:PAGE]
    ]
    parts += [f"<NextContinuationToken>{key}</NextContinuationToken>" for key in keys[PAGE : PAGE + 1]]
    return f"<ListBucketResult>{''.join(parts)}</ListBucketResult>".encode()


async def answer(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    try:
        while True:
            url = urlsplit((await reader.readuntil(b"\r\n\r\n")).split()[1].decode())
            await asyncio.sleep(DELAY)
            body = listing(dict(parse_qsl(url.query))) if url.query else OBJECTS[unquote(url.path).removeprefix("/bucket/")]
            head = f"HTTP/1.1 200 OK\r\ncontent-length: {len(body)}\r\nlast-modified: Tue, 08 Dec 2026 00:00:00 GMT\r\n\r\n"
            writer.write(head.encode() + body)
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main() -> None:
    server = await asyncio.start_server(answer, "127.0.0.1", 0, backlog=1024)
    print(f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}", flush=True)
    await server.serve_forever()


asyncio.run(main())
