"""Words as people type them: in any letter case, and in any of Unicode's forms of the same letter."""

import unicodedata
from collections.abc import Collection
from typing import Any


def folded(word: str) -> str:
    """Equal for two spellings of one word."""
    return unicodedata.normalize("NFKC", word).casefold()


def spelled(word: Any, known: Collection[Any]) -> Any:
    """The one of `known` that is another spelling of `word`. With none or several, `word` as it is."""
    if not isinstance(word, str) or word in known:
        return word
    wanted = folded(word)
    alike = {each for each in known if isinstance(each, str) and folded(each) == wanted}
    return alike.pop() if len(alike) == 1 else word
