import click

from barkid.cli._output import printable


@click.command()
@click.option("--clear", is_flag=True, help="Delete everything in it.")
def cache(clear: bool) -> None:
    """Show where the cache is and how full.

    BARKID_CACHE names its folder, and BARKID_CACHE_GB its size.
    """
    from barkid.runtime.cache import Cache

    store = Cache()
    if clear:
        store.clear()
    click.echo(printable(f"{store.folder}: {store.size() / 1e9:.2f} of {store.max_bytes / 1e9:g} GB"))
