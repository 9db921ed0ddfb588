"""The source files that `trust_remote_code=True` loads. Transformers requires them in one flat directory."""

import re
from collections.abc import Iterable
from pathlib import Path

_ENTRY_FILES = ("configuration_lac.py", "modeling_lac.py", "pipeline_lac.py", "tokenization_lac.py")
_RELATIVE_IMPORT = re.compile(r"^from (\.+)([\w.]+) import", re.MULTILINE)


def build_remote_code() -> dict[str, str]:
    """Return the source of each file by name."""
    sources = {}
    for path in find_remote_code(Path(__file__).parent):
        if path.name in sources:
            raise ValueError(f"remote code has two modules named {path.name}, one of them {path}")
        source = _RELATIVE_IMPORT.sub(lambda match: f"from .{match[2].split('.')[-1]} import", _read_source(path))
        sources[path.name] = source + _declare_dependencies(path) if path.name in _ENTRY_FILES else source
    return sources


def write_remote_code(directory: Path) -> None:
    """Write the files, replacing only those of an earlier model."""
    sources = build_remote_code()
    for path in {directory / name for name in sources} - find_remote_code(directory):
        if path.exists():
            raise FileExistsError(f"saving the model would overwrite {path}: choose another directory")
    directory.mkdir(parents=True, exist_ok=True)
    for name, source in sources.items():
        (directory / name).write_text(source, encoding="utf-8", newline="\n")


def find_remote_code(directory: Path) -> set[Path]:
    """Return the entry modules in `directory` and all that they import."""
    return _follow_imports(directory / name for name in _ENTRY_FILES)


def _follow_imports(entry_paths: Iterable[Path]) -> set[Path]:
    paths: set[Path] = set()
    pending = list(entry_paths)
    while pending:
        path = pending.pop()
        if path not in paths and path.is_file():
            paths.add(path)
            for dots, module in _RELATIVE_IMPORT.findall(_read_source(path)):
                pending.append(path.parents[len(dots) - 1].joinpath(*module.split(".")).with_suffix(".py"))
    return paths


def _declare_dependencies(entry_path: Path) -> str:
    """Return unexecuted imports of every indirect dependency, for the transformers versions that need them."""
    modules = sorted(path.stem for path in _follow_imports([entry_path]) - {entry_path})
    imports = "".join(f"    from .{module} import __name__\n" for module in modules)
    return f"\n\nif False:  # transformers before 5.10 copies only the modules that this file names\n{imports}"


def _read_source(path: Path) -> str:
    return path.read_text(encoding="utf-8")
