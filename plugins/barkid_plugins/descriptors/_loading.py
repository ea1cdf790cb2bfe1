"""Find a backbone, choose the library that runs it, and load it once for all who name the same weights."""

import hashlib
import os
import threading
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from weakref import WeakValueDictionary

import attrs

from barkid import PluginError, State
from barkid_plugins.descriptors._checkpoint import Checkpoint
from barkid_plugins.descriptors._conversion import cached, converted, convertible, receipt
from barkid_plugins.descriptors._network import Network
from barkid_plugins.descriptors._onnx_network import OnnxNetwork, checked_graph, origin_of, sealed

_MAX_ONNX_BYTES = 2**31 - 1

_checkpoints: WeakValueDictionary[str, Checkpoint] = WeakValueDictionary()
_networks: WeakValueDictionary[Hashable, Network] = WeakValueDictionary()
_loading = threading.Lock()


@attrs.frozen
class Loaded:
    """`revision` is empty for weights that no other machine could fetch."""

    network: Network
    revision: str
    digest: str


@attrs.frozen(kw_only=True)
class Request:
    """What a descriptor asks for. `depth` and `few_patches` let PyTorch save work."""

    model: str
    revision: str
    digest: str
    precision: str
    depth: int | None
    few_patches: bool

    def find(self) -> Loaded:
        path = Path(self.model).expanduser()
        with _loading:
            if path.is_dir():
                return self._from_checkpoint(Checkpoint.read(path), "")
            if path.is_file() or path.suffix.lower() == ".onnx":
                return self._from_graph(_read_graph(path), "", origin="")
            return attrs.evolve(self, digest=origin_of(self.digest))._from_hub()

    def restore(self, arrays: State) -> Loaded:
        with _loading:
            if "graph" in arrays:
                return self._from_graph(arrays["graph"].tobytes(), self.revision, origin=self.digest)
            return self._from_checkpoint(Checkpoint.from_arrays(arrays), self.revision)

    def _from_hub(self) -> Loaded:
        """A commit that was converted before needs neither its weights nor the libraries that read them."""
        if os.access(receipt(self.model, self.revision, self.digest), os.F_OK) and (
            network := self._shared_conversion(self.digest, lambda: None)
        ):
            return Loaded(network, self.revision, self.digest)
        from barkid_plugins.descriptors._hub import hub_folder

        folder = hub_folder(self.model, self.revision or "main")
        loaded = self._from_checkpoint(Checkpoint.read(folder), folder.name)
        if isinstance(loaded.network, OnnxNetwork):
            with suppress(OSError):
                receipt(self.model, loaded.revision, loaded.digest).touch()
        return loaded

    def _from_graph(self, content: bytes, revision: str, origin: str) -> Loaded:
        seal = hashlib.sha256(content).hexdigest()
        self._expect(digest := sealed(origin or seal, seal))
        network = _networks.get(seal) or _networks.setdefault(seal, OnnxNetwork(checked_graph(content)))
        return Loaded(network, revision, digest)

    def _from_checkpoint(self, checkpoint: Checkpoint, revision: str) -> Loaded:
        network: Network | None
        if convertible(checkpoint):
            self._expect(checkpoint.digest)
            network = self._shared_conversion(checkpoint.digest, lambda: converted(checkpoint, self._int8))
        else:
            self._expect((checkpoint := checkpoint.in_memory()).digest)
            network = self._in_torch(_checkpoints.setdefault(checkpoint.digest, checkpoint))
        assert network
        return Loaded(network, revision, checkpoint.digest)

    def _shared_conversion(self, digest: str, otherwise: Callable[[], Network | None]) -> Network | None:
        network = _networks.get(key := (digest, self._int8)) or cached(*key) or otherwise()
        return network and _networks.setdefault(key, network)

    def _in_torch(self, checkpoint: Checkpoint) -> Network:
        try:
            from barkid_plugins.descriptors._torch_network import TorchNetwork
        except ImportError as error:
            raise PluginError(
                f"The backbone {self.model!r} needs PyTorch and transformers ({error}). Install them, from "
                "barkid's folder: pip install '.[deep]'. DINOv2 small, base and large need neither.",
                code="extra_missing",
            ) from error
        rounds = self.precision != "float32"
        key = checkpoint.digest, self.depth, rounds, self.few_patches
        return _networks.get(key) or _networks.setdefault(
            key, TorchNetwork(checkpoint, self.depth, may_round=rounds, few_patches=self.few_patches)
        )

    @property
    def _int8(self) -> bool:
        return self.precision == "int8"

    def _expect(self, digest: str) -> None:
        if self.digest not in ("", digest):
            found, needed = (each.rpartition("+")[2][:12] for each in (digest, self.digest))
            raise PluginError(
                f"The backbone {self.model!r} has other weights than are needed: their digest starts "
                f"{found}, not {needed}. Restore the original files, or train anew.",
                code="weights_changed",
            )


def _read_graph(path: Path) -> bytes:
    try:
        if path.stat().st_size > _MAX_ONNX_BYTES:
            raise PluginError(f"{path} is over 2 GB, which no ONNX file can be.", code="backbone_invalid")
        return path.read_bytes()
    except OSError as error:
        raise PluginError(
            f"Cannot read the backbone {path}: {error.strerror}. Check the descriptor's `model`.",
            code="backbone_not_found",
        ) from error
