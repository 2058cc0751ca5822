"""The extractor's settings with their descriptions, from which the commands make their options."""

from typing import Annotated, Any

from senseline.orb.common.parameters import Parameters

FeatureCount = Annotated[int, "How many features to aim for."]
ScaleFactor = Annotated[float, "How much smaller each pyramid level is."]
Levels = Annotated[int, "How many levels the image pyramid has."]
Threshold = Annotated[int, "The least FAST score of a corner."]
MinThreshold = Annotated[int, "The least score where no corner reaches that."]


def extractor_settings(
    n_features: FeatureCount = Parameters.n_features,
    scale_factor: ScaleFactor = Parameters.scale_factor,
    n_levels: Levels = Parameters.n_levels,
    threshold: Threshold = Parameters.threshold,
    min_threshold: MinThreshold = Parameters.min_threshold,
    lapping_area: Annotated[
        tuple[int, int], "Features with x in this interval go last, reversed."
    ] = Parameters.lapping_area,
) -> dict[str, Any]:
    """Return the settings of `orb.Extractor`."""
    return dict(locals())
