"""For everyday photos: wide changes of scale, place and light, and little rotation, which loosens boxes."""

RECIPE = {
    "horizontal_flip": {"p": 0.5},
    "brightness_contrast": {"p": 0.8, "brightness": (-0.15, 0.15), "contrast": (-0.25, 0.25)},
    "affine": {"p": 1.0, "scale": (0.6, 1.2), "rotate": (-5, 5), "shift": (-0.2, 0.2)},
    "fog": {"p": 0.2, "strength": (0.0, 0.3)},
    "shadow": {"p": 0.2, "count": (1, 2), "darkness": (0.5, 0.5)},
    "motion_blur": {"p": 0.2, "length": (3, 5)},
    "hue_saturation_value": {"p": 0.7, "hue": (-4, 4), "saturation": (-30, 30), "value": (-8, 8)},
    "object_crop": {"p": 0.5, "side": (0.5, 1.0)},
    "fill": {"p": 1.0, "colour": (114, 114, 114)},
    "mosaic": {"p": 0.25, "scale": (0.5, 1.0)},
    "gamma": {"p": 0.3, "exponent": (0.7, 1.4)},
}
