"""x"""

RECIPE = {"affine": {"p": 1.0}}
