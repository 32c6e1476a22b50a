"""One training step (forward, backward, Adam) of each benchmark workload in PyTorch.

usage: torch_steps.py WORKLOAD [eager|compile] [f32|bf16]
Each class defines its workload: the layers, the batch, and the loss that `forward` returns.
"""

import sys
from itertools import pairwise

import torch
import torch.nn.functional as F
from timing import report
from torch import Tensor, nn


def images(*shape: int) -> Tensor:
    return torch.rand(*shape).contiguous(memory_format=torch.channels_last)


def flow_frames(batch: int, frames: int, height: int, width: int) -> Tensor:
    """A growing wet ellipse, one binary frame per channel."""
    y, x = torch.meshgrid(torch.linspace(-1, 1, height), torch.linspace(-1, 1, width), indexing="ij")
    arrival = (x**2 + 0.5 * y**2) * (1 + 0.1 * torch.rand(batch, 1, height, width))
    return (arrival < torch.linspace(0.01, 1.2, frames)[:, None, None]).float()


def mlp(*widths: int, activation: type[nn.Module] = nn.SiLU) -> nn.Sequential:
    layers = [layer for a, b in pairwise(widths) for layer in (nn.Linear(a, b), activation())]
    return nn.Sequential(*layers[:-1])


def image_encoder(channels: int, flat: int, width: int, out: int) -> nn.Sequential:
    sizes = [(channels, 32), (32, 64), (64, 128)]
    convs = [layer for a, b in sizes for layer in (nn.Conv2d(a, b, 3, padding=1), nn.SiLU(), nn.MaxPool2d(2))]
    return nn.Sequential(*convs, nn.Flatten(), mlp(flat, width, width, width, width, out))


class Vae(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.x = images(10, 1, 161, 161)
        self.encoder, self.expand = image_encoder(1, 51200, 32, 16), nn.Linear(8, 51200)
        sizes = [(128, 128), (128, 64), (64, 32)]
        up = [
            layer for a, b in sizes for layer in (nn.Upsample(scale_factor=2), nn.Conv2d(a, b, 3, padding=1), nn.SiLU())
        ]
        self.decoder = nn.Sequential(*up, nn.Conv2d(32, 1, 3, padding=1), nn.Sigmoid())

    def forward(self) -> Tensor:
        mean, log_var = self.encoder(self.x).chunk(2, 1)
        z = mean + torch.randn_like(mean) * (log_var / 2).exp()
        y = self.decoder(F.silu(self.expand(z)).view(-1, 20, 20, 128).permute(0, 3, 1, 2))
        y = F.interpolate(y, size=(161, 161), mode="bilinear")
        return (y - self.x).square().sum() - 0.5 * (1 + log_var - mean**2 - log_var.exp()).sum()


class PinnResidual(nn.Module):
    """The heat residual of the space-time encoder and both heads at 8,192 points."""

    def __init__(self) -> None:
        super().__init__()
        self.points, self.features = torch.rand(8192, 4), torch.rand(8192, 54)
        self.frequency, self.phase = 10 * torch.randn(2, 30), 6.283 * torch.rand(30)
        self.query = mlp(32, 100, 100, 32)
        self.heads = nn.ModuleList(mlp(86, 100, 100, 100, 100, 100, 1) for _ in range(2))

    def temperature(self, points: Tensor, first: Tensor, second: Tensor) -> Tensor:
        query = self.query(torch.cat([(points[:, :2] @ self.frequency + self.phase).cos(), points[:, 2:]], 1))
        return self.heads[0](torch.cat([query, first], 1)) + self.heads[1](torch.cat([query, second], 1))

    def residual(self, points: Tensor, first: Tensor, second: Tensor) -> Tensor:
        points = points.clone().requires_grad_()
        slope = torch.autograd.grad(self.temperature(points, first, second).sum(), points, create_graph=True)[0]
        curvature = [torch.autograd.grad(slope[:, i].sum(), points, create_graph=True)[0][:, i] for i in range(3)]
        return (slope[:, 3] - 1e-4 * (curvature[0] + curvature[1]) - 0.5 * curvature[2]).abs().mean()

    def forward(self) -> Tensor:
        return self.residual(self.points, self.features, self.features)


class PinnSe(PinnResidual):
    """The whole model: 4 cases of 5 frames, 2,048 collocation and 2,048 supervised points a case."""

    def __init__(self) -> None:
        super().__init__()
        self.frames, self.times, self.contact = images(20, 1, 161, 161), torch.rand(4, 5, 1), images(4, 3, 91, 59)
        self.scalars, self.polygon, self.local = torch.rand(4, 2), torch.rand(4, 16), torch.rand(8192, 2)
        self.supervised, self.target = torch.rand(8192, 4), torch.rand(8192, 1)
        self.frame_net, self.deep_set = image_encoder(1, 51200, 32, 8), mlp(9, 64, 64, 64, 32)
        self.contact_net, self.mix = image_encoder(3, 11 * 7 * 128, 64, 8), mlp(104, 128, 128, 104)
        self.scalar_net, self.polygon_net = mlp(2, 64, 64, 32), mlp(16, 64, 64, 32)

    def forward(self) -> Tensor:
        sequence = self.deep_set(torch.cat([self.frame_net(self.frames).view(4, 5, 8), self.times], 2)).amax(1)
        parts = [
            sequence,
            self.contact_net(self.contact),
            self.scalar_net(self.scalars),
            self.polygon_net(self.polygon),
        ]
        halves = self.mix(torch.cat(parts, 1)).repeat_interleave(2048, 0).chunk(2, 1)
        first, second = (torch.cat([half, self.local], 1) for half in halves)
        fit = F.mse_loss(self.temperature(self.supervised, first, second), self.target)
        return (
            10 * fit + self.residual(self.points, first, second) + 1e-6 * sum(p.abs().sum() for p in self.parameters())
        )


class RtmCnn(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.x = flow_frames(4, 100, 111, 143).contiguous(memory_format=torch.channels_last)
        self.y = images(4, 3, 111, 143)
        sizes = [(100, 64), (64, 32), (32, 16)]
        body = [layer for a, b in sizes for layer in (nn.Conv2d(a, b, 5, padding=2), nn.BatchNorm2d(b), nn.LeakyReLU())]
        self.net = nn.Sequential(*body, nn.Conv2d(16, 3, 5, padding=2))

    def forward(self) -> Tensor:
        return F.mse_loss(self.net(self.x), self.y)


class RtmConvLstm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.x, self.y = flow_frames(4, 25, 56, 72), images(4, 3, 56, 72)
        self.gates = nn.ModuleList(nn.Conv2d(c + 16, 64, 3, padding=1) for c in (1, 16))
        self.head = nn.Conv2d(16, 3, 3, padding=1)

    def forward(self) -> Tensor:
        zero = torch.zeros(4, 16, 56, 72).contiguous(memory_format=torch.channels_last)
        state = [(zero, zero), (zero, zero)]
        for x in self.x.split(1, 1):
            for layer, gates in enumerate(self.gates):
                hidden, cell = state[layer]
                enter, forget, candidate, leave = gates(torch.cat([x, hidden], 1)).chunk(4, 1)
                cell = forget.sigmoid() * cell + enter.sigmoid() * candidate.tanh()
                x = leave.sigmoid() * cell.tanh()
                state[layer] = (x, cell)
        return F.mse_loss(self.head(x), self.y)


class RtmTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.x, self.y = flow_frames(4, 50, 112, 144).view(200, 1, 112, 144), images(4, 3, 112, 144)
        self.positions = torch.randn(50, 256)
        sizes = [(1, 16), (16, 32), (32, 32), (32, 16)]
        down = [layer for a, b in sizes for layer in (nn.Conv2d(a, b, 3, padding=1), nn.MaxPool2d(2), nn.ReLU())]
        self.encoder = nn.Sequential(*down, nn.Flatten(), nn.Linear(16 * 7 * 9, 256))
        self.transformer = nn.Transformer(256, 4, 2, 2, 512, dropout=0.1, batch_first=True)
        self.expand = nn.Linear(256, 64 * 7 * 9)
        sizes = [(64, 64), (64, 32), (32, 16), (16, 16)]
        up = [
            layer for a, b in sizes for layer in (nn.ConvTranspose2d(a, b, 4, 2, 1), nn.BatchNorm2d(b), nn.LeakyReLU())
        ]
        self.decoder = nn.Sequential(*up, nn.Conv2d(16, 3, 3, padding=1))

    def forward(self) -> Tensor:
        summary = self.transformer(self.encoder(self.x).view(4, 50, 256) + self.positions, torch.ones(4, 1, 256))
        return F.mse_loss(self.decoder(self.expand(summary).view(4, 7, 9, 64).permute(0, 3, 1, 2)), self.y)


class SmallMlp(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.x, self.y, self.net = torch.rand(256, 2), torch.rand(256, 1), mlp(2, 30, 30, 30, 1, activation=nn.Tanh)

    def forward(self) -> Tensor:
        return F.mse_loss(self.net(self.x), self.y)


WORKLOADS: dict[str, type[nn.Module]] = {
    "vae": Vae,
    "pinn_residual": PinnResidual,
    "pinn_se": PinnSe,
    "rtm_cnn": RtmCnn,
    "rtm_convlstm": RtmConvLstm,
    "rtm_transformer": RtmTransformer,
    "small_mlp": SmallMlp,
}


def main(name: str, mode: str = "eager", precision: str = "f32") -> None:
    model = WORKLOADS[name]().to(memory_format=torch.channels_last)
    optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
    loss_of = torch.compile(model) if mode == "compile" else model

    def step() -> None:
        optimizer.zero_grad()
        with torch.autocast("cpu", torch.bfloat16, enabled=precision == "bf16"):
            loss = loss_of()
        loss.backward()
        optimizer.step()

    report(
        name,
        f"torch {torch.__version__} {mode} {precision}",
        step,
        parameters=sum(p.numel() for p in model.parameters()),
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
