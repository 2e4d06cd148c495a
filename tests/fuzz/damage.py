"""Seeded damage to bytes and to text. FUZZ_ROUNDS sets how much is tried."""

import math
import os
import re

ROUNDS = int(os.environ.get("FUZZ_ROUNDS", "200"))

INTEGERS = [0, 0, 1, 1, -1, -1, 2, 3, -2, 4, 5, 7, -9, 64, 10**5, 2**30, 2**31, 2**40, 2**62, 2**63 - 1, -(2**63)]
FLOATS = [0.0, -1.0, 0.5, 2.0, 1e-30, 1e9, 1e30, math.inf, -math.inf, math.nan]
WORDS = [b"", b"SAME_UPPER", b"VALID", b"edge", b"reflect", b"linear", b"cubic", b"reverse", b"ij,jk->", b"\xff"]
TOKENS = [
    *map(str, INTEGERS + FLOATS),
    *("", "9" * 5000, "1e3", "1,024", "1_0", "٣", "²", "0x10", "True", "null", "same", "层", "\0", "\ud800"),
    *("[]", "{}", "[1]", "[[1, 2]]", "*a", "&a", '"', ",", ";", ":", "#", "\n", "\t", "ifmap", "DP", "input"),
]


def damaged_bytes(rng, content):
    content = bytearray(content)
    for _ in range(rng.choice([1, 1, 2, 4])):
        at, other, length = rng.randrange(len(content) + 1), rng.randrange(len(content) + 1), rng.randint(1, 12)
        if rng.random() < 0.7:
            content[at : at + 1] = rng.randbytes(1)
        else:
            content[at : at + rng.choice([0, length])] = rng.choice([b"", content[other : other + length]])
    return bytes(content)


def damaged_text(rng, text):
    if rng.random() < 0.15:
        return damaged_bytes(rng, text.encode(rng.choice(["utf-8", "utf-16"])))
    tokens = re.findall(r"\w+|\W", text)
    numbers = [at for at, token in enumerate(tokens) if token.isdigit()]
    for _ in range(rng.choice([1, 1, 2, 4])):
        if rng.random() < 0.6:
            tokens[rng.choice(numbers)] = str(rng.choice([*INTEGERS, 2**31 - 1, 2**30 - 1]))
        else:
            tokens[rng.randrange(len(tokens))] = rng.choice(rng.choice([TOKENS, tokens]))
    return "".join(tokens).encode(errors="surrogatepass")
