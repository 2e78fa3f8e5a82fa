"""What the distinct texts of a column spell: labels, or numbers and dates as people save them."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import takewhile
from math import isfinite
from typing import Any, Literal, NamedTuple

#: "text" if the order of the levels is only alphabetical, "logical" for FALSE and TRUE, "ordered" if the
#: order has a meaning, or "declared".
FactorKind = Literal["text", "logical", "ordered", "declared"]

#: Up to this many distinct numbers may well be the levels of a design, whatever else the column holds.
FEW = 6
#: More than this many are measurements.
MANY = 10

#: What stands for a missing value in any column: nothing, and the errors of spreadsheets.
BLANKS = frozenset(
    ["", "<NA>", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#ERROR!"]
)
#: What does among numbers. Among words it may be a label, as NA is for Namibia.
MARKS = frozenset([".", "..", "?", "NA", "N/A", "n/a", "n.a.", "NaN", "nan", "NaT", "NULL", "null", "\\N"])
#: What does among numbers, and is a label among words.
WORDS = frozenset(["na", "Na", "None", "missing", "Missing", "MISSING", "Null", "NAN"])

# R sorts text as a dictionary does: these marks, then digits, then letters.
_SIGNS = {ord(mark): k + 1 for k, mark in enumerate(" _-,;:!?.'\"()[]{}@*/\\&#%`^+<=>|~$")}
_LETTERS = _SIGNS | dict.fromkeys(range(0x300, 0x370)) | {ord("ø"): "o", ord("ł"): "l", ord("æ"): "ae"}
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_CURRENCY = "[$€£¥₹]"
_AMOUNT = re.compile(
    rf"'?(?P<open>\()?(?P<sign>[-+−]?)(?P<before>{_CURRENCY}?) ?(?P<inner>[-−]?)"
    rf"(?P<digits>[.,]?\d(?:[\d.,'’ ]*[\d.])?)(?P<exponent>[eE][-+]?\d+)? ?"
    rf"(?P<after>%|{_CURRENCY})?(?(open)\))"
)
#: The digits of a number under each decimal mark. Thousands are set apart in one way throughout a number.
_DIGITS = {
    mark: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{other}'’ ])\d{{3}}(\2\d{{3}})*)([{mark}]\d*)?")
    for mark, other in (".,", ",.")
}
_BOUND = re.compile(r"[<>≤≥~]=? ?[-−]?[\d.,]+ ?%?")
_CLASS = re.compile(r"\d+ ?(\+|or more|[-–] ?\d+)")
#: Such as 5 kg, USD 1.50 or 2 ± 0.1, but neither plot 12 nor 3rd.
_QUANTITY = re.compile(
    r"(?:[-+−]?|\D*[^\w.](?=\d+[.,]\d+\D*$))(\d[\d.,]*) ?(?!(?:st|nd|rd|th)\b)([^\d.,]+[23]?|±.*|$)"
)
_MONTH = "(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    r"((mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    rf"(\d{{4}}年\d\d?月(\d\d?日)?|\d{{4}}[-/ ]{_MONTH}([-/ ]\d\d?)?|"
    r"\d{4}[-/.](0?[1-9]|1[0-2])[-/.]\d\d?|\d{4}[-/](0[1-9]|1[0-2])|\d\d?(?P<mark>[-/.])\d\d?(?P=mark)(\d\d){1,2}|\d\d?/\d{4}"
    rf"|(\d\d?\.?[-/ ]?)?{_MONTH}\.?[-/ ]?(\d\d?,? )?(\d\d){{1,2}}|\d\d?[- ]{_MONTH})([ T:]\d\d?:\d\d.*)?"
    r"|\d\d?:\d\d(:\d\d)?( ?[ap]m)?",
    re.IGNORECASE,
)


def tidy(text: str) -> str:
    """Without the differences that nobody can see: blanks around and between words, and Unicode's forms."""
    visible = text if text.isascii() else unicodedata.normalize("NFC", text.translate(_INVISIBLE))
    return " ".join(visible.rstrip("\0").split())


def likeness(text: str) -> str:
    """The same for what is probably one label: "Drug." and "drug", "B 12" and "B12", or 007 and 7.0."""
    text = (text if text.isascii() else unicodedata.normalize("NFKC", text)).casefold().rstrip(".,;")
    if (whole := text.removesuffix(".0")).isdecimal():
        return whole.lstrip("0")
    return re.sub(r"(?<!\d) | (?!\d)", "", text) if " " in text else text


def is_alphabetical(texts: list[str]) -> bool:
    """Whether they are in the order that Python or R would sort them in."""
    return any(texts == sorted(texts, key=key) for key in (str, dictionary_order))


def dictionary_order(text: str) -> tuple[str, str, str]:
    """Letters count first, then accents, then case."""
    accented = unicodedata.normalize("NFD", text.casefold())
    return accented.translate(_LETTERS), accented, text.swapcase()


def is_date(text: str) -> bool:
    return bool(_DATE.fullmatch(text))


def are_numbers(texts: Sequence[str]) -> bool:
    """Whether most are numbers, or bounds on numbers such as <1."""
    count = sum(bool(_AMOUNT.fullmatch(text)) and not is_date(text) for text in texts)
    return count > 0 and 2 * (count + sum(bool(_BOUND.fullmatch(text)) for text in texts)) > len(texts)


def missing_marks(texts: Sequence[str]) -> set[str]:
    """Those of a column's texts that can only mean a missing value."""
    found = set(texts) & (BLANKS | MARKS | WORDS)
    if found <= BLANKS:
        return found
    rest = [text for text in texts if text not in found]
    is_measured = are_numbers(rest) or 2 * sum(map(is_date, rest)) > len(rest)
    return found if is_measured or not rest else found & BLANKS


class Numbers(NamedTuple):
    values: list[float]
    #: The decimal mark, or "" if either would give these values.
    mark: str
    #: "%", a currency's sign, or "".
    unit: str


def read_numbers(texts: Sequence[str], mark: str = "") -> Numbers:
    """Raises a TypeError that shows the text at fault, unless there is just one reading."""
    amounts: list[Any] = list(takewhile(bool, map(_AMOUNT.fullmatch, texts)))
    begun = {each: list(takewhile(isfinite, (_value(x, each) for x in amounts))) for each in mark or ".,"}
    if not (readings := {each: values for each, values in begun.items() if len(values) == len(texts)}):
        text = texts[max(map(len, begun.values()))]
        if not are_numbers(texts):
            raise TypeError(f"it holds labels such as {text!r}, not numbers")
        advice = "Correct it, or make it missing"
        raise TypeError(f"it holds text such as {text!r}, which is not a number like the others. {advice}")
    units: dict[str, str] = {}
    for found in amounts:
        units.setdefault(found["before"] + (found["after"] or ""), found[0])
    if len(units.keys() - {""}) > 1 or ("%" in units and len(units) > 1):
        raise TypeError(
            f"it mixes units, as in {' and '.join(map(repr, units.values()))}. Convert them to one"
        )
    first, last = (readings[each] for each in (min(readings), max(readings)))
    if first != last and (doubtful := next((text for text in texts if "," in text), None)):
        raise TypeError(
            f"the comma in {doubtful!r} may mark decimals or thousands. Give pandas.read_csv decimal=',' or "
            "thousands=','"
        )
    return Numbers(last, "" if len(readings) > 1 and first == last else max(readings), max(units, default=""))


def _value(found: re.Match[str], mark: str) -> float:
    """NaN if it is no number under this decimal mark."""
    if not _DIGITS[mark].fullmatch(found["digits"]):
        return float("nan")
    whole, _, fraction = found["digits"].partition(mark)
    is_negative = bool(found["open"] or found["inner"] or found["sign"] not in "+")
    size = float(f"{''.join(filter(str.isdecimal, whole))}.{fraction}{found['exponent'] or ''}")
    return -size if is_negative else size


def are_measurements(name: str, texts: Sequence[str], kind: FactorKind, has_marks: bool) -> bool:
    """Whether a covariate with these texts holds numbers rather than labels. Raises a TypeError where it may
    hold either. `kind` and `has_marks` are those of its `Factor`. A mark for a missing value explains why
    numbers are text, whereas a few plain numbers may have been made text on purpose."""
    is_categorical = kind != "text"

    def doubt(kind: str, example: str, remedy: str) -> TypeError:
        return TypeError(f"it holds {kind} as text, such as {example!r}. {remedy}")

    convert = f"Write as.numeric({f'as.character({name})' if is_categorical else name})"
    is_few = len(texts) <= FEW and not any(map(_BOUND.fullmatch, texts))
    is_design = len(texts) <= MANY if kind == "ordered" else is_few
    if is_categorical and is_design and not has_marks:
        return False
    if 2 * len(dates := [text for text in texts if is_date(text)]) > len(texts):
        raise doubt("dates or times", dates[0], "Convert it with pandas.to_datetime")
    if not are_numbers(texts):
        found = [each for text in texts if (each := _QUANTITY.fullmatch(text))]
        # Labels such as 1A, 1B, 2A and 2B repeat their numbers.
        sizes, units = {each[1] for each in found}, {each[2][:1] for each in found}
        fractions = [not size.isdecimal() for size in sizes]
        most = FEW if all(fractions) else MANY if any(fractions) or not is_categorical else len(texts)
        if len(sizes) > max(most, len(texts) / 2) and 2 * len(units) < len(found):
            raise doubt("numbers with units", found[0][0], "Remove the units")
        return False
    others = [text for text in texts if not text.isdecimal()]
    if any(map(_CLASS.fullmatch, others)) and all(_CLASS.fullmatch(t) or _BOUND.fullmatch(t) for t in others):
        return False  # such as 0, 1, 2 and 3+, or 0, 1-5 and >5
    is_coded = (is_categorical and not has_marks) or any(re.match(r"0\d", text) for text in texts)
    if not others and (is_coded or len(texts) <= 2):
        return False  # codes, such as 007, or a pair that gives one fit either way
    numbers = read_numbers(texts)
    if numbers.unit == "%":
        raise doubt("percentages", texts[0], f"{convert} for the numbers before the % signs")
    is_formatted = any(re.search(r"[^-\d.]", text) for text in texts)
    is_fractional = any(value % 1 for value in numbers.values)
    is_sure = len(texts) > (FEW if has_marks or is_formatted else MANY if is_fractional else len(texts))
    if is_categorical or not is_sure:
        raise doubt("numbers", texts[0], f"{convert} for a slope")
    return True
