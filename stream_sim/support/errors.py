"""The errors that users see."""

import difflib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager


class InputError(ValueError):
    """A fault in what the user gave. Its message names the file, the place and the cure."""


class UserCodeError(Exception):
    """A fault in a user's function. A search passes over a plan that raises `InputError`, and must not over this."""


@contextmanager
def user_code_errors() -> Iterator[None]:
    """Around a public function: past all searches, a fault in a user's function is an `InputError` like any other."""
    try:
        yield
    except UserCodeError as error:
        raise InputError(str(error)) from error.__cause__


@contextmanager
def errors_of(place: str) -> Iterator[None]:
    """Begins the message of any `InputError` with the place that it is about."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def check_keywords(function: str, given: Iterable[str], known: Sequence[str]) -> None:
    for keyword in given:
        if keyword not in known:
            raise InputError(f'{function} takes no "{keyword}". {did_you_mean(keyword, known)}')


def check_flag(name: str, value: object) -> None:
    """The text "False" would otherwise count as true."""
    if value not in (True, False):
        raise InputError(f"{name}: {value!r} will not do. Give True or False.")


def did_you_mean(word: str, known: Iterable[str], most: int = 12) -> str:
    """A sentence that offers the nearest of `known` to a word that is not among them."""
    names = list(known)
    by_folded = {name.casefold(): name for name in names}
    near = difflib.get_close_matches(word.casefold(), by_folded, n=1)
    if near:
        return f'Did you mean "{by_folded[near[0]]}"?'
    return f"Choose from: {', '.join(names[:most])}{', ...' if len(names) > most else ''}."


def listing(names: Iterable[str], most: int = 5) -> str:
    """Names for a message, cut short if they are many."""
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
