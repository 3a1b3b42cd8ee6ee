"""A 2D ResNet of basic blocks. Its parameters have timm's names, so that it takes timm's weights."""

from torch import Tensor, nn
from torch.nn import functional as F


class _Block(nn.Module):
    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False), nn.BatchNorm2d(outputs)
        self.conv2, self.bn2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False), nn.BatchNorm2d(outputs)
        is_reshaped = stride > 1 or inputs != outputs
        shortcut = nn.Conv2d(inputs, outputs, 1, stride, bias=False), nn.BatchNorm2d(outputs)
        self.downsample = nn.Sequential(*shortcut[: 2 * is_reshaped])

    def forward(self, x: Tensor) -> Tensor:
        return F.relu_(self.bn2(self.conv2(F.relu_(self.bn1(self.conv1(x))))).add_(self.downsample(x)))


class ResNet(nn.Module):
    def __init__(self, widths: tuple[int, ...], blocks: tuple[int, ...]) -> None:
        """`widths` are those of the stem and the four stages."""
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(1, widths[0], 7, 2, 3, bias=False), nn.BatchNorm2d(widths[0])
        for stage, count in enumerate(blocks, start=1):
            rest = (_Block(widths[stage], widths[stage], 1) for _ in range(count - 1))
            first = _Block(widths[stage - 1], widths[stage], 1 if stage == 1 else 2)
            self.add_module(f"layer{stage}", nn.Sequential(first, *rest))

    def forward(self, image: Tensor) -> list[Tensor]:
        """Features at 1/2, 1/4, 1/8, 1/16 and 1/32 of the size."""
        features = [F.relu_(self.bn1(self.conv1(image)))]
        x = F.max_pool2d(features[0], 3, 2, 1)
        for stage in range(1, 5):
            features.append(x := self.get_submodule(f"layer{stage}")(x))
        return features

    def take_weights(self, tensors: dict[str, Tensor]) -> None:
        """From a classifier of colour pictures: a grey frame is the same in all three colours."""
        wanted = {name: tensor for name, tensor in tensors.items() if not name.startswith("fc.")}
        self.load_state_dict(wanted | {"conv1.weight": wanted["conv1.weight"].sum(1, keepdim=True)})
