/** A bucket that speaks as much S3 as listing and fetching need. `before` may hold a key's fetch back. */
export async function startBucket(site, objects, before) {
  const entry = ([key, text]) =>
    `<Contents><Key>${key}</Key><Size>${Buffer.byteLength(text)}</Size><LastModified>2026-12-02T00:00:00Z</LastModified></Contents>`;
  const port = await site.listen(async (request, response) => {
    const { pathname, search } = new URL(request.url, 'http://127.0.0.1');
    if (search) return response.end(`<ListBucketResult>${Object.entries(objects).map(entry).join('')}</ListBucketResult>`);
    const key = pathname.replace('/bucket/', '');
    await before(key);
    response.setHeader('last-modified', 'Wed, 02 Dec 2026 00:00:00 GMT').end(objects[key]);
  });
  return () => `kind = "archive", url = "s3://bucket", endpoint = "http://127.0.0.1:${port}"`;
}
