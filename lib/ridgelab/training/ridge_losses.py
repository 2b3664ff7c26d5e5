"""The losses of the ridge diffusion model's two training stages. Each takes the fields of a `RidgeBatch`."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ridgelab.core.devices import use_mixed_precision
from ridgelab.core.network_layers import Convolution, to_channels_last
from ridgelab.synthesis.finger.ridge_conditioning import CHANNEL_COUNT
from ridgelab.synthesis.finger.ridge_diffusion import RidgeDenoiser, create_scheduler, run_sampler
from ridgelab.training.ridge_examples import RidgeBatch

GRADIENT_PENALTY_WEIGHT = 0.1
DENOISING_WEIGHT = 2.0


class DenoisingLoss(nn.Module):
    """The squared error of the predicted ridge map, where the real one is readable."""

    def __init__(self, denoiser: RidgeDenoiser) -> None:
        super().__init__()
        self.denoiser, self.scheduler = denoiser, create_scheduler()

    def forward(self, *fields: Tensor) -> Tensor:
        batch = RidgeBatch(*fields)
        noisy_map = self.scheduler.add_noise(batch.ridge_map, batch.noise, batch.timesteps)
        with use_mixed_precision(noisy_map.device):
            prediction = self.denoiser(
                noisy_map, batch.timesteps, batch.conditioning, batch.ridge_map, batch.known_mask
            )
        signal_variance = self.scheduler.alphas_cumprod[batch.timesteps, None, None, None]
        weight = 1 + 4 * (signal_variance / (1 - signal_variance)).sqrt()  # errors are small at low noise levels
        return (weight * batch.confidence * (prediction - batch.ridge_map) ** 2).mean()


class PatchDiscriminator(nn.Module):
    """A logit for every 0.8 mm of a ridge map: whether its neighbourhood is real, given the conditioning."""

    def __init__(self, width: int = 48) -> None:
        super().__init__()
        self.stem = Convolution(4, width, gain=1.4)
        self.first_down = Convolution(width, 2 * width, size=4, stride=2, gain=1.4)
        self.conditioning_input = Convolution(CHANNEL_COUNT + 1, 2 * width, size=1)
        self.conditioning_output = Convolution(2 * width, 2 * width, size=1)
        self.fine_layers = nn.ModuleList(Convolution(2 * width, 2 * width, gain=0.7) for _ in range(2))
        self.second_down = Convolution(2 * width, 4 * width, size=2, stride=2)
        self.coarse_layers = nn.ModuleList(Convolution(4 * width, 4 * width, gain=0.7) for _ in range(2))
        self.head = Convolution(4 * width, 8, size=1, gain=0.3)

    def forward(self, ridge_map: Tensor, conditioning: Tensor) -> Tensor:
        with use_mixed_precision(ridge_map.device):
            features = F.leaky_relu(self.stem(to_channels_last(F.pixel_unshuffle(ridge_map, 2))), 0.2)
            embedding = self.conditioning_input(to_channels_last(F.pad(conditioning, (0, 0, 0, 0, 0, 1))))
            features = self.first_down(features) * (1 + self.conditioning_output(F.leaky_relu(embedding, 0.2)))
            for layer in self.fine_layers:
                features = features + layer(F.leaky_relu(features, 0.2))
            features = self.second_down(features)
            for layer in self.coarse_layers:
                features = features + layer(F.leaky_relu(features, 0.2))
            return self.head(F.leaky_relu(features, 0.2)).float().mean(1)


class AdversarialLoss(nn.Module):
    """Trains the whole sampler against a discriminator, which removes the errors of taking few steps.

    One backward pass gives each network the gradient of its own loss. The discriminator has an input gradient penalty.
    """

    def __init__(self, denoiser: RidgeDenoiser) -> None:
        super().__init__()
        self.denoising_loss, self.discriminator = DenoisingLoss(denoiser), PatchDiscriminator()

    def forward(self, *fields: Tensor) -> Tensor:
        batch = RidgeBatch(*fields)
        with use_mixed_precision(batch.noise.device):
            sample = run_sampler(
                self.denoising_loss.denoiser, batch.noise, batch.conditioning, batch.ridge_map, batch.known_mask
            )
        # Unreadable regions are zero in both, so they do not tell the two apart.
        readable_weight = (2 * batch.confidence - 1).clamp(min=0)
        sample = sample * readable_weight
        inputs = torch.cat([batch.ridge_map * readable_weight, sample.detach()]).requires_grad_()
        logits = self.discriminator(inputs, batch.conditioning.repeat(2, 1, 1, 1))
        real_logits, sample_logits = logits.chunk(2)
        (input_gradient,) = torch.autograd.grad(logits.sum(), inputs, create_graph=True)
        penalty = input_gradient.square().sum() / logits.numel()
        discriminator_loss = F.softplus(sample_logits - real_logits).mean() + GRADIENT_PENALTY_WEIGHT * penalty

        sampler_loss = F.softplus(real_logits.detach() - sample_logits).mean()
        (gradient,) = torch.autograd.grad(sampler_loss, inputs, retain_graph=True)
        # This term is zero, and passes the gradient of `sampler_loss` to the denoiser alone.
        surrogate_loss = (gradient.chunk(2)[1] * (sample - sample.detach())).sum()
        return discriminator_loss + surrogate_loss + DENOISING_WEIGHT * self.denoising_loss(*fields)
