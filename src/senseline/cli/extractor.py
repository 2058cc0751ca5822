"""The extractor's options, which the commands that find features share."""

from senseline.cli.signatures import described
from senseline.orb.features.settings import extractor_settings

extractor_options = described(extractor_settings, "Extractor")
