from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from autotune.cli.options import Json
from autotune.cli.output import note, print_json


def command(
    config: Annotated[Path, Argument(metavar="CONFIG.json", help="A Hugging Face config.json, or its folder.")],
    tp: Annotated[int, Option(help="Tensor-parallel degree.")] = 1,
    as_json: Json = False,
) -> None:
    """List a model's linear layers on one rank, with their calls in a forward pass.

    Example: autotune layers configs/models/llama-3-8b.json --tp 4
    """
    from autotune.models.layers import read_model

    model = read_model(config, tp)
    if as_json:
        print_json([{"layer": each.layer, "k": each.k, "n": each.n, "count": each.count} for each in model.layers])
    else:
        row = "{:<16}{:>8}{:>9}{:>7}{}".format
        print(f"{model.architecture}, tp {tp}")
        print(row("layer", "k", "n", "count", ""))
        for each in model.layers:
            routing = f"  each of {each.experts} experts, {each.experts_per_token} a token" if each.experts else ""
            print(row(each.layer, each.k, each.n, each.count, routing))
    if model.quantization:
        note(f"quantization_config: {model.quantization}")
