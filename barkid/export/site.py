"""The page of `barkid serve` as a static site, with a back end that runs an exported model in the browser."""

import json
from pathlib import Path
from typing import Any

import onnx

from barkid.export import web_runtime
from barkid.export.icons import GREEN, PAPER, icon
from barkid.export.release import write_release
from barkid.files import StrPath

_PAGE = Path(__file__).parents[1] / "server" / "page"
_BACK_END = Path(__file__).with_name("web")
_ICON_SIDES = (192, 512)
_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; connect-src 'self'; img-src 'self' data:; "
    "manifest-src 'self'; base-uri 'none'; form-action 'none'"
)
_HEAD = f"""\
  <meta http-equiv="Content-Security-Policy" content="{_POLICY}">
  <meta name="theme-color" content="{GREEN}">
  <link rel="manifest" href="manifest.json">
  <link rel="apple-touch-icon" href="icon-{_ICON_SIDES[0]}.png">
"""
_MANIFEST = {
    "name": "barkid: which tree is this?",
    "short_name": "barkid",
    "start_url": ".",
    "display": "standalone",
    "background_color": PAPER,
    "theme_color": GREEN,
    "icons": [
        {"src": f"icon-{side}.png", "sizes": f"{side}x{side}", "type": "image/png", "purpose": purpose}
        for side in _ICON_SIDES
        for purpose in ("any", "maskable")
    ],
}


def write_site(model: bytes, folder: StrPath, *, runtime: StrPath | None = None, force: bool = False) -> int:
    """Write the site of an ONNX file that has no default inputs, and give the bytes that a phone downloads.

    `runtime` is onnxruntime-web's tarball or folder; by default npm fetches it. An earlier site in the folder is
    replaced, and files of other names are left alone. `force` also replaces files that were edited.
    """
    library = web_runtime.web_runtime(runtime)
    packed = {
        "model.onnx": model,
        "model.json": json.dumps(_metadata(model)).encode(),
        "runtime.wasm": library[web_runtime.BINARY],
    }
    return write_release(Path(folder), _page() | {"runtime.js": library[web_runtime.SCRIPT]}, packed, force)


def _page() -> dict[str, bytes]:
    files = {
        path.name: path.read_bytes()
        for source in (_PAGE, _BACK_END)
        for path in sorted(source.iterdir())
        if path.suffix in (".html", ".css", ".js", ".svg")
    }
    files["index.html"] = files["index.html"].replace(b"  <title>", _HEAD.encode() + b"  <title>")
    files["manifest.json"] = json.dumps(_MANIFEST).encode()
    return files | {f"icon-{side}.png": icon(side) for side in _ICON_SIDES}


def _metadata(model: bytes) -> dict[str, Any]:
    """For a file of its own, as onnxruntime-web reads none."""
    return {each.key: json.loads(each.value) for each in onnx.load_from_string(model).metadata_props}
