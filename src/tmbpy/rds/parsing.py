"""The rdata package's parser, with the parts of R's format that it lacks or misreads.

The format is described in "R Internals", section 1.8.
"""

import bz2
import gzip
import lzma
from collections import defaultdict
from typing import Any

import numpy as np
from rdata.missing import is_na
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectInfo, RObjectType
from rdata.parser._ascii import ParserASCII
from rdata.parser._binary import ParserBinary
from rdata.parser._parser import Parser, file_type, format_dict, magic_dict, parse_r_object_info, rdata_format
from rdata.parser._xdr import ParserXDR

from tmbpy.rds.numerals import as_character

Type = RObjectType

DECOMPRESSORS = {"gzip": gzip.decompress, "bzip2": bz2.decompress, "xz": lzma.decompress}
#: Kinds of item that rdata does not know, with one that is written in the same way: the value of an unbound
#: variable, the base namespace, an attached package and a persistent reference.
STAND_INS = {252: Type.GLOBALENV, 250: Type.GLOBALENV, 248: Type.NAMESPACE, 247: Type.NAMESPACE}
#: The cells of a call within bytecode, and whether each has attributes.
CALL_CELLS = {
    Type.LANG.value: False,
    Type.LIST.value: False,
    Type.ATTRLANG.value: True,
    Type.ATTRLIST.value: True,
}


def parse(content: bytes) -> RData:
    while (found := file_type(memoryview(content))) is not None:
        decompress = DECOMPRESSORS.get(found.name)
        content = decompress(content) if decompress else content[len(magic_dict[found]) :]
    if (form := rdata_format(memoryview(content))) is None:
        raise ValueError("it begins as none of them does")
    base = {"XDR": ParserXDR, "binary": ParserBinary}.get(form.name, ParserASCII)
    parser = type("CompleteParser", (_Completion, base), {})(
        content[len(format_dict[form]) :], expand_altrep=True, altrep_constructor_dict=ALTERNATIVES
    )
    parsed: RData = parser.parse_all()
    parser.check_complete()
    return parsed


class _Completion(Parser):
    #: The flags of the next item, if they have been read already.
    _flags: int | None = None

    def parse_int(self) -> int:
        flags, self._flags = self._flags, None
        return super().parse_int() if flags is None else flags

    def parse_R_object(self, reference_list: Any = None, *_: Any, **__: Any) -> RObject:
        references = [] if reference_list is None else reference_list
        flags = self.parse_int()
        self._flags = STAND_INS[flags].value if flags in STAND_INS else flags
        info = parse_r_object_info(self._flags)
        if info.type == Type.LIST:
            return self._pairlist(references)
        if info.type not in (Type.RAW, Type.WEAKREF):
            return super().parse_R_object(references)
        self._flags = None
        node = RObject(info, self._raw() if info.type == Type.RAW else None, None)
        if info.type == Type.WEAKREF:
            references.append(node)
        node.attributes = self.parse_R_object(references) if info.attributes else None
        return node

    def _pairlist(self, references: list[RObject]) -> RObject:
        """In a loop, since a workspace may hold more variables than Python may nest calls."""
        cells = []
        while (flags := self.parse_int()) & 0xFF == Type.LIST.value:
            info = parse_r_object_info(flags)
            attributes, tag = (
                self.parse_R_object(references) if has else None for has in (info.attributes, info.tag)
            )
            cells.append(RObject(info, self.parse_R_object(references), attributes, tag))
        self._flags = flags
        rest = self.parse_R_object(references)
        for cell in reversed(cells):
            cell.value, rest = (cell.value, rest), cell
        return rest

    def _raw(self) -> np.ndarray:
        if isinstance(self, ParserASCII):
            return np.array([int(self._readline(), 16) for _ in range(self.parse_int())], np.uint8)
        return self._parse_array(np.uint8)

    def _parse_bytecode(self, reference_list: Any, *_: Any) -> Any:
        """It is only passed over."""
        self.parse_int()  # how many calls occur more than once
        self._skip_code(reference_list)

    def _skip_code(self, references: list[RObject]) -> None:
        self.parse_R_object(references)
        for _ in range(self.parse_int()):
            if (kind := self.parse_int()) == Type.BCODE.value:
                self._skip_code(references)
            else:
                self._skip_constant(kind, references)

    def _skip_constant(self, kind: int, references: list[RObject]) -> None:
        while kind == Type.BCREPDEF.value or kind in CALL_CELLS:
            if kind == Type.BCREPDEF.value:
                _position, kind = self.parse_int(), self.parse_int()
            for _ in range(1 + CALL_CELLS[kind]):  # any attributes, and the tag
                self.parse_R_object(references)
            self._skip_constant(self.parse_int(), references)
            kind = self.parse_int()
        if kind == Type.BCREPREF.value:
            self.parse_int()
        else:
            self.parse_R_object(references)


def _info(kind: RObjectType, gp: int = 0) -> RObjectInfo:
    return RObjectInfo(kind, object=False, attributes=False, tag=False, gp=gp, reference=0)


def _sequence(kind: RObjectType, state: RObject) -> tuple[RObjectInfo, Any]:
    length, first, step = state.value
    return _info(kind), (first + step * np.arange(length)).astype(np.int32 if kind == Type.INT else float)


def _deferred_strings(state: RObject) -> tuple[RObjectInfo, Any]:
    """Numbers that as.character() was to turn into text when they were first read."""
    numbers, penalty = state.value[0].value, int(state.value[1].value[0])
    missing = np.ma.getmaskarray(numbers) | (numbers.dtype.kind == "f" and is_na(numbers))
    texts = (
        None if lacks else as_character(x, penalty)
        for x, lacks in zip(numbers.tolist(), missing, strict=True)
    )
    return _info(Type.STR), [
        RObject(_info(Type.CHAR, CharFlags.ASCII), text and text.encode(), None) for text in texts
    ]


#: How to expand each of R's compact forms of vectors. One that a package defines is unreadable.
ALTERNATIVES: dict[bytes, Any] = defaultdict(
    lambda: lambda state: (_info(Type.ALTREP), None),
    {
        **DEFAULT_ALTREP_MAP,
        b"wrap_list": DEFAULT_ALTREP_MAP[b"wrap_real"],
        b"compact_intseq": lambda state: _sequence(Type.INT, state),
        b"compact_realseq": lambda state: _sequence(Type.REAL, state),
        b"deferred_string": _deferred_strings,
    },
)
