"""A model's C++ as it was when it was compiled, from which another process or machine builds it again."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tmbpy.compiler.cache import cache_folder, compile_source
from tmbpy.compiler.cache.store import digest, store, uses_cache
from tmbpy.compiler.program import Program
from tmbpy.errors import CompileError, ModelError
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
        return cls(program.name, program.arguments is None, program.files or {})

    def build(self) -> Path:
        """The library, from this machine's cache."""
        try:
            return self._compile()
        except CompileError as error:
            if self.version == __version__:
                raise
            raise ModelError(
                f"This object was pickled by tmbpy {self.version}, and this is {__version__}. {error}"
            ) from None

    def _compile(self) -> Path:
        if self.is_template:
            from tmbpy.compiler.template import compile_template

            return compile_template(self._template_on_disk()).library
        from tmbpy.compiler.dsl.model import FLAGS

        (text,) = self.files.values()
        return compile_source(text.decode(errors="surrogateescape"), self.name, FLAGS)

    @uses_cache
    def _template_on_disk(self) -> Path:
        """The original if it is here and unchanged, or else a copy of its tree of files in the cache."""
        main = Path(next(iter(self.files)))
        with suppress(OSError):
            if all(Path(path).read_bytes() == content for path, content in self.files.items()):
                return main
        root = cache_folder() / f"tmbpy.received-{digest(self.files)}"
        copies = [
            store(content, root.joinpath(*Path(os.path.normpath(path)).parts[1:]))
            for path, content in self.files.items()
        ]
        return copies[0]
