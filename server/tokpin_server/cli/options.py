"""Options that several commands share."""

import click

store_option = click.option(
    "--store",
    metavar="LOCATION",
    envvar="TOKPIN_STORE",
    show_envvar=True,
    help="The store: a folder or an s3:// URL. By default, in your data folder.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON, one value a line.")
