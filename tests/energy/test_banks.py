"""Local, tiled and convolutional filters, against their dense matrices."""

import pytest
import torch

from mvtut.energy.local import LocalFilters
from mvtut.energy.tiled import ConvolutionFilters, FieldRBM, TiledFilters
from mvtut.errors import InputError
from mvtut.images.model import Design
from mvtut.images.rivals import field_of_experts
from mvtut.images.spectrum import Spectrum

BANKS = {
    "local": lambda: LocalFilters(8, 4, 2, 3, length=5),
    "tiled": lambda: TiledFilters((4, 8), 4, (0, 1, 3), 5, length=5),
    "convolution": lambda: ConvolutionFilters((4, 5), 2, 3, 3, length=5),
    "one place": lambda: ConvolutionFilters((1, 1), 2, 3, 3, length=5),
}


@pytest.mark.parametrize("name", BANKS)
def test_transpose_and_limit_match_the_dense_matrix(name):
    bank = BANKS[name]().double()
    C = bank.matrix()
    x, y = (
        torch.randn(3, bank.inputs).double(),
        torch.randn(3, bank.outputs).double(),
    )
    torch.testing.assert_close(bank(x), x @ C)
    torch.testing.assert_close(bank.transpose(y), y @ C.T)
    assert torch.linalg.matrix_norm(C, 2) > 2
    bank.limit(2.0)
    assert 0.3 < torch.linalg.matrix_norm(bank.matrix(), 2) <= 2 + 1e-9


def test_each_tiled_filter_lies_where_its_offset_says():
    bank = TiledFilters((8, 12), 4, (0, 2), 3)
    columns = iter(bank.matrix().T)
    for weights, offset in zip(bank.weight, (0, 2), strict=True):
        for weight in weights:
            for i, j in [(i, j) for i in (0, 4) for j in (0, 4, 8)]:
                expected = torch.zeros(8, 12)
                expected[i : i + 4, j : j + 4] = weight.view(4, 4)
                expected = expected.roll((offset, offset), (0, 1))
                torch.testing.assert_close(next(columns), expected.flatten())


def test_each_local_filter_sees_its_own_window():
    bank = LocalFilters(8, 4, 2, 3)
    picture = bank.matrix()[:, 5 * 3 + 1].view(8, 8)  # row 1, column 2
    torch.testing.assert_close(picture[2:6, 4:8].flatten(), bank.weight[5, 1])
    assert picture.count_nonzero() == 16


def test_windows_that_do_not_fit_are_refused():
    with pytest.raises(InputError, match="do not cover"):
        LocalFilters(9, 4, 2, 3)
    with pytest.raises(InputError, match="do not fit"):
        TiledFilters((9, 8), 4, (0,), 3)


SPECTRUM = Spectrum(torch.linspace(1, 0.05, 40), 0.5)
FIELDS = {
    "gated": lambda shape: Design((0, 4), 9, 2, (), 1).field(shape),
    "experts": lambda shape: field_of_experts(shape, SPECTRUM, "foe"),
    "pairwise": lambda shape: field_of_experts(shape, SPECTRUM, "pairwise"),
    "rbm": lambda shape: FieldRBM(shape, 1, 2),
}


@pytest.mark.parametrize("name", FIELDS)
def test_a_field_is_stationary_and_has_the_right_gradient(name):
    field = FIELDS[name]((16, 24))
    for p in field.parameters():
        p.data += 0.05 * torch.rand_like(p)
    x = torch.randn(2, 16 * 24, requires_grad=True)
    F = field.free_energy(x)
    (slope,) = torch.autograd.grad(F.sum(), x)
    torch.testing.assert_close(field.gradient(x), slope, atol=1e-3, rtol=1e-3)
    moved = x.view(2, 16, 24).roll((8, 16), (1, 2)).flatten(1)
    torch.testing.assert_close(field.free_energy(moved), F, atol=1e-2, rtol=0)
    assert F[0] != F[1]


def test_the_same_weights_on_a_repeated_image_give_four_times_the_energy():
    small, large = FIELDS["gated"]((8, 16)), FIELDS["gated"]((16, 32))
    for p in small.parameters():
        p.data += 0.1 * torch.rand_like(p)
    large.load_state_dict(small.state_dict())
    x = torch.randn(1, 8, 16)
    torch.testing.assert_close(
        large.free_energy(x.repeat(1, 2, 2).flatten(1)),
        4 * small.free_energy(x.flatten(1)),
    )
