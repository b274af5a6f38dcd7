"""Trains ResNet-50 for a few steps, the same way each time, and prints its losses."""

import torch
import torchvision

torch.manual_seed(0)
torch.backends.cudnn.deterministic = True
model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.Adam(model.parameters())
images = torch.randn(16, 3, 224, 224, device="cuda")
for _ in range(10):
    optimizer.zero_grad()
    loss = model(images).square().mean()
    loss.backward()
    optimizer.step()
    print(loss.item())
