"""Turn records into predictions and dead letters, and learn from them.

Nothing here talks to Kafka or reads a clock. The same steps give the same model and the same
predictions: recovery rests on that.
"""

import math
from collections.abc import Hashable, Iterable
from dataclasses import replace
from typing import Any

from streamkde.kafka.client import Record
from streamkde.kafka.formats import (
    Decoder,
    Fields,
    NoRowError,
    Update,
    has_field,
    label_text,
    look_up,
    write_prediction,
)
from streamkde.kafka.job import Rules
from streamkde.kafka.services.models import adapt, feature_names
from streamkde.kafka.services.outcome import Outcome
from streamkde.kafka.state.journal import Times
from streamkde.records import Example

# What a model may raise over a bad record. Anything else is a fault, and stops the service.
REFUSALS = (ValueError, TypeError, ArithmeticError, LookupError, RecursionError)
MAX_LABEL_LENGTH = 200  # every label stands in every prediction, which has to fit a record
# A batch's predictions are held in memory, and have to reach Kafka before their transaction ends.
BATCH_PROBA_BYTES = 16 << 20
PROBABILITY_BYTES = 26  # in JSON, besides its label
FIRST_BATCH = 2000  # records; a young model has yet to meet most of its classes


class Handler:
    """For records that carry their own labels, if any. Unless `learning`, it only predicts."""

    def __init__(self, model: Any, rules: Rules, decoder: Decoder, learning: bool = True) -> None:
        ids = (rules.id_field,) if rules.id_field else ()
        self._roles = replace(rules.roles, ignore=rules.roles.ignore + ids)
        self._model = adapt(model, self._roles)
        self._rules, self._decoder, self._learning = rules, decoder, learning
        self._known = None if learning else feature_names(model)  # a learner takes up any name

    def handle(self, records: Iterable[Record], times: Times | None = None) -> Outcome:
        """`times` are those of the journal's `Step`."""
        outcome = self._outcome = Outcome()
        self._begin(times)
        for self._place, record in enumerate(records):
            try:
                self._handle(record)
            except REFUSALS as error:
                reason = str(error) or type(error).__name__
                outcome.reject(record, reason)
                if record.value and record.topic == self._rules.labels_topic:
                    outcome.dropped_labels += 1
                if not isinstance(error, NoRowError):
                    outcome.unusable[self._place] = reason
        self._end()
        return outcome

    def capacity(self) -> int:
        """How many records the next batch may have: fewer if a prediction lists many classes."""
        listed = self._model.classes()[: self._rules.top]
        size = sum(len(label_text(y)) + PROBABILITY_BYTES for y in listed)
        fitting = BATCH_PROBA_BYTES // max(size, 1)
        return min(fitting, FIRST_BATCH + self._model.rows()) if self._learning else fitting

    def is_due(self, times: Times) -> bool:
        """Whether a step without records would do anything."""
        return False

    def _begin(self, times: Times | None) -> None:
        """Get ready for a step's records."""

    def _end(self) -> None:
        """Do what is due after them."""

    def _handle(self, record: Record) -> None:
        fields = self._decoder.fields(record)
        example = self._example(fields)
        prediction, output = self._predict(record, fields, example)
        if type(fields) is Update:
            example = self._first_labelled(fields, example)
        if example.y is not None:
            self._learn(example, label_text(prediction))
        self._outcome.predictions.append((record, output))

    def _first_labelled(self, update: Update, after: Example) -> Example:
        """An update teaches only if it gives a row its first label, and then the row as it stood.

        Its other new values may well follow from the label.
        """
        target, before = self._roles.target, update.before
        if before is not None and target and has_field(before, target):
            earlier = self._example(before)
            if earlier.y is None:
                return Example(earlier.x, after.y, after.w)
        return Example(after.x, None, after.w)

    def _example(self, fields: Fields) -> Example:
        example = self._model.select(fields)
        if len(str(example.y)) > MAX_LABEL_LENGTH:
            raise ValueError(f"the label is longer than {MAX_LABEL_LENGTH} characters")
        if type(example.y) is float and math.isinf(example.y):
            raise ValueError("the label is infinite")
        return example

    def _predict(
        self, record: Record, fields: Fields, example: Example
    ) -> tuple[Hashable | None, bytes]:
        rules = self._rules
        identity = look_up(fields, rules.id_field) if rules.id_field else None
        prediction, proba = self._model.answer(example.x)
        novelty = self._model.novelty(example.x) if rules.novelty else None
        output = write_prediction(record, prediction, proba, identity, novelty, rules.top)
        is_featureless = self._known.isdisjoint(example.x) if self._known else not example.x
        self._outcome.featureless = self._outcome.featureless + 1 if is_featureless else 0
        return prediction, output

    def _learn(self, example: Example, prediction: str | None) -> None:
        outcome = self._outcome
        if self._learning:
            self._model.learn(example)
            outcome.learned += 1
            outcome.note_label(self._place)
        outcome.hits.append(prediction == label_text(example.y))
