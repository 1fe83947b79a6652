from html.parser import HTMLParser

import cv2
from helpers import BOX, encode, video


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.text, self.sources = set(), "", []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.sources += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def test_check_finds_the_faults_changes_nothing_and_keeps_names_as_text(project):
    nasty = '<script>alert("x") & {{7*7}}'
    photo = project.add(f"train/{nasty}.jpg").read_bytes()
    project.add("val/twin.jpg", image=photo)
    project.add("train/<marquee>.jpg", image=photo[:-300])
    project.add("train/unlabelled.jpg", None)
    project.put("labels/train/orphan.txt", BOX)
    project.put("classes.txt", "<blink>$x_{$")
    before = project.files(project.folder)
    text = project.command("check", "--out", "page.html", code=1)
    assert (
        "1 rejected, 1 unlabelled, 1 orphan label" in text
        and "Across splits: 1 twin (the same picture), 0 near copies" in text
    )
    assert project.files(project.folder).keys() - before.keys() == {"page.html"}
    assert before.items() < project.files(project.folder).items()
    page = Page(project.folder / "page.html")
    assert not page.tags & {"script", "blink", "marquee"}
    assert all(words in page.text for words in (nasty, "<blink>$x_{$", "cut short", "unlabelled.jpg", "orphan.txt"))
    assert len(page.sources) == 5 and all(source.startswith("data:image/") for source in page.sources)


def test_check_passes_an_output(project):
    project.add("sub/a.jpg")
    project.run()
    assert "8 images, 8 labels" in project.command("check", "--source", "data-processed")


def test_check_tells_twins_from_near_copies_across_splits(project):
    frames = video(4)
    project.add("val/frame.jpg", image=encode(frames[0]))
    project.add(
        "train/smaller.png", image=encode(cv2.resize(frames[0], (160, 120), interpolation=cv2.INTER_AREA), "PNG")
    )
    project.add("train/later.jpg", image=encode(frames[3]))
    project.add("train/unrelated.jpg")
    text = project.command("check", "--out", "page.html")
    assert "same picture across splits: train/smaller.png and val/frame.jpg" in text and "unrelated" not in text
    assert "Near copies across splits: train/later.jpg and val/frame.jpg" in text
    assert "train/later.jpg ≈ val/frame.jpg" in Page(project.folder / "page.html").text
