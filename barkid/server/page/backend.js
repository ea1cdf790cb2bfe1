// The back end of `barkid serve`. A static site has a module of its own with this name and these exports.
// A photo is { id, file, organ }. Each call takes { lang, signal, onSlow }, and answers as the HTTP API does.

const CANDIDATES = 10, PATIENCE_MS = 15_000;
const CHECK = "Check that barkid serve is running, and the connection.";

export const privacy = "Photos go only to the computer that runs barkid, which does not keep them.";
export const about = (options) => call("model", null, options);
export const identify = (photos, options) => call("identify", form(photos), options);
/** Null in a back end that gives no reasons. */
export const explain = (photos, options) => call("explain", form(photos), options);

function form(photos) {
  const body = new FormData();
  for (const { file, organ } of photos) {
    body.append("images", file);
    body.append("organs", organ ?? "auto");
  }
  return body;
}

// A slow upload looks like a frozen server, so after a while the user is told, and the request goes on.
async function call(route, body, { lang, signal, onSlow }) {
  const slow = setTimeout(onSlow, PATIENCE_MS, body ? `Large photos take a while to send. ${CHECK}` : CHECK);
  const query = new URLSearchParams({ ...(body && { top_k: CANDIDATES }), ...(lang && { lang }) });
  try {
    const response = await fetch(`${route}?${query}`, { method: body ? "POST" : "GET", body, signal }).catch(() => {
      throw new Error(`The server cannot be reached. ${CHECK}`);
    });
    const answer = await response.json().catch(() => null);
    if (!response.ok) throw new Error(answer?.detail ?? `The server failed (status ${response.status}).`);
    if (!answer) throw new Error(`The server's reply was cut off. ${CHECK}`);
    return answer;
  } finally {
    clearTimeout(slow);
  }
}
