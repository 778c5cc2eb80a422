"""Plain text that a terminal shows as it is."""

import re

# Control characters, and the marks that reorder or break a line.
_UNSAFE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def one_line(text: object) -> str:
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), str(text))


def harmless(text: str) -> str:
    """`text` with its line breaks, and no other control character."""
    return "\n".join(map(one_line, text.split("\n")))
