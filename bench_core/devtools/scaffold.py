"""Writes a new plugin package from the template."""

import re
from pathlib import Path
from string import Template

from bench_core.api.hooks import PROJECT
from bench_core.config import Registry
from bench_core.config.yaml_loader import parse_value
from bench_core.errors import InputError

TEMPLATE_DIRECTORY = Path(__file__).with_name("template")
MAX_NAME_LENGTH = 40


def normalize_method_name(text: str) -> str:
    """Return the method name for `text`. The distribution is named "actionbench-" plus this."""
    name = text.lower().replace("_", "-").removeprefix(f"{PROJECT}-")
    is_valid = len(name) <= MAX_NAME_LENGTH and re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name)
    if not is_valid or parse_value(name) != name:  # YAML parses `true` and `null` as non-strings
        raise InputError(
            f"invalid package name {text!r}: expected up to {MAX_NAME_LENGTH} letters, digits and "
            "single hyphens, starting with a letter, such as my-method"
        )
    return name


def render_package_files(name: str) -> dict[Path, str]:
    """Return the content of each file by its path relative to the package's directory."""
    variables = {"name": name, "module": f"{PROJECT}_{name.replace('-', '_')}"}
    contents = {}
    for template_file in sorted(TEMPLATE_DIRECTORY.rglob("*.in")):
        parts = template_file.relative_to(TEMPLATE_DIRECTORY).with_suffix("").parts
        path = Path(*(variables.get(part, part) for part in parts))
        contents[path] = Template(template_file.read_text("utf-8")).substitute(variables)
    return contents


def write_package(registry: Registry, name: str, output_directory: Path) -> None:
    """Write the package into `output_directory`, which must be empty or not exist."""
    for kind in ("method", "benchmark"):
        if name in registry.get_names(kind):
            raise InputError(f"a {kind} named {name!r} already exists; choose another name")
    try:
        if output_directory.exists() and any(output_directory.iterdir()):
            raise InputError(f"{output_directory} is not empty; choose another name or --output")
        for path, content in render_package_files(name).items():
            file = output_directory / path
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(content, "utf-8", newline="\n")
    except OSError as error:
        raise InputError(f"cannot write {output_directory}: {error.strerror}") from None
