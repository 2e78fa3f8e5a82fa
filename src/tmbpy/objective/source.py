"""A model's C++ as it was when it was compiled, from which another process or machine builds it again."""

import hashlib
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmbpy.build import cache_folder, compile_source
from tmbpy.build.cache import cache_errors, scratch_folder
from tmbpy.build.files import sources_of
from tmbpy.errors import ModelError
from tmbpy.program import Program
from tmbpy.version import __version__


@dataclass(frozen=True)
class Source:
    name: str
    is_template: bool
    #: Contents by absolute path. The model's own file is the first.
    files: dict[str, bytes]
    version: str = __version__

    @classmethod
    def of(cls, program: Program) -> "Source":
        is_template = program.arguments is None
        paths = sources_of(program.library) if is_template else [program.library.with_name("model.cpp")]
        with cache_errors():
            return cls(program.name, is_template, {str(path): path.read_bytes() for path in paths})

    def build(self) -> Path:
        """The library, from this machine's cache."""
        if self.version != __version__:
            raise ModelError(f"This object was pickled by tmbpy {self.version}, and this is {__version__}")
        if self.is_template:
            from tmbpy.template import compile_template

            return compile_template(self._template_on_disk()).library
        from tmbpy.dsl.model import FLAGS

        (text,) = self.files.values()
        return compile_source(text.decode(errors="surrogateescape"), self.name, FLAGS)

    def _template_on_disk(self) -> Path:
        """The original if it is here and unchanged, or else a copy of its tree of files in the cache."""
        main = Path(next(iter(self.files)))
        with suppress(OSError):
            if all(Path(path).read_bytes() == content for path, content in self.files.items()):
                return main
        root = cache_folder() / f"received-{hashlib.sha256(ascii(self.files).encode()).hexdigest()[:32]}"

        def copy_of(path: Path) -> Path:
            return root.joinpath(*Path(os.path.normpath(path)).parts[1:])

        with cache_errors(), scratch_folder() as scratch:
            for path, content in self.files.items():
                copy = copy_of(Path(path))
                if not (copy.exists() and copy.read_bytes() == content):
                    copy.parent.mkdir(parents=True, exist_ok=True)
                    (scratch / "file").write_bytes(content)
                    (scratch / "file").replace(copy)
        return copy_of(main)
