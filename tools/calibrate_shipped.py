"""`make calibrate`: refits the shipped constants and error models from their priors, and rewrites the docs' figures."""

import json
import re
from collections.abc import Mapping

from autotune.accuracy.error_model import SHIPPED_ERRORS, ErrorModel
from hwmodel.chips.chip import CHIP_FOLDER
from hwmodel.support.files import write_atomically
from tools.model_page import write_figures
from tools.shipped_fit import error_models, fit_families


def main() -> None:
    fits = fit_families()
    models = error_models(fits)
    for family, each in fits.items():
        write_constants(family, each.fit.constants)
    write_errors(models)
    write_figures(fits, models)


def write_constants(family: str, constants: Mapping[str, float]) -> None:
    """Edits the values in place, which keeps the file's comments."""
    path = CHIP_FOLDER / f"{family}.yaml"
    text = path.read_text(encoding="utf-8")
    for name, value in constants.items():
        text = re.sub(rf"(?m)^(  {name}: {{value: )[^,]+", rf"\g<1>{value:g}", text)
    write_atomically(path, text)


def write_errors(models: Mapping[str, ErrorModel]) -> None:
    data = {family: errors.to_data() | {"measured": sorted(errors.measured)} for family, errors in models.items()}
    one_line_a_list = re.sub(r"\[[^][]*\]", lambda found: json.dumps(json.loads(found[0])), json.dumps(data, indent=2))
    write_atomically(SHIPPED_ERRORS, one_line_a_list + "\n")


if __name__ == "__main__":
    main()
