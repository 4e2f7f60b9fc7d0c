"""`make calibrate`: refits the shipped constants from their priors, and rewrites the figures that follow."""

import json
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from autotune.accuracy.error_model import SHIPPED_ERRORS, ErrorModel
from hwmodel.chips.chip import CHIP_FOLDER
from hwmodel.support.files import write_atomically
from tools.shipped_fit import error_models, fit_families

DOCS = Path(__file__).parent.parent / "docs"


def main() -> None:
    fits = fit_families()
    models = error_models(fits)
    for family, each in fits.items():
        _write_constants(family, each.fit.constants)
    _write_errors(models)


def _write_errors(models: Mapping[str, ErrorModel]) -> None:
    data = {family: errors.to_data() | {"measured": sorted(errors.measured)} for family, errors in models.items()}
    one_line_a_list = re.sub(r"\[[^][]*\]", lambda found: json.dumps(json.loads(found[0])), json.dumps(data, indent=2))
    write_atomically(SHIPPED_ERRORS, one_line_a_list + "\n")


def _write_constants(family: str, constants: dict[str, float]) -> None:
    """Edits the values in place, which keeps the file's comments."""
    path = CHIP_FOLDER / f"{family}.yaml"
    text = path.read_text(encoding="utf-8")
    for name, value in constants.items():
        text = re.sub(rf"(?m)^(  {name}: {{value: )[^,]+", rf"\g<1>{value:g}", text)
    write_atomically(path, text)


def _write_table(name: str, header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Replaces the table that follows the comment `<!-- make calibrate: NAME -->` in the model's page."""
    path, mark = DOCS / "model.md", f"<!-- make calibrate: {name} -->\n"
    table = "".join(f"| {' | '.join(row)} |\n" for row in (header, ["---"] * len(header), *rows))
    write_atomically(path, re.sub(rf"{mark}(\|.*\n)*", mark + table, path.read_text(encoding="utf-8")))
    print(table)


if __name__ == "__main__":
    main()
