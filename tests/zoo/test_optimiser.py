import copy

import pytest
import torch
from torch import nn

from forgeryzoo.zoo.training.optimiser import Optimiser


def train(network, optimiser, steps):
    for step in steps:
        inputs = torch.randn(32, 24, generator=torch.Generator().manual_seed(step))
        optimiser.zero_grad()
        network(inputs).sub(1).square().mean().div(100).backward()  # too small to be clipped
        optimiser.step()


@pytest.mark.parametrize("outputs", [12, 40])
def test_muon_moves_matrices_as_pytorchs_does_and_leaves_the_rest_to_adamw(outputs):
    torch.manual_seed(0)
    ours = nn.Linear(24, outputs)
    start, theirs = ours.weight.detach().clone(), copy.deepcopy(ours)
    train(ours, Optimiser([(ours, 1)], 0.01, 0.1, muon=True), range(3))
    references = (
        torch.optim.Muon([theirs.weight], 0.01, 0.1, momentum=0.9, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW([theirs.bias], 0.01, weight_decay=0),
    )
    references[0].register_step_post_hook(lambda *_: (references[1].step(), references[1].zero_grad()))
    train(theirs, references[0], range(3))
    assert (ours.weight - theirs.weight).norm() < 0.05 * (theirs.weight - start).norm()  # theirs is in bfloat16
    torch.testing.assert_close(ours.bias, theirs.bias, atol=1e-4, rtol=0)


def test_muon_resumes_exactly():
    whole = nn.Linear(24, 12)
    optimiser = Optimiser([(whole, 1)], 0.01, 0.1, muon=True)
    train(whole, optimiser, range(2))
    resumed = copy.deepcopy(whole)
    restored = Optimiser([(resumed, 1)], 0.01, 0.1, muon=True)
    restored.load_state_dict(copy.deepcopy(optimiser.state_dict()))
    train(whole, optimiser, range(2, 4))
    train(resumed, restored, range(2, 4))
    assert torch.equal(whole.weight, resumed.weight)
