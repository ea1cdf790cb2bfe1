// The site's files on the device. A release is what site.json says: each file's pieces, as [SHA-256, size].
// Pieces are stored as they arrive, and a release takes effect only when its site.json is stored, after the last.

const INDEX = "site.json", STALL_MS = 30_000;

const openCache = () => caches.open(`barkid ${new URL(".", location).href}`);
const addressOf = (digest) => new URL(`pieces/${digest}.bin`, location).href;
const piecesOf = (release) => new Map(Object.values(release.files).flat());
const storedIn = async (cache) => new Set((await cache.keys()).map(({ url }) => url));

export const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

/** The release that is whole on this device, if one is. */
export async function installed() {
  const cache = await openCache(), stored = await storedIn(cache);
  const release = await (await cache.match(INDEX))?.json();
  return release && [...piecesOf(release).keys()].every((digest) => stored.has(addressOf(digest))) ? release : null;
}

export async function latest() {
  return JSON.parse(await (await download(INDEX)).text());
}

/** Download what is missing, and switch to it. Pieces that neither it nor `running` needs make room first. */
export async function install(release, running, onProgress) {
  const cache = await openCache(), stored = await storedIn(cache), pieces = [...piecesOf(release)];
  const needed = new Set([...pieces, ...piecesOf(running ?? release)].map(([digest]) => addressOf(digest)));
  for (const address of stored) if (address.endsWith(".bin") && !needed.has(address)) await cache.delete(address);
  const missing = pieces.filter(([digest]) => !stored.has(addressOf(digest)));
  const bytesIn = (list) => list.reduce((sum, [, size]) => sum + size, 0), total = bytesIn(pieces);
  let done = total - bytesIn(missing);
  for (const [digest] of missing) {
    onProgress(done, total);
    const piece = await download(addressOf(digest), (bytes) => onProgress((done += bytes), total));
    if (await sha256(piece) !== digest) throw new Error("A part of the download arrived damaged.");
    await cache.put(addressOf(digest), new Response(piece));
  }
  await cache.put(INDEX, new Response(JSON.stringify(release)));
}

export async function read(release, name) {
  const cache = await openCache();
  const parts = release.files[name].map(async ([digest]) => (await cache.match(addressOf(digest))).blob());
  return new Blob(await Promise.all(parts));
}

async function download(address, onBytes) {
  const stalled = new AbortController(), chunks = [];
  let timer;
  const wait = () => {
    clearTimeout(timer);
    timer = setTimeout(() => stalled.abort(), STALL_MS);
  };
  const lost = () => { throw new Error("The connection was lost."); };
  try {
    wait();
    const response = await fetch(address, { cache: "no-store", signal: stalled.signal }).catch(lost);
    if (!response.ok) throw new Error(`The site lacks one of its files (status ${response.status}).`);
    for (const reader = response.body.getReader(); ; wait()) {
      const { value, done } = await reader.read().catch(lost);
      if (done) return new Blob(chunks);
      chunks.push(value);
      onBytes?.(value.length);
    }
  } finally {
    clearTimeout(timer);
  }
}

async function sha256(blob) {
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", await blob.arrayBuffer()));
  return [...digest].map((byte) => byte.toString(16).padStart(2, "0")).join("");
}
