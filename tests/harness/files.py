"""Searching the files of brokers and caches."""

from contextlib import suppress


def files_holding(folder, text):
    """The files under the folder that have the text, as it is or in hexadecimal."""
    forms, found = [text.encode(), text.encode().hex().upper().encode()], set()
    for file in folder.rglob("*"):
        with suppress(FileNotFoundError):  # Its owner has just removed it.
            if file.is_file() and "index" not in file.suffix:
                content = file.read_bytes()
                found |= {file} if any(form in content for form in forms) else set()
    return found
