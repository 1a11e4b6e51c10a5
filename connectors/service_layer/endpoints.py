"""What the Service Layer lists besides its entity sets."""

import re

_SAVED_QUERY = re.compile(r"/?SQLQueries\('[^/?]+'\)/List/?(\?.*)?")


def is_saved_query(endpoint: str) -> bool:
    return _SAVED_QUERY.fullmatch(endpoint) is not None
