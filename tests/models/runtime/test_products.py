"""A CPU keeps a matrix in 16 bits only where that changes no result."""

import pytest
import torch

from serve_app.models.runtime.products import after_scale


@pytest.mark.parametrize(
    ("stored", "size", "is_narrow"),
    [
        (torch.bfloat16, 0.02, True),
        (torch.bfloat16, 1e-6, False),  # Too small for float16.
        (torch.bfloat16, 1e6, False),
        (torch.float32, 0.02, False),
    ],
)
def test_a_product_is_as_exact_as_float32(stored, size, is_narrow):
    torch.manual_seed(0)
    weight = (size * torch.randn(512, 512)).to(stored).float()
    x, scale, bias = torch.randn(2, 3, 512), torch.randn(512), size * torch.randn(512)
    expected = (x * scale).double() @ weight.double().T + bias
    product = after_scale(scale, weight, torch.float32, bias)
    assert product._is_narrow == is_narrow
    for found in (product(x), product.add_to(torch.zeros_like(x), x)):
        assert (found - expected).abs().max() < 2e-6 * expected.abs().max()
