"""A ConfigMap's or Secret's volume, written as the kubelet writes it."""

import secrets
import shutil


def project(volume, files):
    """Replaces all of the files at once, and deletes the old ones."""
    data = volume / "..data"
    old = data.resolve() if data.exists() else None
    new = volume / f"..{secrets.token_hex(4)}"
    new.mkdir(parents=True)
    for name, text in files.items():
        (new / name).write_text(text)
        (new / name).chmod(0o644)
    (volume / "..data_tmp").symlink_to(new.name)
    (volume / "..data_tmp").rename(data)
    for name in files:
        if not (volume / name).is_symlink():
            (volume / name).symlink_to(f"..data/{name}")
    if old:
        shutil.rmtree(old)
