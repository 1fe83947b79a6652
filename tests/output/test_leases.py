import pytest

from yolo_augment.common.errors import CannotRun
from yolo_augment.output import leases
from yolo_augment.output.files import OutputPaths
from yolo_augment.output.state import UNWRITTEN
from yolo_augment.output.writer import SourceWriter, Version


def test_a_writer_whose_lease_is_revoked_can_change_nothing(done):
    lease = leases.grant(str(done.output))
    writer = SourceWriter(OutputPaths(lease, "", "new", ".jpg"), Version("new.jpg", "", ""), [UNWRITTEN] * 2)
    writer.write(0, b"image", b"label")
    before = done.files()
    assert before["images/new.jpg"] == b"image"
    leases.revoke(lease)
    for number in (0, 1):
        with pytest.raises(CannotRun):
            writer.write(number, b"late", b"late")
    leases.revoke_all(str(done.output))
    assert done.files() == before and not list(done.output.glob(".yolo-augment/lease-*"))
