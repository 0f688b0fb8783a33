"""What a file may hold. Past these it is refused at once, instead of filling the memory."""

MAX_COLUMNS = 16_384  # As in a spreadsheet. JSON keys are not columns, and have no limit.
MAX_LINE = 1 << 24  # Characters in a line or a JSON record.
MAX_BLANK_LINES = 1 << 21  # Twice a spreadsheet's rows. Each line with content allows ten more.


def check_width(columns: int) -> None:
    """Refuse a table that is too wide."""
    if columns > MAX_COLUMNS:
        raise ValueError(
            f"there are {columns:,} columns, past the limit of {MAX_COLUMNS:,}; "
            "write wide, sparse rows as JSON Lines"
        )
