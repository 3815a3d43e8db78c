"""An argument parser that answers a mistake with one line."""

import argparse
import difflib
import re
from collections.abc import Iterator
from typing import Any, NoReturn


class Parser(argparse.ArgumentParser):
    """It keeps the lines of its examples, and names the nearest word to a misspelt one."""

    def __init__(self, **options: Any) -> None:
        # An abbreviation in a script would break on the day that a similar option is added.
        super().__init__(
            **options, formatter_class=argparse.RawDescriptionHelpFormatter, allow_abbrev=False
        )

    def parse_known_args(self, args: Any = None, namespace: Any = None) -> Any:
        self._typed = list(args or ())
        arguments, unknown = super().parse_known_args(args, namespace)
        if unknown:
            self.error(f"unrecognized arguments: {' '.join(unknown)}")
        return arguments, unknown

    def error(self, message: str) -> NoReturn:
        hint = next(self._hints(message), f"; see `{self.prog} --help`")
        self.exit(2, f"{self.prog}: {message}{hint}\n")

    def _hints(self, message: str) -> Iterator[str]:
        if choice := re.search(r"invalid choice: '(.*)' \(choose from (.*)\)", message):
            words, known = [choice[1]], re.findall(r"[\w-]+", choice[2])
        else:
            known = list(self._option_string_actions)
            words = [word.partition("=")[0] for word in self._typed if word.startswith("--")]
        for word in words:
            if word not in known and (near := difflib.get_close_matches(word, known, n=1)):
                yield f"; for {word}, did you mean {near[0]}?"
