"""The chips that are known by name."""

from typing import TYPE_CHECKING, Any

from hwmodel.chips.chip import CAPACITIES, shipped_chips, short_names

if TYPE_CHECKING:
    import pandas as pd


def chip_records() -> list[dict[str, Any]]:
    short_name = {soc: name for name, soc in short_names().items()}
    return [
        {"name": chip.name, "short_name": short_name.get(chip.name), "family": chip.family}
        | {name: getattr(chip, name) for name in CAPACITIES}
        | {"dtypes": list(chip.types)}
        for chip in shipped_chips().values()
    ]


def chips() -> "pd.DataFrame":
    """Lists the chips that `chip=` takes by name, with their cores, clock, bandwidth and buffer sizes.

    >>> chips().query("short_name == '910b3'")["cores"].tolist()
    [20]
    """
    import pandas as pd  # the command does without it

    return pd.DataFrame(chip_records())
