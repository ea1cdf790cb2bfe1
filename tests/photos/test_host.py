"""A program that embeds barkid finds Pillow as it left it."""

import pillow_heif
import pytest
from PIL import Image

from barkid import PhotoError
from barkid.photos.loader import decode
from support import SMALL_MODEL, run_python


def test_importing_loading_and_decoding_change_nothing_in_pillow(tmp_path):
    picture = Image.linear_gradient("L").convert("RGB")
    for suffix in ("jpg", "png", "tif", "webp", "avif", "gif", "bmp", "ppm"):
        picture.save(tmp_path / f"a.{suffix}")
    pillow_heif.from_pillow(picture).save(tmp_path / "a.heic")
    code = """
        import copy, inspect, pathlib, sys
        import pillow_heif.options
        from PIL import Image, ImageCms, ImageDraw, ImageOps

        def state():
            '''Every global and class attribute, private ones and the tables of openers included.'''
            modules = [each for name, each in sys.modules.items() if name.startswith(("PIL", "pillow_heif"))]
            classes = [each for module in modules for each in vars(module).values() if inspect.isclass(each)]
            return {
                (owner, name): copy.copy(value) if type(value) in (dict, list, set) else value
                for owner in modules + classes if "PIL" in repr(owner) or "pillow_heif" in repr(owner)
                for name, value in vars(owner).items() if not name.startswith(("__", "_value2member"))
            }

        Image.init()
        before, blocks = state(), (Image.core.get_block_size(), Image.core.get_blocks_max())
        assert (Image, "_decompression_bomb_check") in before and (Image, "OPEN") in before
        import barkid
        from barkid.photos.loader import decode
        barkid.load(sys.argv[2])
        for path in pathlib.Path(sys.argv[1]).iterdir():
            assert decode(path, path.name, 100).pixels.shape == (100, 100, 3)
        after = state()
        print([key for key in before if before[key] is not after[key] and before[key] != after[key]])
        assert blocks == (Image.core.get_block_size(), Image.core.get_blocks_max())
        assert "HEIF" not in Image.OPEN
    """
    assert run_python(code, tmp_path, SMALL_MODEL) == "[]\n"


def test_a_host_that_lets_pillow_load_truncated_jpegs_changes_nothing_in_barkid(tmp_path, monkeypatch):
    monkeypatch.setattr("PIL.ImageFile.LOAD_TRUNCATED_IMAGES", True)
    Image.linear_gradient("L").save(path := tmp_path / "a.jpg")
    with pytest.raises(PhotoError, match="cut short"):
        decode(path.read_bytes()[:-500], "a.jpg", 100)
