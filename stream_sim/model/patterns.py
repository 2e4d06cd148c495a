"""N:M sparsity: of each M values along a reduction, at most N are not zero."""

from typing import NamedTuple

ANY_PATTERN = "N:M"
MAX_GROUP = 1024


class Pattern(NamedTuple):
    kept: int
    group: int

    def __str__(self) -> str:
        return f"{self.kept}:{self.group}"

    @property
    def index_bits(self) -> int:
        """Of a kept value's place in its group."""
        return (self.group - 1).bit_length()

    def kept_of(self, count: int) -> int:
        groups, rest = divmod(count, self.group)
        return groups * self.kept + min(rest, self.kept)

    def implies(self, other: "Pattern") -> bool:
        """As 1:2 and 1:8 imply 2:4."""
        is_aligned = self.group % other.group == 0 or other.group % self.group == 0
        return is_aligned and self.kept_of(other.group) <= other.kept


def pattern_of(text: str) -> Pattern | None:
    """None if the text is none."""
    kept, _, group = (word.strip() for word in text.partition(":"))
    is_pattern = all(word.isdecimal() and len(word) < 5 for word in (kept, group))
    return Pattern(int(kept), int(group)) if is_pattern and 1 <= int(kept) <= int(group) <= MAX_GROUP else None
