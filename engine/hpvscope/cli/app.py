"""The commands that need no dashboard."""

import typer

from hpvscope import __version__
from hpvscope.cli.console import error_console
from hpvscope.cli.export import export
from hpvscope.cli.init import init
from hpvscope.cli.multitask import multitask
from hpvscope.cli.predict import predict
from hpvscope.cli.roc import roc
from hpvscope.cli.run import run
from hpvscope.cli.status import status
from hpvscope.cli.survival import survival
from hpvscope.cli.train import train_app
from hpvscope.cli.train_hpv import train_hpv
from hpvscope.errors import HpvscopeError
from hpvscope.exports.stamps import RESEARCH_ONLY

app = typer.Typer(
    help=f"H&E slides and outcomes of HPV-related cancers. {RESEARCH_ONLY}",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,  # a rich traceback can print patients' values
    rich_markup_mode=None,
)
for command in (init, run, status, predict, survival, roc, multitask, export):
    app.command()(command)
train_app.command("hpv")(train_hpv)
app.add_typer(train_app, name="train")


def _show_version(asked: bool) -> None:
    if asked:
        print(f"hpvscope {__version__}")
        raise typer.Exit


@app.callback()
def _options(_: bool = typer.Option(False, "--version", callback=_show_version, help="Show the version.")) -> None:
    pass


def main() -> None:
    try:
        app(prog_name="hpvscope")
    except (HpvscopeError, OSError) as error:
        error_console.print(f"Error: {error}", style="red")
        raise SystemExit(1) from None
