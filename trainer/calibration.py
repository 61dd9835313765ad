"""Fits a finding head's probabilities and thresholds on validation studies.

Each fit starts from the calibration that the run began with, and moves from it only as far as the studies warrant.
"""

import torch
from torch import Tensor

from cxrmate.configuration_cxrmate import UNKNOWN
from cxrmate.encoders.finding_head import SENSITIVITIES, FindingHead, summed_finding_loss

# Standard deviations of the change in a logit's log-scale and shift: for all findings together, and for each alone.
SHARED_SCALE, SHARED_SHIFT, OWN_SCALE, OWN_SHIFT = 0.2, 0.4, 0.1, 0.2
MOST_INHERITED_STUDIES = 300  # the weight that an earlier fit's thresholds can have

Calibration = dict[str, Tensor]  # a head's buffers


def calibration_of(head: FindingHead) -> Calibration:
    return {name: buffer.detach().to("cpu", copy=True) for name, buffer in head.named_buffers()}


def calibrate(head: FindingHead, start: Calibration, logits: Tensor, states: Tensor) -> None:
    """From (studies, findings) logits and true states. A finding whose state is never known keeps the start's."""
    known = states != UNKNOWN
    measured, studies = known.any(0), int(known.any(1).sum())
    if not studies:
        return
    inherited = min(int(start["fitted_on"]), MOST_INHERITED_STUDIES)
    share = studies / (studies + inherited)
    scale, shift = _platt(logits * start["scale"] + start["shift"], states, share if inherited else 1)
    fitted = {"scale": start["scale"] * scale, "shift": start["shift"] * scale + shift}
    probabilities = (logits * fitted["scale"] + fitted["shift"]).sigmoid()
    fitted["thresholds"] = start["thresholds"].float().lerp(_break_even(probabilities[known]), share)
    by_sensitivity = torch.stack([_sensitivity_thresholds(column) for column in probabilities.T])
    fitted["sensitivity_thresholds"] = start["sensitivity_thresholds"].float().lerp(by_sensitivity, share)
    for name, values in fitted.items():
        values[~measured] = start[name][~measured].float()
        head.get_buffer(name).copy_(values)
    head.fitted_on.fill_(studies + inherited)


@torch.enable_grad()
def _platt(logits: Tensor, states: Tensor, freedom: float) -> tuple[Tensor, Tensor]:
    """The likeliest scale and shift of each finding, under normal priors whose variances `freedom` multiplies."""
    shared, own = torch.zeros(2, 1, requires_grad=True), torch.zeros(2, logits.shape[1], requires_grad=True)
    shared_spread, own_spread = torch.tensor([[[SHARED_SCALE], [SHARED_SHIFT]], [[OWN_SCALE], [OWN_SHIFT]]])
    optimiser = torch.optim.LBFGS([shared, own], max_iter=100, line_search_fn="strong_wolfe")

    def change() -> tuple[Tensor, Tensor]:
        log_scale, shift = freedom**0.5 * (shared * shared_spread + own * own_spread)
        return log_scale.exp(), shift

    def loss() -> Tensor:
        optimiser.zero_grad()
        scale, shift = change()
        total = summed_finding_loss(logits * scale + shift, states) + (shared.square().sum() + own.square().sum()) / 2
        total.backward()
        return total

    optimiser.step(loss)
    scale, shift = change()
    return scale.detach(), shift.detach()


def _break_even(probabilities: Tensor) -> Tensor:
    """The one threshold at which as many findings are stated as there are, so that precision equals recall.

    One threshold for all is what maximises micro F1 when probabilities are calibrated, and it needs few studies.
    """
    ranked = torch.cat([probabilities.sort(descending=True).values, torch.zeros(1)])
    stated = max(1, round(float(probabilities.sum())))
    return ranked[stated - 1 : stated + 1].mean()


def _sensitivity_thresholds(probabilities: Tensor) -> Tensor:
    """Above each lie 0, 5%, ..., all of a finding's cases. A study counts as much as it is likely to be one."""
    ranked = probabilities.sort(descending=True).values
    found = ranked.cumsum(0) / ranked.sum()
    thresholds = ranked[torch.searchsorted(found, torch.linspace(0, 1, SENSITIVITIES)).clamp(max=len(ranked) - 1)]
    return thresholds.index_fill(0, torch.tensor(SENSITIVITIES - 1), 0)
