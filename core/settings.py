"""TOML files of settings, as people type them, read into frozen dataclasses."""

import difflib
import re
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

import msgspec

from twinshot.core.errors import TwinshotError

Settings = TypeVar("Settings")

_PLAIN_WORDS = {"float": "a number", "int": "a whole number", "str": "text", "bool": "true or false", "array": "a list"}


def parse_toml(text: str, origin: str) -> dict[str, Any]:
    """Decimal numbers stay text until their key is known, so that a version 1.10 does not become 1.1.

    `origin` names the text in errors, here and below.
    """
    try:
        return tomllib.loads(text, parse_float=lambda typed: typed.replace("_", "").removeprefix("+"))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        remedy = "Retype any non-breaking space." if "\xa0" in text else 'Text needs quotes, as in x = "y".'
        raise TwinshotError(f"{origin} is not valid TOML: {error}. {remedy}") from error


def tidied(settings: Mapping[str, Any], kind: Any, origin: str, *, hint: str) -> dict[str, Any]:
    """Refuse unknown keys, and accept the usual ways of typing a value. `hint` says where the keys are listed."""

    def section(given: Any, kind: Any, prefix: str) -> dict[str, Any]:
        if not isinstance(given, Mapping):
            example = prefix + fields(kind)[0].name
            raise TwinshotError(f"{origin}: `{prefix[:-1]}` is a section. Set one of its keys, such as `{example}`.")
        kinds, tidy = {field.name: field.type for field in fields(kind)}, {}
        for typed, value in given.items():
            if (key := typed.lower().replace("-", "_")) not in kinds:
                close = [name for name in known if name.rpartition(".")[2] == key]
                close = sorted(close) or difflib.get_close_matches(prefix + key, known, 1)
                advice = f"Did you mean `{'` or `'.join(close)}`?" if close else hint
                raise TwinshotError(f"{origin}: `{prefix}{typed}` is not a known key. {advice}")
            required = _required(kinds[key])
            is_unset = required is not kinds[key] and value in ("", None)
            tidy[key] = None if is_unset else entry(value, required, prefix + key)
        return tidy

    def entry(value: Any, kind: Any, name: str) -> Any:
        parts = get_args(kind)
        if is_dataclass(kind):
            return section(value, kind, f"{name}.")
        if get_origin(kind) is Literal and value is not None:
            choices = {str(choice): choice for choice in parts}
            if (choice := str(value).lower().strip()) not in choices:
                raise TwinshotError(f"{origin}: `{name}` is {value!r}. Choose from {', '.join(choices)}.")
            return choices[choice]
        if get_origin(kind) is tuple and parts[-1] is ...:
            listed = value if isinstance(value, list | tuple) else [] if value == "" else [value]
            return [entry(part, parts[0], name) for part in listed]
        if get_origin(kind) is tuple and isinstance(value, str):
            return re.split(r"\s*[x×X/:,]\s*", value.strip())
        kind = parts[0] if get_origin(kind) is Annotated else kind
        if kind is float and isinstance(value, str) and not re.search(r",\d{3}$", value):
            return value.strip().replace(",", ".")
        if kind is bool and isinstance(value, str):
            return {"yes": True, "on": True, "no": False, "off": False}.get(value.lower(), value)
        if kind is str and isinstance(value, float):
            raise TwinshotError(f'{origin}: `{name}` is the number {value}. Give it as text, as in "{value}".')
        return str(value) if kind is str and isinstance(value, int) else value

    known = list(_keys(kind, ""))
    return section(settings, kind, "")


def converted(settings: Mapping[str, Any], kind: type[Settings], origin: str) -> Settings:
    """The dataclass `kind` with these settings. A value of the wrong type or range raises `TwinshotError`."""
    try:
        return msgspec.convert(settings, kind, strict=False)
    except msgspec.ValidationError as error:
        problem, _, place = str(error).partition(" - at `$.")
        problem = re.sub(r"`(\w+)(?: \| null)?`", lambda kind: _PLAIN_WORDS.get(kind[1], kind[0]), problem)
        raise TwinshotError(
            f"{origin}: {'`' + place if place else 'a value'} is wrong: {problem}. Correct it."
        ) from error


def with_changes(settings: Mapping[str, Any], changes: Mapping[str, Any], kind: Any, origin: str, *, hint: str) -> Any:
    """`changes` has dotted keys, as in {"image.bits": 16}."""
    for key, value in changes.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        settings = merged(settings, tidied(value, kind, origin, hint=hint))
    return settings


def merged(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`base` with `changes` laid over it, section by section."""
    return {**base} | {
        key: merged(base.get(key, {}), value)
        if isinstance(value, Mapping) and isinstance(base.get(key, {}), Mapping)
        else value
        for key, value in changes.items()
    }


def flattened(settings: Mapping[str, Any], prefix: str = "") -> dict[str, Any]:
    """With dotted keys in place of sections."""
    flat: dict[str, Any] = {}
    for key, value in settings.items():
        flat |= flattened(value, f"{prefix}{key}.") if isinstance(value, Mapping) else {prefix + key: value}
    return flat


def _required(kind: Any) -> Any:
    """`X` for `X | None`."""
    options = [part for part in get_args(kind) if part is not NoneType]
    return options[0] if get_origin(kind) in (Union, UnionType) and len(options) == 1 else kind


def _keys(kind: Any, prefix: str) -> Iterator[str]:
    for field in fields(kind):
        yield prefix + field.name
        inner = get_args(field.type)[0] if get_origin(field.type) is tuple else field.type
        if is_dataclass(inner):
            yield from _keys(inner, f"{prefix}{field.name}.")
