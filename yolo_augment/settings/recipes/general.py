"""For everyday photos: wide changes of scale, place and light, and little rotation."""

RECIPE = {
    "horizontal_flip": {"p": 0.5},
    "brightness_contrast": {"p": 0.8, "brightness": (-0.15, 0.15), "contrast": (-0.25, 0.25)},
    "hue_saturation_value": {"p": 0.7, "hue": (-4, 4), "saturation": (-30, 30), "value": (-8, 8)},
    "affine": {"p": 1.0, "scale": (0.6, 1.4), "rotate": (-10, 10), "shift": (-0.2, 0.2)},
}
