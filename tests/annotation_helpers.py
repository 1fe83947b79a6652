"""COCO and Pascal VOC files as tools write them."""

import contextlib
import io
import json

from pycocotools.coco import COCO

CATEGORIES = [{"id": 3, "name": "cat", "supercategory": "pet"}, {"id": 17, "name": "dog", "supercategory": "pet"}]
BBOX = [24, 16, 48, 32]  # of a 96x64 photo
ROW = [0.5, 0.5, 0.5, 0.5]


def coco(images, categories=CATEGORIES, size=(96, 64), **other_keys):
    """`images` has each file name's annotations. With None, it has one box of the last category."""
    document = {**other_keys, "images": [], "annotations": [], "categories": categories}
    for number, (name, annotations) in enumerate(images.items(), 100):
        document["images"].append({"id": number, "file_name": name, "width": size[0], "height": size[1]})
        for annotation in [{}] if annotations is None else annotations:
            ids = {"id": len(document["annotations"]), "image_id": number, "category_id": categories[-1]["id"]}
            document["annotations"].append({**ids, "bbox": BBOX, **annotation})
    return json.dumps(document)


def voc(*names, size=(96, 64), corners=(25, 17, 72, 48), more=""):
    box = "".join(f"<{tag}>{value}</{tag}>" for tag, value in zip(("xmin", "ymin", "xmax", "ymax"), corners))
    objects = "".join(f"<object><name>{name}</name>{more}<bndbox>{box}</bndbox></object>" for name in names)
    return f"<annotation><size><width>{size[0]}</width><height>{size[1]}</height></size>{objects}</annotation>"


def photos(project, *paths):
    for path in paths:
        project.put(path, project.photo())


def load_coco(path):
    with contextlib.redirect_stdout(io.StringIO()):
        return COCO(str(path))


def annotations_by_name(path):
    loaded = load_coco(path)
    return {image["file_name"]: loaded.imgToAnns[number] for number, image in loaded.imgs.items()}
