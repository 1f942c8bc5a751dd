"""Write the torch_*.onnx files beside this one. It needs torch, onnx and onnxscript."""

from pathlib import Path

import onnx
import torch
from torch import nn
from torch.ao import quantization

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


class Neck(nn.Module):
    """The joins of a YOLO, with each way to ask for a nearest-neighbour resize."""

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 4, 3, padding=1, bias=False), nn.BatchNorm2d(4), nn.LeakyReLU(0.1)
        )
        self.coarse = nn.Sequential(
            nn.MaxPool2d(2), nn.Conv2d(4, 3, 1), nn.LeakyReLU(0.1), nn.Upsample(scale_factor=2)
        )
        self.mix, self.predict = nn.Conv2d(7, 4, 1), nn.Conv2d(4, 6, 3, stride=4)

    def forward(self, x):
        x = self.stem(x)
        x = self.mix(torch.cat([self.coarse(x), x], 1))
        return self.predict(nn.functional.interpolate(x, size=(24, 42)))


class Detector(nn.Module):
    """Two levels, each of which ends by decoding its boxes in five dimensions."""

    def __init__(self):
        super().__init__()
        self.levels = nn.ModuleList(nn.Conv2d(n, 4, 3, 2, 1) for n in (3, 4))
        self.heads = nn.ModuleList(nn.Conv2d(4, 21, 1) for _ in self.levels)

    def forward(self, x):
        boxes = []
        for level, head in zip(self.levels, self.heads, strict=True):
            x = nn.functional.leaky_relu(level(x), 0.1)
            y = head(x)
            y = y.view(y.size(0), 3, 7, *y.shape[2:]).permute(0, 1, 3, 4, 2).sigmoid()
            centre, size, scores = y.split((2, 2, 3), 4)
            boxes.append(torch.cat((2 * centre - 0.5, 4 * size**2, scores), 4).flatten(1, 3))
        return torch.cat(boxes, 1)


def int8():
    """Quantised by PyTorch itself: uint8 activations, and weights with a scale for each channel."""
    model = nn.Sequential(
        quantization.QuantStub(), nn.Conv2d(3, 4, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2),
        nn.Conv2d(4, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(80, 3), quantization.DeQuantStub(),
    )  # fmt: skip
    model = quantization.fuse_modules(model.eval(), [["1", "2"], ["4", "5"]])
    model.qconfig = quantization.get_default_qconfig("qnnpack")._replace(
        weight=quantization.default_per_channel_weight_observer
    )
    quantization.prepare(model, inplace=True)(torch.randn(32, 3, 12, 14))
    return quantization.convert(model)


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
        export("neck", Neck, (3, 12, 14), dynamo)
        export("mlp", mlp, (7,), dynamo)
    export("detector", Detector, (3, 16, 16), dynamo=False)
    export("int8", int8, (3, 12, 14), dynamo=False)
