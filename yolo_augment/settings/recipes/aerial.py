"""For photos from straight above, which have no up. Flips and quarter turns keep small boxes exact."""

RECIPE = {
    "horizontal_flip": {"p": 0.5},
    "vertical_flip": {"p": 0.5},
    "quarter_turn": {"p": 0.5, "turns": (1, 3)},
    "brightness_contrast": {"p": 0.8, "brightness": (-0.15, 0.15), "contrast": (-0.25, 0.25)},
    "hue_saturation_value": {"p": 0.7, "hue": (-4, 4), "saturation": (-30, 30), "value": (-8, 8)},
    "affine": {"p": 0.8, "scale": (0.75, 1.3), "rotate": (-10, 10), "shift": (-0.2, 0.2)},
    "fill": {"p": 1.0, "colour": (114, 114, 114)},
    "fog": {"p": 0.15, "strength": (0.0, 0.3)},
    "shadow": {"p": 0.15, "count": (1, 2), "darkness": (0.3, 0.5)},
    "motion_blur": {"p": 0.1, "length": (3, 5)},
    "mosaic": {"p": 0.3, "scale": (0.8, 1.2)},
}
