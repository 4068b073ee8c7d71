"""The paths of the model files that are included in the package."""

from pathlib import Path

SHIPPED_NETWORK_PATH = Path(__file__).parents[1] / "recognisers/shipped.phonolid"
PRETRAINED_MODEL_PATH = SHIPPED_NETWORK_PATH.with_name("ready.phonolid")
UNIVERSAL_MODEL_PATH = SHIPPED_NETWORK_PATH.with_name("universal.phonolid")
TEXT_SCORING_PATH = SHIPPED_NETWORK_PATH.with_name("text_scoring.phonolid")
