"""Folders, recipe and limits. Edit them here, or override some in a file of your own with --config FILE.

NUM_AUGMENTATIONS stands at the top of augment.py. docs/settings.md explains every value.
"""

# ---- Folders (relative to where you run the command) ----

SOURCE = "data"  # a YOLO, COCO or Pascal VOC dataset: its folder, its yaml, Darknet's obj.data, or a COCO file
OUTPUT = "data-processed"  # gets images/ and labels/
FORMAT = "yolo"  # of the output's labels: "yolo", "coco" or "voc"
IMAGES = None  # any other pair of folders: set both of these, and SOURCE is ignored
LABELS = None
POLL_SECONDS = 120  # the pause between two looks for new photos

# ---- The recipe ----

# Each effect fires on a copy with probability p, and draws its values from the (low, high) ranges.
RECIPE = {
    "horizontal_flip": {"p": 0.5},
    "brightness_contrast": {"p": 0.5, "brightness": (-0.05, 0.05), "contrast": (-0.05, 0.05)},
    "affine": {"p": 0.7, "scale": (0.8, 1.2), "rotate": (-25, 25), "shift": (-0.1, 0.1)},
    "fog": {"p": 0.2, "strength": (0.0, 0.3)},
    "shadow": {"p": 0.2, "count": (1, 2), "darkness": (0.5, 0.5)},
    "motion_blur": {"p": 0.2, "length": (3, 5)},
    "hue_saturation_value": {"p": 0.3, "hue": (-8, 8), "saturation": (-8, 8), "value": (-8, 8)},
    # Off until you raise p:
    "vertical_flip": {"p": 0.0},
    "quarter_turn": {"p": 0.0, "turns": (1, 3)},
    "shear": {"p": 0.0, "degrees": (-10, 10)},
    "gaussian_blur": {"p": 0.0, "sigma": (0.5, 1.5)},
    "grey": {"p": 0.0},
    "noise": {"p": 0.0, "sigma": (2, 8)},
}
# A line such as RECIPE["rain"] = {"p": 0.2} adds one of these, which docs/effects.md describes:
# random_crop, object_crop, perspective, fill, gamma, clahe, sharpen, jpeg_artefacts, rain, snow, glare,
# cutout, mosaic, copy_paste, one_of
SEED = 0  # the same seed gives the same copies
JPEG_QUALITY = 95
MAX_SIZE = None  # such as 640: shrink copies to this long side, which saves most of the disk and the time

# ---- Preparing photos: in every split, and in place of the original ----

TILE = None  # such as 640: cut each photo into square tiles of this side
TILE_OVERLAP = 0.2  # an object no larger than this fraction of a tile is whole in one
KEEP_EMPTY_TILES = 1.0  # the fraction of train's tiles with no object to keep
RESIZE = None  # 640 for the long side, or "640x640" for exactly that size
RESIZE_MODE = "letterbox"  # for an exact size; or "stretch" or "crop"

# ---- Labels ----

CLASS_MAP = None  # such as {"van": "car", 3: "car", "tree": None}: rename, merge and drop classes, by name or id
BOX_OUTLINE = "squircle"  # the shape that a box is rotated as: "squircle", "ellipse" or "corners"
MIN_VISIBLE = 0.1  # drop a label when less than this fraction of it stays in the frame
MIN_BOX_PIXELS = 2  # drop a label that is left narrower or lower than this, in the source's pixels
UNLABELLED = "wait"  # an image with no label file: "wait" for one, or take it as a "background"
LABEL_KIND = "auto"  # or "box", "polygon", "obb", "pose"; the tool tells you when it needs this
KPT_SHAPE = None  # pose data without a data.yaml, such as (17, 3)
FLIP_IDX = None  # pose data without a data.yaml: each keypoint's mirror partner
MASKS = "classes"  # what masks/ beside images/ holds: "classes", or "soft" values to interpolate; or "ignore" it
MASK_FILL = 0  # a mask's value where a copy shows nothing of the photo, such as 255 for "ignore"

# ---- Splits and class balance ----

SPLIT = None  # such as "70/20/10": divide a dataset into train, val and test before augmenting
SPLIT_GROUP = None  # such as r"(.*)_\d+": names with the same match stay in one split
BALANCE = False  # give more copies to photos that hold rare classes
BALANCE_CAP = 4  # such a photo yields at most this many times as many images as the others

# ---- The machine ----

DEVICE = "auto"  # every GPU and every core; or a list, such as "gpu", "cpu", "gpu:0,gpu:1,cpu"
ENCODER = "auto"  # where the DALI graph's copies become JPEGs: "auto" (nvJPEG on a GPU), "gpu" or "cpu"
WORKERS = None  # None: one for each core that this process may use
RAY = None  # "HOST:PORT" spreads the work over that Ray cluster, and "local" starts one on this machine
GPU_MEMORY_GB = None  # for each card; None: a third of what is free on it, at most 8

# ---- Limits: a source beyond them is rejected ----

MAX_MEGAPIXELS = 250
MAX_FILE_MB = 1000
MAX_LABEL_ROWS = 100_000
