"""The ways in which a sample is spoilt."""

import re

_NUMBER = re.compile(rb"\d+")
_ODD_NUMBERS = [b"", b"0", b"-1", b"1e999", b"1,5", b"1.5", b"nan", "٣²".encode(), b"9" * 18, b"9" * 5000]
_ODD_NUMBERS += [str(2**bits).encode() for bits in (31, 32, 53, 63, 64)]
_ODD_BYTES = [bytes([byte]) for byte in b"\0\n\r\x1b\x7f\x80\xff \"'\\[]{}(),.:=~-"]
_ODD_BYTES += [b"\xff" * 4, b"\0" * 8, b"\x7f" + b"\xff" * 7, b"\xfe" + b"\xff" * 8 + b"\x01", b"\\u0000"]
# Enough for work that is quadratic in the length to pass the limit on time.
_MOST_REPEATED_BYTES = 200_000


def damaged(chance, samples):
    data = bytearray(chance.choice(samples))
    for _ in range(chance.choice([1, 1, 2, 3, 10])):
        # Headers decide much, so they are hit more often.
        at = chance.randint(0, min(len(data), chance.choice([300, len(data), len(data)])))
        start, end, replacement = _change(chance, data, at, samples)
        data[start:end] = replacement
    return bytes(data)


def _change(chance, data, at, samples):
    length = chance.choice([1, 2, 8, 50, 500])
    odd = chance.choice(_ODD_BYTES)
    match chance.randrange(12):
        case 0:
            return at, len(data), b""
        case 1:
            return at, at + length, b""
        case 2:
            return at, at, odd
        case 3 | 4:
            return at, at + len(odd), odd
        case 5:
            other = chance.choice([data, chance.choice(samples)])
            start = chance.randint(0, len(other))
            return at, at, other[start : start + length]
        case 6:
            repeated = chance.choice([odd, data[at : at + length] or odd])
            return at, at, repeated * (chance.choice([1000, _MOST_REPEATED_BYTES]) // len(repeated))
        case 7 | 8 | 9 if number := _NUMBER.search(data, at):
            return *number.span(), chance.choice(_ODD_NUMBERS)
    return at, at + 1, chance.randbytes(1)
