"""Detects credentials by key name or by format, and masks them in any text. Masking keeps the number of lines."""

import re
from functools import lru_cache
from typing import Any

MASK = "CredentialMasked"
"""It needs no quotes in YAML, and is valid in a URL and as base64, so a masked config reads as the real one does."""

_CREDENTIAL = re.compile(
    r"passw|passphrase|secret|token|credential|authorization|dockerconfig|connectionstring|keydata"
    r"|(?:api|access|private)key|(?:pass|pwd|creds|auths?|dsn|cookie|headers?|sig|signature|webhook(?:url)?|.keys?)$"
)
_REFERENCE = re.compile(
    r"(?:names?|namespace|file|path|ref|dir|seconds|ttl|enabled?|type|bypass|pullsecrets?)$|^existing"
    r"|(?:topology|label|match|selector|taint|toleration|annotation|resource)keys?$"
)
_SWITCH = re.compile(r"true|false|null|~|", re.IGNORECASE)
QUANTITY = re.compile(r"[-+]?[0-9]{1,18}(?:\.[0-9]{1,9})?(?:[mkMGTP]i?|Ki|%)?")

_PRIVATE_KEY = re.compile(r"(-----BEGIN [A-Z ]{0,30}PRIVATE KEY[A-Z ]{0,10}-----)([\w\s+/=\\#]*)")
_BASE64 = re.compile(r"(?<!\\)[A-Za-z0-9+/=]+")
_USER_INFO = re.compile(r"""(://(?:[^\s/:@"']{0,200}:(?![0-9]{1,5}/))?)(?:(?<=:)[^\s"]{1,500}|[^\s/"']{1,500})@""")
# A JSON web token, a PEM block in base64, and an HTTP authorization.
_TOKEN = re.compile(
    r"(?<![\w-])eyJ[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*|LS0tLS1CRUdJTi[\w+/=]*"
    r"|(?:(?<=Bearer )|(?<=Basic ))(?![a-z]+\b(?![\w.+/=-]))[\w.+/=~-]{6,}"
)
_KEY = re.compile(r"""(?<![\w./-])([\w./-]{1,200}+)(?:\\*["'])?(?:[ \t]*+(=|:(?![\w/]))|( )(?=[^\s-]))[ \t]*""")
_VARIABLE = re.compile(r"""\bname["']?: *["']?([\w.-]{1,200})["']?,?[\s#]{0,200}["']?value["']?: *""")
_QUOTED = re.compile(r""""((?:[^"\\]|\\.)*+)"|'((?:[^']|'')*+)'""", re.DOTALL)
_MASKED = re.compile(rf"""\\{{0,8}}["']?{MASK}""")
_WORD = re.compile(r"""[^\s&"']*""")
_LINE = re.compile(r"[^\r\n]*")
_NEXT_LINE = re.compile(r"(?:\r?\n[ \t]*+)++(?=\S)")
_NESTED_KEY = re.compile(r"(?:- )*(?:[\w./-]+:(?: |$))?", re.MULTILINE)


@lru_cache(maxsize=4096)
def is_credential_key(key: str) -> bool:
    """Whether this key's value is a credential, and not just the name or path of one."""
    letters = re.sub(r"[^a-z0-9]", "", key.rpartition("/")[2].lower())
    return bool(_CREDENTIAL.search(letters)) and not _REFERENCE.search(letters)


def may_be_credential(key: str, text: str) -> bool:
    """Booleans are not credentials, nor is the amount of a resource such as `example.com/token`."""
    return not _SWITCH.fullmatch(text) and not ("/" in key and QUANTITY.fullmatch(text))


def mask_lines(text: str) -> str:
    return re.sub(r"\S[^\r\n]*", MASK, text)


def mask_text(text: str) -> str:
    """Mask unstructured text: a message, a comment, a command, or a config that cannot be parsed."""
    text = _PRIVATE_KEY.sub(lambda found: found[1] + _BASE64.sub(MASK, found[2]), text)
    text = _USER_INFO.sub(rf"\1{MASK}@", text) if "@" in text else text
    text = _TOKEN.sub(MASK, text)
    for pattern in (_VARIABLE, _KEY):
        pieces, done = [], 0
        for found in pattern.finditer(text):
            if found.start() >= done and is_credential_key(found[1]) and not _MASKED.match(text, found.end()):
                for start, end in _value_spans(text, found):
                    if may_be_credential(found[1], text[start:end].rstrip()):
                        pieces += [text[done:start], mask_lines(text[start:end])]
                        done = end
        text = "".join([*pieces, text[done:]])
    return text


def mask_value(key: str, value: Any, *, secret: bool = False) -> Any:
    """Mask a decoded value, given the key that it is stored under."""
    secret = secret or is_credential_key(key)
    if isinstance(value, dict):
        return {name: mask_value(name, child, secret=secret) for name, child in value.items()}
    if isinstance(value, list):
        return [mask_value(key, child, secret=secret) for child in value]
    if secret and value is not None and may_be_credential(key, str(value)):
        return MASK
    return mask_text(value) if isinstance(value, str) else value


def _value_spans(text: str, key: re.Match[str]) -> list[tuple[int, int]]:
    separator = ":" if key.re is _VARIABLE else key[2] or key[3]
    if separator == " " and not key[1].startswith("--"):
        return []
    if quoted := _QUOTED.match(text, key.end()):
        return [quoted.span(quoted.lastindex or 0)]
    first = (_LINE if separator == ":" else _WORD).match(text, key.end())
    assert first
    if separator != ":":
        return [first.span()]
    # In YAML, a value continues on the lines that are indented past its key.
    spans = [] if first[0].startswith(("|", ">")) else [first.span()]
    column, end = key.start() - text.rfind("\n", 0, key.start()) - 1, first.end()
    while (gap := _NEXT_LINE.match(text, end)) and len(gap[0].rpartition("\n")[2]) > column:
        prefix = _NESTED_KEY.match(text, gap.end())
        assert prefix
        line = _LINE.match(text, prefix.end())
        assert line
        spans.append(line.span())
        end = line.end()
    return spans
