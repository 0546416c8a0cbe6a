"""Where a service listens: [HOST:]PORT."""

import re
from typing import NamedTuple, Self

from kernels.errors import InputError

LOOPBACK = "127.0.0.1"


class Place(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str, option: str) -> Self:
        if not (parts := re.fullmatch(r"(?:\[?(.+?)\]?:)?([0-9]{1,5})", text)) or int(parts[2]) > 65535:
            raise InputError(f"{option} '{text}' must read PORT or HOST:PORT")
        return cls(parts[1] or LOOPBACK, int(parts[2]))

    @property
    def url(self) -> str:
        return f"http://{f'[{self.host}]' if ':' in self.host else self.host}:{self.port}"
