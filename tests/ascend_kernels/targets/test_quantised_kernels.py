import pytest

from ascend_kernels.numerics.verify import verify
from ascend_kernels.problem import make_problem
from ascend_kernels.targets import kernels_for
from hwmodel.support.errors import InputError


def problem_of(**options):
    return make_problem(**{"m": 150, "k": 1100, "n": 300, "chip": "910b3"} | options)


@pytest.mark.parametrize(
    ("options", "name", "example", "l1_tile"),
    [
        ({"dtype": "w8a8"}, "quant_matmul", 12, [128, 256, 512]),
        ({"dtype": "w8a8", "scale": "channel"}, "quant_matmul", 12, [128, 256, 512]),
        ({"dtype": "w8a16"}, "w8a16_matmul", 30, [128, 256, 256]),
        ({"dtype": "w4a8", "scale": "tensor"}, "w4a8_matmul", 32, [128, 256, 512]),
    ],
)
def test_catlass_has_one_example_for_each_and_its_tile_is_legal_and_right(options, name, example, l1_tile):
    problem = problem_of(**options)
    (kernel,) = kernels_for(problem, "catlass")
    config = kernel.default(problem)
    tiling = kernel.tiling_data(problem, config)
    assert (kernel.name, tiling["Example"], tiling["L1TileShape"]) == (name, example, l1_tile)
    assert not kernel.broken_rules(problem, config)
    assert verify(problem, config).passed


@pytest.mark.parametrize(
    ("options", "target", "words"),
    [
        ({"dtype": "w8a8"}, "pypto", "pypto has no kernel .* no token scale; try target catlass"),
        ({"dtype": "w8a16", "scale": "channel"}, "catlass", "no channel scale of the weights; try target any"),
        ({"dtype": "w8a16", "chip": "950pr"}, "catlass", "try target any"),
        ({"dtype": "w8a8", "scale": "channel"}, "ascendc", "channel scale on the vector cores"),
    ],
)
def test_a_target_that_lacks_the_program_names_one_that_has_it(options, target, words):
    with pytest.raises(InputError, match=words):
        kernels_for(problem_of(**options), target)
