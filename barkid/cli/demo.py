import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

import click

from barkid.cli._options import PATH, running_options
from barkid.cli.evaluate import print_evaluation
from barkid.errors import OutputError

if TYPE_CHECKING:
    from barkid.runtime.pool import Progress


@click.command()
@click.option(
    "--keep", type=PATH, metavar="FOLDER", help="Leave the pictures and the model in this new folder."
)
@running_options
def demo(keep: Path | None, workers: int | None, progress: Progress | None) -> None:
    """Train, evaluate and identify on drawn textures. It downloads nothing."""
    from PIL import Image

    import barkid
    from barkid.cli._answers import table_lines
    from barkid.drawing import SPECIES, draw_bark, draw_data_set
    from barkid.recipes.catalogue import default

    recipe, rivals = default("recipe"), default("demo_recipes")
    if keep and keep.exists() and any(keep.iterdir()):
        raise OutputError(f"{keep} is not empty. Name a new folder.")
    with tempfile.TemporaryDirectory() as temporary:
        folder = keep or Path(temporary)
        photos = draw_data_set(folder / "photos")
        click.echo(
            f"These are drawn textures, not photos: {len(SPECIES)} made-up species, far easier than real bark."
        )

        click.secho(f"\n$ barkid train photos -r {recipe} -o demo.barkid", bold=True)
        model = barkid.train(photos, recipe, workers=workers, progress=progress, cache=False)
        model.save(folder / "demo.barkid")
        click.echo(f"Learned {len(model.species)} species from {model.trained_on.photos} pictures.")

        click.secho(f"\n$ barkid evaluate photos -r {' -r '.join(rivals)} --folds 3", bold=True)
        protocol = barkid.Protocol(folds=3)
        print_evaluation(
            barkid.evaluate(
                photos,
                rivals,
                protocol=protocol,
                workers=workers,
                progress=progress,
                cache=False,
            )
        )

        click.secho("\n$ barkid identify -m demo.barkid new-tree.jpg", bold=True)
        Image.fromarray(draw_bark(SPECIES[0], tree=99)).save(folder / "new-tree.jpg", quality=92)
        result = barkid.load(folder / "demo.barkid").identify(
            barkid.Photo(folder / "new-tree.jpg", "new-tree.jpg")
        )
        click.echo("".join(table_lines([result])) + f"It was drawn as {SPECIES[0]!r}.")
