// Get the site onto the device and keep it current, with a banner that says how far that is.

import { button, make } from "./dom.js";
import { install, installed, isSame, latest } from "./release.js";

const text = make("p", { role: "status" }), bar = make("progress", { ariaLabel: "Download" });
const reload = button("Use it now", () => location.reload());
const banner = make("aside", { id: "banner", className: "card", hidden: true }, text, bar, reload);
document.querySelector("header").after(banner);
let updating = false;

function say(state, words) {
  Object.assign(banner, { hidden: !words }).dataset.state = state;
  if (text.textContent !== words) text.textContent = words;
  bar.hidden = !["downloading", "stopped"].includes(state);
  reload.hidden = state !== "new";
}

async function download(release, running, what) {
  const megabytes = (bytes) => Math.round(bytes / 1e6);
  try {
    await install(release, running, (value, max) => {
      Object.assign(bar, { max, value });
      say("downloading", `Downloading ${what}: ${megabytes(value)} of ${megabytes(max)} MB`);
    });
  } catch (error) {
    say("stopped", `The download of ${what} has stopped. It will go on from here.`);
    throw error.name === "QuotaExceededError" ? new Error("This device has no room for the model.") : error;
  }
}

/** The release to run, which on a first visit has to be downloaded. */
export async function currentRelease() {
  if (!navigator.serviceWorker) throw new Error("This page needs an https:// address, and a window that is not private.");
  const registering = navigator.serviceWorker.register("service-worker.js");
  registering.catch(() => {}); // as it may offline, when it is registered already
  const kept = await installed();
  if (kept) return kept;
  const release = await latest();
  await download(release, null, "the model");
  await registering;
  await navigator.serviceWorker.ready;
  say("ready", "Ready to work offline. To install it, choose “Add to Home Screen” in the browser’s menu.");
  return release;
}

/** The model in use stays until the new one is whole and the page is loaded again. */
export async function update(running) {
  if (updating || !navigator.onLine) return;
  updating = true;
  try {
    const release = await latest();
    if (isSame(release, running)) return await install(running, null, () => {}); // drops the last model's pieces
    await download(release, running, "a new model");
    say("new", "A new model is ready.");
  } catch {
    // No signal is the usual state of things in a wood.
  } finally {
    updating = false;
  }
}
