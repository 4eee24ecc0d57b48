"""What is known of a Card: from its driver, or else its PCI id, or else its name."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from packaging.version import Version

from tfrevive.machine.card_names import find_models
from tfrevive.machine.models import Model, known_models, last_driver_for
from tfrevive.machine.profile import Card, Profile

# No release of TensorFlow, official or not, runs on less.
LOWEST_CAPABILITY = Version("3.0")
# Maxwell's. NVIDIA supports WSL from Pascal on, but Maxwell shares Pascal's drivers.
LOWEST_UNDER_WSL = Version("5.0")


@cache
def candidates(card: Card) -> Sequence[Model]:
    if card.pci_id:
        # A name shared with a listed card says nothing of an unlisted chip.
        return [model] if (model := known_models().get(card.pci_id)) else []
    return [m for m in find_models(card.name) if card.capability in (None, m.chip.capability)]


def alike(models: Sequence[Model]) -> bool:
    """Whether it makes no difference which of these the card is."""
    numbers = [model.chip.capability for model in models]
    if all(number and not is_usable(number) for number in numbers):
        return True
    return len({(model.chip.capability, model.chip.spir) for model in models}) == 1


def model_of(card: Card) -> Model | None:
    models = candidates(card)
    return models[0] if models and alike(models) and models[0].vendor == card.vendor else None


def capability_of(card: Card) -> str | None:
    if card.capability or card.vendor != "nvidia":
        return card.capability
    model = model_of(card)
    return model.chip.capability if model else None


def is_usable(capability: str | None) -> bool:
    return capability is not None and Version(capability) >= LOWEST_CAPABILITY


def is_kepler(card: Card) -> bool:
    capability = capability_of(card)
    return is_usable(capability) and Version(capability or "0") < LOWEST_UNDER_WSL


def within_reach(profile: Profile) -> Profile:
    """Without the cards that WSL does not pass through."""
    if not profile.wsl:
        return profile
    return replace(profile, cards=tuple(card for card in profile.cards if not is_kepler(card)))


def last_driver_of(card: Card) -> int | None:
    capability = capability_of(card)
    return last_driver_for(capability) if capability else None
