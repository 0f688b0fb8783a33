"""From a record's bytes to its fields, and from results to bytes. The model gives the meaning."""

from streamkde.kafka.formats.decoder import Decoder, NoRowError, as_identity
from streamkde.kafka.formats.envelopes import Fields, Update
from streamkde.kafka.formats.fields import has_field, look_up
from streamkde.kafka.formats.results import label_text, write_dead_letter, write_prediction

__all__ = [
    "Decoder",
    "Fields",
    "NoRowError",
    "Update",
    "as_identity",
    "has_field",
    "label_text",
    "look_up",
    "write_dead_letter",
    "write_prediction",
]
