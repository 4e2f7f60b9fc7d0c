"""The options with which `import` and `audit` read a profile."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Profiles = Annotated[list[Path], Argument(metavar="PROFILE...", help="CSV files, or folders that hold them.")]
ProfiledChip = Annotated[str | None, Option(help="The chip that ran them. Default: by the counters, where clear.")]
NameFilter = Annotated[str | None, Option(help="Only kernels with this text in their name.")]
ShapeFilter = Annotated[
    str | None, Option(metavar="M K N", help="Only this shape; also that of launches that record none.")
]
UnrecordedType = Annotated[str | None, Option(help="Of launches that record none.")]
OpenTranspose = Annotated[bool | None, Option(help="Where the shapes leave it open.")]
