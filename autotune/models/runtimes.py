"""How a server stores a layer's weights: transposed or not, and as ND or NZ."""

from typing import NamedTuple


class Storage(NamedTuple):
    trans_b: bool
    layout: str


_KN, _NK, _KN_AS_NZ = Storage(False, "nd"), Storage(True, "nd"), Storage(False, "nz")
# Read from vllm-project/vllm-ascend@182b75e, with its default settings. By A's format, B's, and whether it is experts.
RUNTIMES: dict[str, dict[tuple[str, str, bool], Storage]] = {
    "vllm-ascend": {
        **{(each, each, False): _NK for each in ("bf16", "fp16", "fp32")},
        **{(each, each, True): _KN for each in ("bf16", "fp16")},
        **{(each, "int8", False): _KN_AS_NZ for each in ("bf16", "fp16", "int8")},
        ("int8", "int8", True): _KN_AS_NZ,
        ("int8", "int4", True): _KN_AS_NZ,
        ("mxfp8", "mxfp8", False): _KN,
        ("mxfp8", "mxfp8", True): _NK,
        ("mxfp4", "mxfp4", True): _NK,
        ("mxfp8", "mxfp4", True): Storage(True, "nz"),
    },
}
