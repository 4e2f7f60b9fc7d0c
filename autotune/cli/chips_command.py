from autotune.cli.options import Json
from autotune.cli.output import print_json


def command(as_json: Json = False) -> None:
    """List the chips that --chip takes by name.

    --chip also takes a chip file of ours or a CANN platform .ini.

    Example: autotune chips
    """
    from autotune.chip_list import chip_records

    chips = chip_records()
    if as_json:
        print_json(chips)
        return
    row = "{:<20}{:<12}{:>6}{:>7}{:>9}{:>10}".format
    for family, member in {chip["family"]: chip for chip in chips}.items():
        print(f"{family.upper()} family\ndtypes: {' '.join(member['dtypes'])}\n")
        print(row("SoC", "short name", "cores", "MHz", "L2 MiB", "HBM TB/s"))
        for chip in chips:
            if chip["family"] == family:
                figures = (
                    chip["cores"],
                    f"{chip['clock_mhz']:g}",
                    chip["l2_bytes"] // 2**20,
                    f"{chip['hbm_tb_s']:.2f}",
                )
                print(row(chip["name"], chip["short_name"] or "", *figures))
        print()
    print("--chip takes a SoC, a short name, a chip file or a CANN platform .ini.")
