"""The failures that end a service."""


class ServiceError(OSError):
    """The service cannot go on. The message names the cause."""


class UnreachableError(ServiceError):
    """No broker let us in. That ends a service at its start; later, it waits for the broker."""
