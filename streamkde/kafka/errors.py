"""The failures that end a service."""

from kafka import errors


class ServiceError(OSError):
    """The service cannot go on. The message names the cause."""


class UnreachableError(ServiceError):
    """No broker let us in. That ends a service at its start; later, it waits for the broker."""


# Trying again cures none of these. After any other error of the client, a service starts over.
PERMANENT = (
    errors.AuthorizationError,
    errors.InvalidRecordError,
    errors.InvalidTopicError,
    errors.KafkaConfigurationError,
    errors.MessageSizeTooLargeError,
    errors.UnsupportedCodecError,
    errors.UnsupportedVersionError,
)
