"""Builds the files of a machine under a scratch root."""


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def add_card(root, vendor, device, kind="0x030000", slot="0000:01:00.0"):
    folder = root / "sys/bus/pci/devices" / slot
    write(folder, {"vendor": f"{vendor}\n", "device": f"{device}\n", "class": f"{kind}\n"})
    return folder


def script(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path
