"""The `jxcsf` command. Each subcommand is a module with `add_arguments` and `run`.

They import the library inside `run`, so that `--help` answers at once.
"""

import argparse
import sys
from collections.abc import Sequence

from jxcsf.cli import reproduce_mpm, reproduce_xcsf


def main(argv: Sequence[str] | None = None) -> int:
    """Run a command, and return its exit status."""
    arguments = _parser().parse_args(argv)
    try:
        arguments.run(arguments)
    except (ValueError, OSError) as error:
        print(f"jxcsf: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="jxcsf", description="XCSF and the minimax probability machine in JAX."
    )
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    reproduce = commands.add_parser("reproduce", help="Run a paper's experiments.")
    papers = reproduce.add_subparsers(required=True, metavar="PAPER")
    for name, module in {"xcsf": reproduce_xcsf, "mpm": reproduce_mpm}.items():
        paper = papers.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(paper)
        paper.set_defaults(run=module.run)
    return parser
