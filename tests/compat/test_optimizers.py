import torch

from mmdet_nan.compat.optimizers import allow_late_parameters


def test_fused_sgd_takes_a_late_parameter_as_plain_sgd_does():
    results = []
    for fused in (False, True):
        early, late = (torch.ones(3, requires_grad=True) for _ in range(2))
        optimizer = torch.optim.SGD([early, late], 0.1, 0.9, weight_decay=0.01, fused=fused)
        allow_late_parameters(optimizer)
        for step in range(4):
            optimizer.zero_grad()
            (early * late if step > 1 else early).square().sum().backward()
            optimizer.step()
        results.append((early, late))
    torch.testing.assert_close(*results)
