"""Parts of a model that can be varied by name: a key, one place of a list, or one entry of a table."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from jockeyq.model.bank import Bank
from jockeyq.model.distribution_tables import as_written
from jockeyq.model.keys import read_key
from jockeyq.support.errors import InputError, suggest

_PER_TELLER = ("service_rate", "rest_rate", "setup_rate")


class Part(NamedTuple):
    """`service_rate`, `service_rate_2` (teller 2), `jockey_3` (q_3), or `service_time.mean`."""

    key: str
    place: int | None = None  # in the key's list, from 0
    entry: str | None = None


def find_part(bank: Bank, name: str) -> Part:
    key, dot, entry = name.partition(".")
    numbered = re.fullmatch(r"(jockey|\w+_rate)_(\d{1,4})", key)
    if numbered and not dot and numbered[1] in ("jockey", *_PER_TELLER):
        key, number = numbered[1], int(numbered[2])
        if key == "jockey" and number < 2:
            raise InputError(f"{name}: nobody jockeys at a gap below 2. Use jockey_2, jockey_3, …")
        if key != "jockey" and not (key in bank.to_dict() and 1 <= number <= bank.tellers):
            raise InputError(
                f"{name}: this needs '{key}' in the model, and a teller from 1 to {bank.tellers}."
            )
        return Part(key, number - (2 if key == "jockey" else 1))
    read_key(key, None)
    if dot:
        table = bank.to_dict().get(key)
        if not isinstance(table, dict):
            raise InputError(f"{name}: the model must give '{key}' as one table, whose entry is then varied.")
        if entry not in table:
            raise InputError(f"{name}: '{key}' has no entry '{entry}'. {suggest(entry, table)}")
    return Part(key, None, entry or None)


def with_parts(bank: Bank, changes: Mapping[Part, object]) -> Bank:
    keys: dict[str, Any] = {part.key: value for part, value in changes.items() if part == Part(part.key)}
    tellers = read_key("tellers", keys.get("tellers")) or bank.tellers
    for (key, place, entry), value in changes.items():
        if entry is not None:
            keys[key] = {**keys.get(key, bank.to_dict()[key]), entry: value}
        elif place is not None:
            given = keys.get(key, as_written(bank.jockey) if key == "jockey" else bank.to_dict()[key])
            items = list(given) if isinstance(given, list | tuple) else [given]
            # The last q also holds for larger gaps, which must keep it.
            length = place + 2 if key == "jockey" else max(tellers, place + 1)
            items += items[-1:] * (length - len(items))
            keys[key] = [*items[:place], value, *items[place + 1 :]]
    return bank.replace(**keys)
