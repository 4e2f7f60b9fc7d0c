from autotune.cli.options import Json
from autotune.cli.output import print_json


def command(as_json: Json = False) -> None:
    """List the chips that --chip takes by name.

    --chip also takes a chip file of ours or a CANN platform .ini.

    Example: autotune chips
    """
    from hwmodel.chips.chip import CAPACITIES, shipped_chips, short_names

    short_name = {soc: name for name, soc in short_names().items()}
    chips = shipped_chips().values()
    if as_json:
        print_json(
            [
                {"name": chip.name, "short_name": short_name.get(chip.name), "family": chip.family}
                | {name: getattr(chip, name) for name in CAPACITIES}
                | {"dtypes": list(chip.types)}
                for chip in chips
            ]
        )
        return
    row = "{:<20}{:<12}{:>6}{:>7}{:>9}{:>10}".format
    for family, member in {chip.family: chip for chip in chips}.items():
        print(f"{family.upper()} family\ndtypes: {' '.join(member.types)}\n")
        print(row("SoC", "short name", "cores", "MHz", "L2 MiB", "HBM TB/s"))
        for chip in chips:
            if chip.family == family:
                figures = (chip.cores, f"{chip.clock_mhz:g}", chip.l2_bytes // 2**20, f"{chip.hbm_tb_s:.2f}")
                print(row(chip.name, short_name.get(chip.name, ""), *figures))
        print()
    print("--chip takes a SoC, a short name, a chip file or a CANN platform .ini.")
