"""Write the torch_*.onnx files beside this one. It needs torch, onnx and onnxscript."""

from pathlib import Path

import onnx
import torch
from torch import nn

HERE = Path(__file__).parent


class Classic(nn.Module):
    def __init__(self):
        super().__init__()
        self.features = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4),
            nn.MaxPool2d(3, 2, ceil_mode=True), nn.ReLU(), nn.BatchNorm2d(4),
            nn.Conv2d(4, 5, (3, 2)), nn.ReLU(), nn.AvgPool2d(2),
        )  # fmt: skip
        self.classifier = nn.Sequential(
            nn.Linear(30, 6), nn.BatchNorm1d(6), nn.ReLU(), nn.Dropout(), nn.Linear(6, 3)
        )

    def forward(self, x):
        x = self.features(x)
        return self.classifier(x.view(x.size(0), -1)).log_softmax(1)


class Pooled(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(
            nn.ZeroPad2d((0, 1, 2, 0)), nn.Conv2d(3, 4, 3, stride=2), nn.ReLU(),
            nn.Conv2d(4, 4, 2, padding="same"), nn.AvgPool2d(3, 1, 1), nn.ReLU(),
            nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 3, bias=False),
        )  # fmt: skip

    def forward(self, x):
        return self.layers(x)


class Normalised(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.fc = nn.Conv2d(3, 4, 3), nn.Linear(4, 3)

    def forward(self, x):
        mean, std = torch.tensor([[0.4, 0.5, 0.6], [0.2, 0.3, 0.25]]).view(2, 1, 3, 1, 1)
        return self.fc(self.conv((x - mean) / std).relu().mean((2, 3)))


class Mobile(nn.Module):
    """An EfficientNet block with TensorFlow's padding, then the activations of the MobileNets."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Conv2d(3, 4, 3, stride=2)
        self.expand = nn.Sequential(
            nn.Conv2d(4, 8, 1, bias=False), nn.BatchNorm2d(8), nn.SiLU(),
            nn.Conv2d(8, 8, 3, padding=1, groups=8, bias=False), nn.BatchNorm2d(8), nn.SiLU(),
        )  # fmt: skip
        self.excite = nn.Sequential(nn.Conv2d(8, 2, 1), nn.SiLU(), nn.Conv2d(2, 8, 1), nn.Sigmoid())
        self.project = nn.Sequential(nn.Conv2d(8, 4, 1, bias=False), nn.BatchNorm2d(4))
        self.gate = nn.Sequential(nn.Linear(4, 4), nn.Hardsigmoid())
        self.head = nn.Sequential(
            nn.Conv2d(4, 6, 1, groups=2), nn.Hardswish(), nn.AdaptiveAvgPool2d(1), nn.Flatten(),
            nn.Linear(6, 3),
        )  # fmt: skip

    def forward(self, x):
        x = nn.functional.relu6(self.stem(nn.functional.pad(x, (0, 1, 0, 1))))
        y = self.expand(x)
        x = (x + self.project(y * self.excite(y.mean((2, 3), keepdim=True)))).relu()
        return self.head(self.gate(x.mean((2, 3)))[:, :, None, None] * x)


def mlp():
    return nn.Sequential(nn.Linear(7, 40), nn.ReLU(), nn.Linear(40, 3), nn.Softmax(1))


def export(name, make, shape, dynamo):
    torch.manual_seed(0)
    model = make().eval()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm1d | nn.BatchNorm2d):
            for values in (layer.weight.data, layer.bias.data, layer.running_mean):
                values.normal_()
            layer.running_var.uniform_(0.5, 2)
    path = HERE / f"torch_{name}_{'dynamo' if dynamo else 'script'}.onnx"
    if dynamo:
        options = {"dynamic_shapes": [{0: "batch"}], "external_data": name == "mlp"}
    else:
        options = {"dynamic_axes": {"x": {0: "batch"}}}
    torch.onnx.export(
        model, (torch.rand(2, *shape),), path, input_names=["x"], dynamo=dynamo, **options
    )
    # The exporter records stack traces, with the paths of the machine that ran it.
    proto = onnx.load(path, load_external_data=False)
    for part in (proto.graph, *proto.graph.node, *proto.graph.value_info):
        part.ClearField("metadata_props")
        part.ClearField("doc_string")
    path.write_bytes(proto.SerializeToString())


if __name__ == "__main__":
    for dynamo in (False, True):
        export("classic", Classic, (3, 12, 14), dynamo)
        export("pooled", Pooled, (3, 12, 14), dynamo)
        export("normalised", Normalised, (3, 6, 7), dynamo)
        export("mobile", Mobile, (3, 12, 14), dynamo)
        export("mlp", mlp, (7,), dynamo)
