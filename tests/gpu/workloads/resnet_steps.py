import torch
import torchvision
from meter import step

model = torchvision.models.resnet50().cuda()
optimizer = torch.optim.Adam(model.parameters())
step("model")
for i in range(5):
    images = torch.randn(16, 3, 224, 224, device="cuda")
    optimizer.zero_grad()
    model(images).sum().backward()
    optimizer.step()
    torch.cuda.synchronize()
    step(f"step-{i}")
torch.cuda.empty_cache()
step("emptied")
