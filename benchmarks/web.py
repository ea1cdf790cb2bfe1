"""The site of `barkid export --web` in Chromium, on one thread: its speed, its memory, and its agreement with barkid.

Accuracy is over the leaves of `field/` whose species the model knows. A model that learned from these photos is
flattered by it, on both sides alike.

python benchmarks/web.py ../shared/data [-m MODEL] [--photos N] [--only speed memory agreement]
"""

import argparse
import shutil
import sys
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import numpy as np
import psutil
from PIL import Image, ImageOps
from playwright.sync_api import sync_playwright

import barkid
from barkid.export.web_runtime import BINARY, web_runtime
from export import LEAST_AGREEMENT, MOST_POINTS_APART, field_leaves

PARTS = "speed", "memory", "agreement"
MOST_RATIO, MOST_GROWTH = 1.5, 1.05

# The network alone, on the same runtime in a worker of its own.
BARE = """
import * as ort from "./trees/runtime.js";
ort.env.wasm.numThreads = 1;
ort.env.wasm.wasmPaths = { wasm: "/runtime.wasm" };
const opening = ort.InferenceSession.create("/network.onnx");
onmessage = async ({ data: [height, width] }) => {
  const session = await opening, values = Float32Array.from({ length: 3 * height * width }, Math.random);
  const feeds = { [session.inputNames[0]]: new ort.Tensor(values, [1, 3, height, width]) }, start = performance.now();
  await session.run(feeds, session.outputNames.slice(-1));
  postMessage(performance.now() - start);
};
"""
TIME_BARE = """size => new Promise((resolve) => {
  window.bare ??= new Worker("/bare.js", { type: "module" });
  bare.onmessage = ({ data }) => resolve(data);
  bare.postMessage(size);
})"""
IDENTIFY = """async () => {
  const file = await (await fetch("/photo")).blob(), backend = await import("./backend.js"), start = performance.now();
  const result = await backend.identify([{ file, organ: null }], { lang: "en" });
  return [performance.now() - start, result.candidates[0]?.species];
}"""


class Quiet(SimpleHTTPRequestHandler):
    def end_headers(self):
        self.send_header("Cache-Control", "no-store")
        super().end_headers()

    def log_message(self, *_):
        pass


def write_bare(model, root, runtime):
    """Gives the height and width at which the network sees the photo."""
    deep = next(iter(next(iter(model.recipe.chains.values())).features.values())).descriptor
    (root / "network.onnx").write_bytes(deep.export(bundle=True)[1]["graph"].tobytes())
    (root / "runtime.wasm").write_bytes(web_runtime(runtime)[BINARY])
    (root / "bare.js").write_text(BARE)
    return [14 * round(deep.side * (4 / 3) ** power / 14) for power in (0.5, -0.5)]


def speed(page, size, rounds):
    pairs = [(page.evaluate(IDENTIFY)[0], page.evaluate(TIME_BARE, size)) for _ in range(rounds + 2)][2:]
    page.evaluate("bare.terminate()")
    site, bare = np.median(pairs, axis=0)
    print(f"A 12-megapixel photo: {site:.0f} ms. The bare network: {bare:.0f} ms. Ratio: {site / bare:.2f}")
    return site / bare <= MOST_RATIO


def memory(page, photo, count):
    """As a walker would: each photo is a tree of its own, and goes into the field log."""
    page.reload()
    megabytes = []
    for _ in range(count):
        page.set_input_files("#files", photo)
        page.wait_for_selector("#answer:is([data-state=sure], [data-state=partly], [data-state^=un])")
        page.click("#restart")
        megabytes.append(sum(map(_own_bytes, psutil.Process().children(recursive=True))) / 1e6)
    fifths = [np.median(part) for part in np.array_split(megabytes, 5)]
    print(f"Chromium's MB in each fifth of {count} photos:", ", ".join(f"{each:.0f}" for each in fifths))
    return fifths[-1] <= MOST_GROWTH * fifths[1]  # the first fifth warms up


def _own_bytes(process):
    try:
        return process.memory_full_info().uss if "chrom" in process.name() else 0
    except psutil.NoSuchProcess:
        return 0


def agreement(page, model, root, leaves):
    own, web = [], []
    for leaf in leaves:
        shutil.copyfile(leaf.source, root / "photo")
        own.append(model.identify(leaf.source).candidates[0].species)
        web.append(page.evaluate(IDENTIFY)[1])
    own, web, truth = map(np.array, (own, web, [leaf.species for leaf in leaves]))
    same, known = 100 * (own == web).mean(), np.isin(truth, model.species)
    of_barkid, of_site = (100 * (each == truth)[known].mean() for each in (own, web))
    print(f"Of {len(leaves)} leaves: the same first answer {same:.1f}%")
    print(f"Top-1 on the {known.sum()} of known species: barkid {of_barkid:.1f}%, Chromium {of_site:.1f}%")
    return same >= LEAST_AGREEMENT and abs(of_barkid - of_site) <= MOST_POINTS_APART


@contextmanager
def installed(root):
    """The page of the site in `root`/trees, once its model has started."""
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=root)) as server,
        sync_playwright() as playwright,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        # With a profile on disk, as a private window would hold the log and the model in memory.
        context = playwright.chromium.launch_persistent_context(
            root / "profile", executable_path=shutil.which("chromium"), args=["--disable-gpu"]
        )
        context.set_default_timeout(600_000)
        page = context.new_page()
        page.goto(f"http://127.0.0.1:{server.server_port}/trees/")
        page.wait_for_selector("#language")
        yield page
        context.close()
        server.shutdown()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("-m", "--model", default="europe-trees")
    parser.add_argument("--runtime", help="as for export")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--rounds", type=int, default=9, help="for the speed")
    parser.add_argument("--trees", type=int, default=50, help="for the memory: at least 5")
    parser.add_argument("--photos", type=int, help="for the agreement: a random sample of so many")
    given = parser.parse_args()
    model = barkid.load(given.model)
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        download = barkid.export_web(model, root / "trees", runtime=given.runtime)
        print(f"{given.model}: a download of {download / 1e6:.1f} MB")
        size, photo = write_bare(model, root, given.runtime), root / "photo.jpg"
        ImageOps.exif_transpose(Image.open(given.data / "phone-photo.jpg")).resize((3000, 4000)).save(
            photo, quality=92
        )
        shutil.copyfile(photo, root / "photo")
        with installed(root) as page:
            parts = {
                "speed": lambda: speed(page, size, given.rounds),
                "memory": lambda: memory(page, photo, given.trees),
                "agreement": lambda: agreement(page, model, root, field_leaves(given.data, given.photos)),
            }
            missed = [name for name in PARTS if name in given.only and not parts[name]()]
    if missed:
        sys.exit(f"A target is missed: {', '.join(missed)}.")


if __name__ == "__main__":
    main()
