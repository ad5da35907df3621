"""The architectures as PyTorch modules with seeded weights. The skeletons were exported from these."""

from collections.abc import Callable

import torch
from torch import nn

from bench.peer.decoder import Decoder
from bench.peer.detector import Detector
from bench.peer.unet import UNet
from bench.workload import Workload
from bench.zoo import ARCHITECTURES, Model


class FirstOutput(nn.Module):
    """Gives a Hugging Face model one tensor as its output."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, *inputs: torch.Tensor) -> torch.Tensor:
        return self.model(*inputs)[0]


# Each library takes seconds to import, and a process builds few models, so the imports are local.
def _torchvision(name: str) -> nn.Module:
    import torchvision

    return torchvision.models.get_model(name, weights=None)


def _timm(name: str) -> nn.Module:
    import timm

    return timm.create_model(name, pretrained=False)


def _bert(**sizes: int) -> nn.Module:
    from transformers import BertConfig, BertModel

    return FirstOutput(BertModel(BertConfig(**sizes)))


def _whisper_encoder(**sizes: int) -> nn.Module:
    from transformers import WhisperConfig, WhisperModel

    return FirstOutput(WhisperModel(WhisperConfig(decoder_layers=1, decoder_attention_heads=8, **sizes)).encoder)


def _t5_encoder() -> nn.Module:
    from transformers import T5Config, T5EncoderModel

    return FirstOutput(T5EncoderModel(T5Config()))


def _decoder(name: str) -> nn.Module:
    cache = ARCHITECTURES[name].cache
    assert cache
    return Decoder(cache)


_MODULES: dict[str, Callable[[], nn.Module]] = {
    "resnet50": lambda: _torchvision("resnet50"),
    "mobilenet_v3_large": lambda: _torchvision("mobilenet_v3_large"),
    "efficientnet_b0": lambda: _torchvision("efficientnet_b0"),
    "convnext_tiny": lambda: _torchvision("convnext_tiny"),
    "vit_b16": lambda: _timm("vit_base_patch16_224"),
    "bert_base": _bert,
    "minilm_l6": lambda: _bert(hidden_size=384, num_hidden_layers=6, num_attention_heads=12, intermediate_size=1536),
    "whisper_base_encoder": lambda: _whisper_encoder(
        d_model=512, encoder_layers=6, encoder_attention_heads=8, encoder_ffn_dim=2048
    ),
    "detector": Detector,
    "unet": UNet,
    "regnet_y_1_6gf": lambda: _torchvision("regnet_y_1_6gf"),
    "densenet121": lambda: _torchvision("densenet121"),
    "swin_t": lambda: _torchvision("swin_t"),
    "t5_small_encoder": _t5_encoder,
    "decoder_135m": lambda: _decoder("decoder_135m"),
}


def inputs(name: str, batch: int, tokens: int | None = None) -> list[torch.Tensor]:
    """What hasten is given."""
    workload = Workload(Model(name, ARCHITECTURES[name]), batch, tokens)
    return [torch.from_numpy(array) for array in workload.inputs().values()]


def _scale_to_unit_output(layer: nn.Module, _: object, output: torch.Tensor) -> torch.Tensor:
    scale = 0.8 / output.std().clamp_min(1e-12)
    layer.weight.mul_(scale)
    if layer.bias is not None:
        layer.bias.mul_(scale)
    return output * scale


def build(name: str) -> nn.Module:
    """Default initialisation leaves biases at zero and lets activations vanish, and a GPU is faster on zeros."""
    torch.manual_seed(0)
    model = _MODULES[name]().eval()
    with torch.no_grad():
        for key, value in model.named_parameters():
            if "layer_scale" in key or key.endswith("gamma"):
                value.fill_(0.2)
            if value.squeeze().ndim <= 1 and value.numel() > 1:
                value.add_(0.05 * torch.randn_like(value))
        convolutions = [layer for layer in model.modules() if isinstance(layer, nn.Conv2d | nn.ConvTranspose2d)]
        hooks = [layer.register_forward_hook(_scale_to_unit_output) for layer in convolutions]
        if hooks:
            model(*inputs(name, 2))
        for hook in hooks:
            hook.remove()
    return model
