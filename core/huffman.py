"""A DEFLATE block of literals alone (RFC 1951, 3.2.7), which is all that filtered sensor noise can use.

Compression is the largest single cost of a build. Without a search for repeats or an exact count of the bytes, this
runs about three times as fast as zlib-ng's Huffman-only mode, to the same size.
"""

import numpy as np

from twinshot.core.jit import kernel

_END = 256
_MAX_BITS = 15
_SAMPLE_EVERY = 17  # Prime, so that it falls on every channel and on both bytes of 16-bit samples.
_LENGTH_ORDER = (16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15)
_U = np.uint64


def deflate_literals(data: np.ndarray) -> memoryview:
    """A flat uint8 array as a block that is not the stream's last, padded to a whole byte as by a sync flush."""
    counts = np.bincount(data[::_SAMPLE_EVERY], minlength=_END + 1) + 1.0
    lengths = np.zeros(_END + 1, np.int64)
    while _code_lengths(counts.copy(), lengths) > _MAX_BITS:
        counts += counts.sum() / 2**_MAX_BITS
    words = np.empty(len(data) // 2 + 64, "<u4")
    size = (_encode(data, lengths, words) + 7) // 8
    packed = words.view(np.uint8)
    packed[size : size + 4] = 0, 0, 255, 255
    return packed[: size + 4].data


@kernel
def _code_lengths(weights: np.ndarray, lengths: np.ndarray) -> int:
    """Huffman's algorithm; returns the longest length."""
    tree, longest = np.empty(len(weights), np.int64), 0
    for symbol in range(len(weights)):
        tree[symbol], lengths[symbol] = symbol, 0
    for _ in range(len(weights) - 1):
        lightest, second = (0, 1) if weights[0] <= weights[1] else (1, 0)
        for other in range(2, len(weights)):
            if weights[other] < weights[lightest]:
                lightest, second = other, lightest
            elif weights[other] < weights[second]:
                second = other
        weights[lightest], weights[second] = weights[lightest] + weights[second], 1e30
        for symbol in range(len(weights)):
            if tree[symbol] == lightest or tree[symbol] == second:
                tree[symbol], lengths[symbol] = lightest, lengths[symbol] + 1
    for length in lengths:
        longest = max(longest, length)
    return longest


@kernel
def _reversed(code: int, bits: int) -> int:
    result = 0
    for bit in range(bits):
        result = result << 1 | (code >> bit & 1)
    return result


@kernel
def _put(
    words: np.ndarray, position: np.uint64, pending: np.uint64, code: np.uint64, bits: np.uint64
) -> tuple[np.uint64, np.uint64]:
    """Append up to 32 bits without a branch. `position` counts bits; `pending` is the unfinished word."""
    pending |= code << (position & _U(31))
    words[position >> _U(5)] = pending
    return position + bits, pending >> (((position & _U(31)) + bits) & _U(32))


@kernel
def _encode(data: np.ndarray, lengths: np.ndarray, words: np.ndarray) -> int:
    codes, bits, code = np.empty(len(lengths), np.uint64), np.empty(len(lengths), np.uint64), 0
    for length in range(1, _MAX_BITS + 1):
        for symbol in range(len(lengths)):
            if lengths[symbol] == length:
                codes[symbol], bits[symbol] = _reversed(code, length), length
                code += 1
        code <<= 1

    # A dynamic block with 257 literal codes and one unused distance code, whose lengths each take four plain bits.
    position, pending = _put(words, _U(0), _U(0), _U(0b100 | 15 << 13), _U(17))
    for length in _LENGTH_ORDER:
        position, pending = _put(words, position, pending, _U(4 if length < 16 else 0), _U(3))
    for symbol in range(len(lengths) + 1):
        position, pending = _put(
            words, position, pending, _U(_reversed(lengths[symbol] if symbol <= _END else 1, 4)), _U(4)
        )

    for index in range(len(data) // 2):
        first, second = data[2 * index], data[2 * index + 1]
        position, pending = _put(
            words, position, pending, codes[first] | codes[second] << bits[first], bits[first] + bits[second]
        )
    if len(data) % 2:
        position, pending = _put(words, position, pending, codes[data[-1]], bits[data[-1]])
    # Three zero bits begin the empty stored block that restores byte alignment.
    position, pending = _put(words, position, pending, codes[_END], bits[_END] + _U(3))
    words[position >> _U(5)] = pending
    return np.int64(position)  # type: ignore[return-value]
