"""Turns a farm's URL into an address, with its password and its certificates."""

import os
from dataclasses import replace
from pathlib import Path

from kernels.errors import InputError
from kernels.textfile import read_text
from workers.transport.address import Address


def address_of(url: str | None, password_file: str = "", folder: Path | None = None) -> Address | None:
    """Files that the URL names are looked for in `folder`, or else in the working folder."""
    if not url:
        return None
    address = Address.parse(url)
    if address.tls:
        files = {key: ((folder or Path()) / name).absolute() for key, name in address.tls.items()}
        if lost := next((file for file in files.values() if not file.is_file()), None):
            raise InputError(f"the farm's URL names {lost}, and there is no such file")
        address = replace(address, tls={key: str(file) for key, file in files.items()})
    password = address.password or os.environ.get("CLFARM_PASSWORD", "")
    if not password and (name := os.environ.get("CLFARM_PASSWORD_FILE") or password_file):
        password = read_text(Path(name)).strip("\n")
    return replace(address, password=password)
