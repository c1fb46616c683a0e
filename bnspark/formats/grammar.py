"""What the text formats share: one way to parse, and their numbers, strings and comments."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

from bnspark.errors import InputError
from bnspark.formats.text import decode_text, require_unicode
from bnspark.wording import quoted

Block = Tree[Any]

C_COMMENT = r"//[^\n]*|/\*[\s\S]*?(?:\*/|\Z)"
_OPEN_STRING = r'"[^"\\]*(?:\\[\s\S][^"\\]*)*'
STRING = _OPEN_STRING + '"'

_ESCAPE = re.compile(r"\\(\n[ \t]*|.)")
_ESCAPED = {"n": "\n", "r": "\r", "t": "\t", '"': '"', "\\": "\\"}
_ESCAPES = str.maketrans({letter: "\\" + code for code, letter in _ESCAPED.items()})


class Grammar:
    """An LALR grammar, built on first use. Its rules may use the terminal STRING.

    Comments are blanked before parsing, so that a whole run of numbers can be one token. That keeps the parser's
    Python loop to a few steps for each table or row, not for each number.
    """

    def __init__(self, language: str, rules: str, comment: str) -> None:
        self._language = language
        self._rules = f"{rules}\nSTRING: /{STRING}/\n%ignore /\\s+/"
        # An unclosed string or comment matches to the end, so that no text is scanned twice.
        self._string_or_comment = re.compile(f'{_OPEN_STRING}"?|{comment}')

    @cached_property
    def _parser(self) -> Lark:
        return Lark(self._rules, parser="lalr")

    def parse(self, data: bytes) -> Block:
        # Older tools write their system's code page. That matters only in text that is kept, which `decode` checks.
        text = self._string_or_comment.sub(_blank_comment, decode_text(data, "surrogateescape"))
        try:
            return self._parser.parse(text)
        except (UnexpectedCharacters, UnexpectedToken) as error:
            if isinstance(error, UnexpectedToken) and error.token.type == "$END":
                raise InputError(f"the file ends early, after line {error.line}. Is all of it there?") from None
            rest_of_line = text[error.pos_in_stream :].partition("\n")[0].strip()
            require_unicode(rest_of_line)
            raise InputError(f"line {error.line}: {quoted(rest_of_line)} is not valid {self._language} here.") from None


def blocks(parent: Block, *kinds: str) -> Iterable[Block]:
    """The direct children that the given rules made."""
    return (child for child in parent.children if isinstance(child, Tree) and child.data in kinds)


def tokens(parent: Block, *kinds: str) -> list[Token]:
    """The direct children that are the given terminals."""
    return [child for child in parent.children if isinstance(child, Token) and child.type in kinds]


def unquote(text: str) -> str:
    """The text that a word or a string in double quotes stands for."""
    if len(text) < 2 or not text[0] == text[-1] == '"':
        return str(text)
    # A backslash at the end of a line continues the string on the next.
    return _ESCAPE.sub(lambda escape: "" if "\n" in escape[1] else _ESCAPED.get(escape[1], escape[0]), text[1:-1])


def quote(text: str) -> str:
    return f'"{text.translate(_ESCAPES)}"'


def _blank_comment(match: re.Match[str]) -> str:
    """A string stays as it is. A comment keeps only its line ends, so that errors name the right line."""
    text = match[0]
    if text.startswith('"'):
        return text
    return " " + "\n" * text.count("\n")
