"""The modulated deformable convolution (Zhu et al., 2019), from operators that every build of PyTorch has."""

import torch
from torch import Tensor, nn
from torch.nn import functional


class DeformableConvolution(nn.Module):
    """At each pixel, each tap of the kernel has a predicted offset and weight. It begins as a plain convolution."""

    def __init__(self, inputs: int, outputs: int, side: int) -> None:
        super().__init__()
        self.kernel = nn.Conv2d(inputs, outputs, side)
        self.shifts = nn.Conv2d(inputs, 3 * side**2, side, padding=side // 2)
        for parameter in self.shifts.parameters():
            nn.init.zeros_(parameter)

    def forward(self, state: Tensor) -> Tensor:
        """From (N, inputs, H, W) to (N, outputs, H, W). Outside the picture the values are 0."""
        (count, _, height, width), side = state.shape, self.kernel.kernel_size[0]
        # Weighting and sampling are both linear. Weighting first leaves fewer channels to sample.
        by_tap = self.kernel.weight.permute(2, 3, 0, 1).flatten(0, 2)[..., None, None]
        weighted = functional.conv2d(state, by_tap).float().reshape(count * side**2, -1, height, width)
        across, down, strength = self.shifts(state).float().unflatten(1, (3, side, side)).unbind(1)
        taps, rows, columns = (torch.arange(length, device=state.device) for length in (side, height, width))
        x = across + (taps - side // 2)[:, None, None] + columns
        y = down + (taps - side // 2)[:, None, None, None] + rows[:, None]
        places = torch.stack([(2 * x + 1) / width - 1, (2 * y + 1) / height - 1], -1).flatten(0, 2)
        sampled = functional.grid_sample(weighted, places, align_corners=False).unflatten(0, (count, -1))
        total = (sampled * (2 * strength.sigmoid()).flatten(1, 2)[:, :, None]).sum(1)
        assert self.kernel.bias is not None
        return (total + self.kernel.bias[:, None, None]).contiguous(memory_format=torch.channels_last)
