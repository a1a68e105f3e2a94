"""What can be wrong with a saved model."""


class Unreadable(Exception):
    """Its message completes "Cannot load the file: ..."."""


def require(condition: object, reason: str) -> None:
    if not condition:
        raise Unreadable(reason)


def expect(condition: object, subject: str) -> None:
    """`subject` is the part of the model that is wrong unless `condition` holds."""
    require(condition, f"it is damaged, in {subject}")
