"""The rule for every command's output: it replaces only an unedited earlier output of its own kind."""

import hashlib
import os
import shutil
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import attrs
import platformdirs

from barkid.errors import OutputError
from barkid.files import StrPath, check_output, is_device, standing_in

# Any other ending, as in `oaks.v2` or `run.out`, is just part of a name.
_FORMATS = """
    csv tsv txt xlsx xlsm xls xlsb ods numbers parquet feather db sqlite json jsonl ndjson xml yaml yml toml
    html htm md tex pdf doc docx odt rtf ppt pptx geojson gpkg gpx kml kmz shp dbf zip tar gz tgz bz2 xz 7z rar
    jpg jpeg jpe jfif mpo heic heif hif avif webp png gif tif tiff bmp ppm pgm pbm pnm svg eps dng mp4 mov
    barkid onnx tflite pt pth pkl pickle joblib h5 hdf5 safetensors npz npy mat rds rdata py ipynb
"""


@attrs.frozen
class Kind:
    """What an output is, and the extensions that suit it.

    `recognises` tells a file of a kind that nobody edits by hand, whichever computer wrote it.
    """

    name: str
    suffixes: tuple[str, ...]
    recognises: Callable[[Path], bool] = lambda path: False


def _is_model(path: Path) -> bool:
    from barkid.modelfile.container import is_container

    return is_container(path)


MODEL = Kind("a model", (".barkid",), _is_model)


class Output:
    """A file to be written. Make it before the work, as it fails at once if the name may not be used.

    With `force` it replaces any file but one of `inputs`.

        output = Output(path, MODEL, inputs)
        model = train(...)
        with output.writing() as temporary:
            model.save(temporary)
    """

    def __init__(
        self, path: StrPath, kind: Kind, inputs: Iterable[StrPath] = (), *, force: bool = False
    ) -> None:
        self.path, self.kind, self.force = Path(path), kind, force
        check_output(path, inputs)
        suffix = self.path.suffix.casefold()
        if suffix not in kind.suffixes and suffix[1:] in _FORMATS.split():
            raise OutputError(
                f"Cannot write {kind.name} as {path}. End its name in {' or '.join(kind.suffixes)}.",
                code="output_format",
            )
        if not self._is_free():
            raise OutputError(
                f"{path} is there already, and was edited or is not known as {kind.name} that barkid wrote. "
                "Choose another name, or pass --force to replace it.",
                code="output_exists",
            )

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """The name to write to. Its file takes the output's place once the block has ended well."""
        with standing_in(self.path, self._is_free) as temporary:
            yield temporary
            seal = None if is_device(temporary) else self._seal(temporary)
        with suppress(OSError):  # a home that cannot be written only makes the next run ask for --force
            if seal:
                self._record().parent.mkdir(parents=True, exist_ok=True)
                self._record().write_bytes(seal)

    def copy_from(self, source: Path) -> None:
        with self.writing() as temporary:
            shutil.copyfile(source, temporary)

    def _is_free(self) -> bool:
        path = self.path
        if self.force or not path.is_file() or not path.stat().st_size or self.kind.recognises(path):
            return True
        try:
            return self._record().read_bytes() == self._seal(path)
        except OSError:
            return False

    def _seal(self, path: Path) -> bytes:
        with path.open("rb") as file:
            return f"{self.kind.name} {hashlib.file_digest(file, 'sha256').hexdigest()}".encode()

    def _record(self) -> Path:
        """It lies apart from the output, as a CSV file has no room for a mark."""
        name = hashlib.sha256(os.fsencode(self.path.resolve())).hexdigest()
        return platformdirs.user_state_path("barkid") / "outputs" / name
