from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import note, print_json


def command(
    config: Annotated[Path, Argument(metavar="CONFIG.json", help="A Hugging Face config.json, or its folder.")],
    tp: Annotated[int, Option(help="Tensor-parallel degree.")] = 1,
    ep: Annotated[int, Option(help="Expert-parallel degree: the ranks that share out the experts.")] = 1,
    as_json: Json = False,
) -> None:
    """List a model's linear layers on one rank, with their calls in a forward pass.

    Example: autotune layers configs/models/llama-3-8b.json --tp 4
    """
    from autotune.models.layers import read_model

    model = read_model(config, tp, ep)
    rows = [
        {"layer": each.layer, "k": each.k, "n": each.n, "count": each.count, "groups": each.groups, "bias": each.bias}
        | {"dtype": each.scheme.dtype if each.scheme else None}
        for each in model.layers
    ]
    if as_json:
        print_json(rows)
    else:
        line = "{:<16}{:>8}{:>9}{:>7}  {:<7}{}".format
        print(f"{model.architecture}, tp {tp}" + f", ep {ep}" * (ep > 1))
        print(line("layer", "k", "n", "count", "dtype", "").rstrip())
        for each, row in zip(model.layers, rows, strict=True):
            experts = f"{each.groups} of {each.experts} experts, {each.experts_per_token} a token"
            remarks = {experts: each.experts, "bias": each.bias, "prefill only": each.prefill_only}
            said = "; ".join(text for text, holds in remarks.items() if holds)
            print(line(each.layer, each.k, each.n, each.count, row["dtype"] or "-", said).rstrip())
    if model.lacking:
        note(f"The checkpoint has {' and '.join(model.lacking)}, for which autotune has no dtype.")
