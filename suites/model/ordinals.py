"""A run may hold a case more than once. The id of each repeat ends in # and its number."""


def with_ordinal(case_id: str, ordinal: int) -> str:
    """The id of a case that a run holds for the `ordinal`-th time."""
    return case_id if ordinal == 1 else f"{case_id}#{ordinal}"


def without_ordinal(case_id: str) -> str:
    return case_id.partition("#")[0]
