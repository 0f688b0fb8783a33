"""What the join holds for each id, and what it knows of itself."""

import enum

import msgspec

Row = tuple[int, bytes, bytes]  # an entry's number, its id, and the entry encoded


class Kind(enum.IntEnum):
    EVENT = 0  # waits for its label
    LABEL = 1  # came before its event
    JOINED = 2  # stays without a value, to refuse a second label
    LABELLED = 3  # an event that has its label, and waits for its time to be learned


class Entry(msgspec.Struct, array_like=True, gc=False):
    """It has the fields of a record, so that it can be decoded or become a dead letter."""

    number: int  # counts up as entries come in; they expire in this order
    timestamp: int  # the join's clock when it came
    kind: Kind
    topic: str = ""
    partition: int = 0
    offset: int = 0
    key: bytes | None = None
    value: bytes | None = None
    prediction: str | None = None
    label: bytes | None = None  # a label and a weight, in JSON

    @property
    def headers(self) -> tuple[()]:
        return ()


class Summary(msgspec.Struct):
    """The state of the join besides its entries."""

    clock: int = 0  # the latest time of any record, in milliseconds since 1970
    began: int = 0  # the first such time; entries from before it count as of then
    first: int = 0  # entries with lower numbers have expired
    next: int = 0
    counts: list[int] = msgspec.field(default_factory=lambda: [0] * len(Kind))
    save: str | None = None  # names the save of the model that it goes with


encode = msgspec.msgpack.Encoder().encode
decode = msgspec.msgpack.Decoder(Entry).decode
