"""Users' text, read and tokenised only as far as a command needs it."""

import codecs
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple, TextIO

_BLOCK = 1 << 16  # Characters.
_MARK = "\N{ZERO WIDTH NO-BREAK SPACE}"
# UTF-32's come first, since one of them starts like one of UTF-16's.
_ENCODED_MARKS = (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE, codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
_HINT = "name its encoding with --encoding, such as utf-8, utf-16 or cp1252"


class Tokens(NamedTuple):
    ids: list[int]
    is_whole: bool

    def amount(self, limit: int) -> str:
        """For the message about a text that is longer than `limit`."""
        return f"{len(self.ids)} tokens" if self.is_whole else f"more than {limit} tokens"


class Text:
    """`start` is what has been read so far, without a byte-order mark."""

    def __init__(self, start: str) -> None:
        self.start = start.lstrip(_MARK)

    def read_more(self) -> bool:
        """Double `start`. False if the text has ended."""
        return False

    def first_tokens(self, encode: Callable[[str], list[int]], count: int) -> Tokens:
        """The whole text's tokens if it is short, and else at least its first `count`."""
        ids = encode(self.start)
        while self.read_more():
            # The last tokens of a cut text may be other than the whole text's. Those that more text leaves alone count.
            shorter, ids = ids, encode(self.start)
            if len(shorter) > count and shorter[:count] == ids[:count]:
                return Tokens(ids[:count], is_whole=False)
        return Tokens(ids, is_whole=True)


class TextFile(Text):
    """A file with any line ends, or standard input for "-". Its first block is read and checked at once."""

    def __init__(self, name: str, encoding: str) -> None:
        self._name = name
        try:
            source = 0 if name == "-" else Path(name).expanduser()
            file = open(source, encoding=encoding, closefd=name != "-")  # noqa: SIM115
        except LookupError:
            raise ValueError(f"--encoding is {encoding!r}; allowed: a text encoding, such as utf-16") from None
        self._file: TextIO = file
        head = file.buffer.peek(4)  # type: ignore[attr-defined]
        mark = next((each for each in _ENCODED_MARKS if head.startswith(each)), b"")
        if mark.decode(encoding, "replace").strip(_MARK):
            raise ValueError(f"{name} starts with the byte-order mark of another encoding; {_HINT}")
        super().__init__(self._read(_BLOCK))

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()

    def read_more(self) -> bool:
        more = "" if self._file.closed else self._read(max(len(self.start), _BLOCK))
        self.start += more
        return bool(more)

    def _read(self, size: int) -> str:
        try:
            block = self._file.read(size)
        except UnicodeError as error:
            raise ValueError(f"{self._name} is not text in this encoding ({error}); {_HINT}") from None
        if "\0" in block:
            raise ValueError(f"{self._name} holds NUL characters; if it is text, {_HINT}")
        if len(block) < size:
            self._file.close()
        return block
