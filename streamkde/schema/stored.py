"""Records kept in slots, as cells and hashes, to be scored again."""

from __future__ import annotations

import numpy as np

from streamkde.compiled import FIELDS, Array, State, array, compiled, rows_up_to
from streamkde.schema.cells import ABSENT, CONTENT_BITS, NAN_BITS, kind_of
from streamkde.schema.record import Record

MOST_RECORDS = 1024
MOST_TOKENS = 192  # of a row; of more, every second or third is kept
MOST_BAGS = 8
NAME, SORT, STOP = range(3)


class StoredRecords(State):
    slots = rows_up_to(MOST_RECORDS)

    depth: int = 0  # room for tokens, once a row has had any
    cell: Array = array(np.int64, "slots", FIELDS, fill=NAN_BITS | ABSENT << CONTENT_BITS)
    token: Array = array(np.uint32, "slots", "depth")
    bags: Array = array(np.int32, "slots")
    bag: Array = array(np.uint32, "slots", "bag_depth", 3)
    stride: Array = array(np.int32, "slots", fill=1)

    @property
    def bag_depth(self) -> int:
        return MOST_BAGS if self.depth else 0

    @compiled
    def put(self, slot: int, record: Record) -> None:
        tokens, count = record.tokens, 0
        for field in range(record.fields):
            self.cell[slot, field] = record.cell[field]
        stride = self.stride[slot] = tokens.count // (MOST_TOKENS - MOST_BAGS) + 1
        self.bags[slot] = min(tokens.bags, self.bag.shape[1])
        for bag in range(self.bags[slot]):
            for index in range(tokens.bag_start[bag], tokens.bag_start[bag + 1], stride):
                self.token[slot, count] = tokens.token[index]
                count += 1
            kept = self.bag[slot, bag]
            kept[NAME], kept[SORT], kept[STOP] = tokens.bag_name[bag], tokens.bag_sort[bag], count

    @compiled
    def get(self, slot: int, record: Record) -> None:
        """Make a stored record the current one. Its tokens all weigh the same."""
        tokens = record.tokens
        for field in range(record.fields):
            record.cell[field] = self.cell[slot, field]
            record.kind[field] = kind_of(self.cell[slot, field])
        tokens.bags, tokens.stride, tokens.bag_start[0] = self.bags[slot], self.stride[slot], 0
        for bag in range(tokens.bags):
            kept = self.bag[slot, bag]
            tokens.bag_name[bag], tokens.bag_sort[bag] = kept[NAME], kept[SORT]
            tokens.bag_start[bag + 1] = kept[STOP]
        tokens.count = tokens.bag_start[tokens.bags]
        for index in range(tokens.count):
            tokens.token[index], tokens.weight[index] = self.token[slot, index], 1

    def make_room_for_tokens(self) -> None:
        with self.atomically():
            self.depth = MOST_TOKENS
            self.allocate()
