"""The `tmbpy` command."""

import argparse
import os
import sys
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from zipfile import is_zipfile

from tmbpy import checkup
from tmbpy.base.streams import flush_or_silence
from tmbpy.compiler.cache.store import cache_folder, discard, entries
from tmbpy.compiler.dsl.model import cpp_of
from tmbpy.errors import ModelError
from tmbpy.rds.reading import read_rds
from tmbpy.version import __version__


def main(arguments: Sequence[str] | None = None) -> int:
    try:
        options = vars(_parser().parse_args(arguments))
        options.pop("run")(**options)
    except BrokenPipeError:  # the reader has had enough, as `head` does
        pass
    except (ModelError, OSError, ImportError, SyntaxError, ValueError) as error:
        _tell(error)
        return 1
    finally:
        for stream in (sys.stdout, sys.stderr):
            flush_or_silence(stream)
    return 0


def _tell(message: object) -> None:
    with suppress(BrokenPipeError):
        print(message, file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="tmbpy", description="Template Model Builder for Python.")
    parser.add_argument("--version", action="version", version=f"tmbpy {__version__}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    parsers = {}
    for run in (port, show, migrate, info, clean):
        parsers[run] = commands.add_parser(run.__name__, help=run.__doc__, description=run.__doc__)
        parsers[run].set_defaults(run=run)
    add = parsers[port].add_argument
    add("template", type=Path, help="the .cpp file")
    add(
        "-o",
        "--output",
        type=Path,
        metavar="MODEL.py",
        help="where to write the model; by default it is printed",
    )
    add("--force", action="store_true", help="replace the output if it exists")
    add("--function", metavar="NAME", help="the one to port, where the template holds several models")
    add(
        "--check",
        type=Path,
        metavar="INPUTS.rds",
        help="first compare both models at several points, on the `data`, `parameters` and `map` of this "
        ".rds or .RData file",
    )
    parsers[show].add_argument("model", type=Path, help="a .py file that holds one @tmbpy.model")
    parsers[migrate].add_argument("old", type=Path, metavar="OLD.pickle")
    parsers[migrate].add_argument("new", type=Path, metavar="NEW.tmbfit")
    return parser


def port(template: Path, output: Path | None, force: bool, function: str | None, check: Path | None) -> None:
    """Turn a TMB template into a Python model, or list what cannot be translated."""
    from tmbpy.port import compare_models, port_template

    if output and output.suffix != ".py":
        raise ValueError(f"The output must be a .py file, but is {output}")
    if output and output.exists() and not force:
        raise FileExistsError(f"{output} exists. To replace it, give --force.")
    if output and not output.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {output.parent}")
    text = port_template(template, function)
    if check:
        with tempfile.TemporaryDirectory() as folder:
            draft = Path(folder, f"{template.stem}.py")
            draft.write_text(text, encoding="utf-8")
            difference = compare_models(template, draft, read_rds(check))
        _tell(f"Value, gradient and reports agree. The largest relative difference is {difference:.1g}.")
    if output is None:
        print(text, end="")
        return
    with output.open("w" if force else "x", encoding="utf-8") as file:
        file.write(text)


def show(model: Path) -> None:
    """Print the C++ to which a Python model translates."""
    if model.suffix != ".py":
        raise ValueError(f"The model must be a .py file, but is {model}")
    print(cpp_of(model))


def migrate(old: Path, new: Path) -> None:
    """Convert a result of glmm that tmbpy 0.1.0 pickled into a file for tmbpy.load."""
    from tmbpy.storage.migration import convert

    if new.exists() and new.stat().st_size and not is_zipfile(new):
        raise FileExistsError(f"{new} exists, and is not a saved fit. Give the new file another name.")
    if not (family := convert(old, new))["is_built_in"]:
        _tell(f"{family['name']} is a family of your own, so give it to load again as family=.")


def info() -> None:
    """Print the versions and the size of the build cache, try the compiler, and say what is wrong."""

    def show(name: str, fact: str) -> None:
        print(f"{name:16}{fact}".replace("\n", f"\n{'':16}"), flush=True)

    for name, fact in checkup.facts().items():
        show(name, fact)
    show("cache", f"{cache_folder()} ({_amount(_cache_entries())})")
    faulty = []
    for name, fact, is_fault in checkup.trials():
        show(name, f"PROBLEM: {fact}" if is_fault else fact)
        faulty += [name] * is_fault
    print(f"\nThere is a problem with: {', '.join(faulty)}." if faulty else "\nNothing is wrong.")


def clean() -> None:
    """Empty the build cache. Models are compiled again when they are next used."""
    found = _cache_entries()
    amount = _amount(found)
    for entry in found:
        discard(entry)
    print(f"Removed {amount} from {cache_folder()}")


def _cache_entries() -> list[Path]:
    return [*entries(), *entries("precompiled/*")]  # where tmbpy 0.1.0 keeps its largest files


def _amount(found: list[Path]) -> str:
    size = 0
    for folder, _, names in (step for entry in found for step in os.walk(entry)):
        with suppress(OSError):
            size += sum(Path(folder, name).lstat().st_size for name in names)
    return f"{len(found)} {'entry' if len(found) == 1 else 'entries'}, {size / 1e6:.1f} MB"
