"""Show versions, the device and the models, and check that they work."""

from argparse import ArgumentParser, Namespace

from slenderseg import api


def add_arguments(_parser: ArgumentParser) -> None:
    """It takes none."""


def run(_options: Namespace) -> int:
    diagnosis = api.doctor()
    for name, version in diagnosis.versions.items():
        print(f"{name:<16}{version or 'not installed'}")
    print(f"{'device':<16}{diagnosis.device or 'none'}")
    for name, sha256 in diagnosis.model_sha256.items():
        print(f"{name + ' model':<16}{sha256}")
    print(*diagnosis.notes, *(diagnosis.faults or ["A test convolution ran, and the model loads."]), sep="\n")
    return 1 if diagnosis.faults else 0
