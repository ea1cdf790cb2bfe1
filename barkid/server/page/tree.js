// A tree is { id, time, position, photos, answer, species }: `answer` is the model's, and `species` the walker's.

const POSITION = { enableHighAccuracy: true, maximumAge: 10_000, timeout: 60_000 };

// crypto.randomUUID needs HTTPS, which a laptop in the wood does not have.
const randomId = () => crypto.getRandomValues(new Uint32Array(1))[0].toString(36).padStart(7, "0");

/** ISO 8601, in the walker's own time zone. */
export function localTime(date) {
  const east = -date.getTimezoneOffset(), clock = (ms) => new Date(ms).toISOString();
  const offset = `${east < 0 ? "-" : "+"}${clock(60_000 * Math.abs(east)).slice(11, 16)}`;
  return clock(date.getTime() + 60_000 * east).slice(0, 19) + offset;
}

/** The id's random end keeps apart the trees of two phones. */
export function newTree(photos = []) {
  const time = localTime(new Date(photos[0]?.file.lastModified ?? Date.now()));
  const id = `${time.slice(0, 19).replace(/[-:]/g, "").replace("T", "-")}-${randomId().slice(-4)}`;
  return { id, time, started: Date.now(), position: photos[0]?.position ?? null, photos, answer: null, species: "" };
}

/** With a copy of the bytes, as a camera's file may be gone a moment later. */
export async function newPhoto(file, mostBytes) {
  if (file.size > mostBytes) throw new Error(`${file.name} is over ${mostBytes / 1e6} MB.`);
  const bytes = await file.arrayBuffer().catch(() => {
    throw new Error(`${file.name} cannot be opened.`);
  });
  const { name, type, lastModified } = file;
  return { id: randomId(), file: new File([bytes], name, { type, lastModified }), organ: null };
}

export function currentPosition() {
  return new Promise((resolve, reject) => navigator.geolocation.getCurrentPosition(
    ({ coords: { latitude, longitude, accuracy } }) => resolve({ latitude, longitude, accuracy }), reject, POSITION));
}

export function whenAndWhere({ time, position }) {
  const when = new Date(time).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  if (!position) return `${when}, no position`;
  const { latitude, longitude, accuracy } = position;
  return `${when}, at ${latitude.toFixed(5)}, ${longitude.toFixed(5)} (±${Math.round(accuracy)}\u00a0m)`;
}
