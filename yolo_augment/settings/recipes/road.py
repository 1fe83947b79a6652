"""For cameras on a vehicle or beside a road: a level horizon, in any light and weather."""

RECIPE = {
    "horizontal_flip": {"p": 0.5},
    "brightness_contrast": {"p": 0.8, "brightness": (-0.15, 0.15), "contrast": (-0.25, 0.25)},
    "hue_saturation_value": {"p": 0.7, "hue": (-4, 4), "saturation": (-30, 30), "value": (-8, 8)},
    "affine": {"p": 1.0, "scale": (0.7, 1.4), "rotate": (-3, 3), "shift": (-0.2, 0.2)},
    "fill": {"p": 1.0, "colour": (114, 114, 114)},
    "gamma": {"p": 0.3, "exponent": (0.7, 1.6)},
    "shadow": {"p": 0.2, "count": (1, 2), "darkness": (0.3, 0.5)},
    "one_of": {"p": 0.3, "effects": {"fog": {"strength": (0.1, 0.4)}, "rain": {}, "snow": {"p": 0.5}, "glare": {}}},
    "motion_blur": {"p": 0.2, "length": (3, 7)},
    "jpeg_artefacts": {"p": 0.1, "quality": (40, 80)},
}
