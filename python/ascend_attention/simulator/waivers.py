"""Reads the waivers that a user gives `simulate`."""

import re
from collections.abc import Collection

from ascend_attention.runtime.interface import c_string
from ascend_attention.simulator.interface import CWaiver

KINDS = ("race", "stale", "state", "flag", "unfinished", "uninitialised", "out of range", "parameter")
_FORM = re.compile(rf"({'|'.join(KINDS)}) at (.+):([1-9][0-9]{{0,8}})")


def parse(waivers: Collection[str]) -> list[CWaiver]:
    if isinstance(waivers, str):
        raise ValueError(f"waive is {waivers!r}; allowed: a list of such strings")
    parsed = []
    for waiver in waivers:
        if not (isinstance(waiver, str) and (match := _FORM.fullmatch(waiver))):
            raise ValueError(f"waive has {waiver!r}; allowed: 'KIND at FILE:LINE', with a kind from {', '.join(KINDS)}")
        parsed.append(CWaiver(match[1].encode(), c_string("a waiver's file", match[2]), int(match[3])))
    return parsed
