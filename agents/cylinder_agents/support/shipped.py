"""The configs and suites that come with the package."""

from pathlib import Path


def shipped(kind: str = "") -> dict[str, Path]:
    """The TOML files in a folder of configs, by name."""
    package = Path(__file__).parents[1]
    # In a wheel they lie inside the package, and in a checkout at the top.
    root = package if (package / "configs").is_dir() else package.parents[1]
    return {path.stem: path for path in sorted((root / "configs" / kind).glob("*.toml"))}
