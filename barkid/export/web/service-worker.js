// Serve the page from the release that release.js has stored. This file knows no version, so it never has to change.

const TYPES = {
  html: "text/html", css: "text/css", js: "text/javascript", json: "application/json", svg: "image/svg+xml",
  png: "image/png",
};
// A page's own policy does not bind its workers.
const POLICY = "connect-src 'self'; script-src 'self' 'wasm-unsafe-eval'";

async function stored(name) {
  const cache = await caches.open(`barkid ${registration.scope}`);
  const pieces = (await (await cache.match("site.json"))?.json())?.files[name];
  const piece = pieces?.length === 1 && await cache.match(`pieces/${pieces[0][0]}.bin`);
  const headers = { "Content-Type": TYPES[name.split(".").pop()], "Content-Security-Policy": POLICY };
  return piece && new Response(piece.body, { headers });
}

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));
addEventListener("fetch", (event) => {
  const address = event.request.url.split(/[?#]/)[0], name = address.slice(registration.scope.length) || "index.html";
  if (address.startsWith(registration.scope) && !name.includes("/") && name !== "site.json") {
    event.respondWith(stored(name).then((response) => response || fetch(event.request)));
  }
});
