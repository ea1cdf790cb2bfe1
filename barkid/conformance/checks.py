"""Run a component's trials, and compare the outcomes."""

import io
import json
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import attrs
import numpy as np

from barkid.conformance.graphs import graph_differs
from barkid.conformance.trials import USUAL, Trial, arrays_of, describe, misgrown, textured_oval, trials_for
from barkid.contracts.components import (
    KINDS,
    Classifier,
    Component,
    Descriptor,
    Encoder,
    Segmenter,
    has_graph,
)
from barkid.contracts.declarations import mistakes
from barkid.contracts.features import Array, LocalSet, State, as_feature
from barkid.modelfile.container import read_container, write_container
from barkid.pipeline.checked import checked_state
from barkid.recipes.file_parameters import located, pin, recorded
from barkid.recipes.loose import register
from barkid.recipes.parameters import Builder, as_table, components_in, replace_components
from barkid.recipes.registry import Registry, default_registry


@attrs.frozen
class Breach:
    """A rule of the contract that a component broke, and how."""

    rule: str
    detail: str

    def __str__(self) -> str:
        return f"{self.rule}: {self.detail}"


def breaches(component: Component | type[Component], *, registry: Registry | None = None) -> list[Breach]:
    """Every way in which a component breaks its contract. A class is checked with its default parameters."""
    cls = component if isinstance(component, type) else type(component)
    if found := [Breach("can be built", each) for each in mistakes(cls, cls.kind)]:
        return found
    try:
        ready = replace_components(component() if isinstance(component, type) else component, pin)
        trials = trials_for(ready)
    except Exception as error:
        return [Breach("can be built", f"{type(error).__name__}: {error}")]
    for rule, check in _checks(ready, trials, registry or default_registry()):
        try:
            detail = check()
        except Exception as error:
            detail = f"{type(error).__name__}: {error}"
        if detail:
            found.append(Breach(rule, detail))
            if rule == f"works on {USUAL}":
                break  # every other check would only repeat it
    return found


def _checks(
    component: Component, trials: Sequence[Trial], registry: Registry
) -> Iterator[tuple[str, Callable[[], str | None]]]:
    outputs: dict[Trial, list[Array]] = {}

    def works(trial: Trial) -> str | None:
        outputs[trial] = _run(component, trial)
        return (
            None
            if all(np.isfinite(each).all() for each in outputs[trial])
            else "it gave values that are not finite"
        )

    for trial in trials:
        yield f"works on {trial.name}", partial(works, trial)
    for usual in (trial for trial in trials if trial.name == USUAL):
        yield "leaves its input unchanged", partial(_input_changed, component, usual)
        yield "is deterministic", partial(_differs, outputs[usual], component, usual, workers=2)
        if component.saveable:
            reloaded = partial(_saved_and_loaded, registry)
            yield (
                "is the same after saving and loading",
                partial(_differs, outputs[usual], component, usual, reloaded),
            )
        if isinstance(component, Encoder) and not component.supervised:
            yield "declares that it looks at labels", partial(_uses_labels, outputs[usual], component, usual)
    if isinstance(component, Classifier):
        keep = partial(_saved_and_loaded, registry) if component.saveable else _as_it_is
        yield "grows from its summary", partial(misgrown, component, keep)
    if trials and isinstance(component, Descriptor):
        lengths = {arrays[0].shape[1] for arrays in outputs.values()}
        yield "has a fixed length", lambda: f"it gave {sorted(lengths)} values" if len(lengths) > 1 else None
        yield "honours the mask", partial(_sees_past_the_mask, component)
        yield "is the same in a batch", partial(_differs_in_a_batch, component)
    if has_graph(component):
        yield "is the same when exported", partial(graph_differs, component, trials)


def _as_it_is(component: Component, state: State) -> tuple[Component, State]:
    return component, checked_state(state)


def _run(component: Component, trial: Trial, keep: Any = _as_it_is, workers: int = 1) -> list[Array]:
    return trial.run(component, keep, *trial.make_input(), workers=workers)


def _equal(first: Sequence[Array], second: Sequence[Array]) -> bool:
    return all(np.array_equal(one, other) for one, other in zip(first, second, strict=True))


def _differs(
    expected: list[Array], component: Component, trial: Trial, keep: Any = _as_it_is, workers: int = 1
) -> str | None:
    same = _equal(expected, _run(component, trial, keep, workers))
    return None if same else "the same input gave another result"


def _input_changed(component: Component, trial: Trial) -> str | None:
    def arrays(given: Sequence[Any]) -> list[Array]:
        items = [item for each in given for item in (each if isinstance(each, list) else [each])]
        return [
            array for item in items for array in (arrays_of(item) if isinstance(item, LocalSet) else [item])
        ]

    given = trial.make_input()
    trial.run(component, _as_it_is, *given)
    if not _equal(arrays(given), arrays(trial.make_input())):
        return "it wrote to an array that it was given"
    if isinstance(component, Segmenter | Descriptor):
        for array in given:
            array.flags.writeable = False  # as the pipeline hands them over
        trial.run(component, _as_it_is, *given)
    return None


def _uses_labels(expected: list[Array], encoder: Encoder, trial: Trial) -> str | None:
    features, labels, rows = trial.make_input()
    shuffled = trial.run(encoder, _as_it_is, features, np.random.default_rng(0).permutation(labels), rows)
    return (
        None if _equal(expected, shuffled) else "other labels gave another result, so set supervised = True"
    )


def _sees_past_the_mask(descriptor: Descriptor) -> str | None:
    image, mask = textured_oval()
    noise = np.random.default_rng(0).integers(256, size=image.shape, dtype=np.uint8)
    other = np.where(mask[..., None], image, noise)
    same = _equal(describe(descriptor, _as_it_is, image, mask), describe(descriptor, _as_it_is, other, mask))
    return None if same else "pixels outside the mask changed the result"


def _differs_in_a_batch(descriptor: Descriptor) -> str | None:
    pairs = textured_oval(), textured_oval(80, 70, 1)
    images, masks = [image for image, _ in pairs], [mask for _, mask in pairs]
    for image, mask, batched in zip(images, masks, descriptor.describe_batch(images, masks), strict=True):
        alone, together = as_feature(descriptor.describe(image, mask)).values, as_feature(batched).values
        if alone.shape != together.shape or not np.allclose(
            alone, together, atol=1e-3 * np.abs(alone).max(initial=0)
        ):
            return "describe_batch and describe disagree"
    return None


def _saved_and_loaded(registry: Registry, component: Component, state: State) -> tuple[Component, State]:
    """A new component from its recorded parameters, and the state from a model file's bytes."""
    own = Registry()
    own.entries = dict(registry.entries)
    for cls in {type(each) for each in components_in(component)}:
        register(cls, name=f"checked-{id(cls)}", registry=own)
        own.component(cls.kind, f"checked-{id(cls)}")
    portable, bundled = component.export(False)
    builder = Builder(own)
    table, files = recorded(as_table(portable, own), portable, bundle=True)
    rebuilt = builder.component(
        KINDS[component.kind], located(json.loads(json.dumps(table)), files, "It"), ""
    )
    if rebuilt is None:
        raise ValueError("; ".join(builder.problems))
    write_container(file := io.BytesIO(), {}, {"state": checked_state(state), "bundled": bundled})
    file.seek(0)
    _, states = read_container(file, "its state")
    restored = rebuilt.restore(states["bundled"]) if bundled else rebuilt
    return replace_components(restored, pin), states.get("state", {})
