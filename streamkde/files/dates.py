"""Dates as people write them, turned into ISO 8601."""

from __future__ import annotations

import contextlib
import re
from datetime import datetime

import pyarrow as pa
import pyarrow.compute as pc

from streamkde.files.text import PLACEHOLDERS, convert_each, trimmed, without
from streamkde.records import ISO_TIME

OTHER_DATE = re.compile(
    r"(\d\d?/\d\d?/\d\d(\d\d)?|\d\d?[-.]\d\d?[-.]\d{4}|\d{4}[/.]\d\d?[/.]\d\d?"
    r"|\d\d?[- ][A-Z][a-z]{2,8}[- ]\d\d(\d\d)?|[A-Z][a-z]{2,8} \d\d?, \d{4})"
    r"(,? \d\d?:\d\d[\d:.]* ?([AaPp][Mm])? ?[-+:\dA-Z]*)?"
)
# These leave no doubt which number is the day. For any other, the user gives the format.
PLAIN_DATES = ("%Y/%m/%d", "%Y.%m.%d", "%d %b %Y", "%d-%b-%Y", "%d %B %Y", "%b %d, %Y", "%B %d, %Y")
TIMES_OF_DAY = ("", " %H:%M:%S", " %H:%M", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class Times:
    """Reads columns of dates. A format's date holds with any usual time of day, or with none."""

    name = "time"

    def __init__(self, date_format: str | None) -> None:
        self._given = date_format
        own = [date_format] if date_format else []
        dates = [re.split(r",? +%[HI]", form)[0] for form in own] + list(PLAIN_DATES)
        self._formats = own + [date + time for date in dates for time in TIMES_OF_DAY]

    def fits(self, text: str) -> bool:
        return bool(ISO_TIME.fullmatch(text) or OTHER_DATE.fullmatch(text) or self.reformat(text))

    def read(self, cells: pa.Array) -> pa.Array:
        text = without(trimmed(cells), PLACEHOLDERS)
        is_iso = pc.match_substring_regex(text, f"^{ISO_TIME.pattern}$")
        if not self._given and pc.all(is_iso).as_py():
            return text
        return convert_each(text, self._decode, pa.string())

    def reformat(self, text: str) -> str | None:
        """`text` in ISO 8601, if it is in one of the formats."""
        # Python keeps few formats compiled, so the one that last fitted is tried first.
        for form in self._formats if OTHER_DATE.fullmatch(text) else filter(None, [self._given]):
            with contextlib.suppress(ValueError):
                iso = datetime.strptime(text, form).isoformat()
                if form != self._formats[0]:
                    self._formats.remove(form)
                    self._formats.insert(0, form)
                return iso
        return None

    def _decode(self, text: str) -> str:
        if not (iso := self.reformat(text)) and OTHER_DATE.fullmatch(text):
            raise ValueError(
                f"is not a date like {self._given or '2024-01-31 12:00'}; give its "
                "--date-format, such as %d/%m/%Y, or name the column in --categorical or --ignore"
            )
        return iso or text
