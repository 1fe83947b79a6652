"""What lasts from one pass to the next."""

from dataclasses import dataclass

from yolo_augment.common.cancel import CancelToken
from yolo_augment.common.progress import Progress
from yolo_augment.job.keeper import Keeper
from yolo_augment.job.notes import Notes
from yolo_augment.job.pictures import Pictures
from yolo_augment.job.renames import Renames
from yolo_augment.job.twins import Twins
from yolo_augment.settings.model import Settings
from yolo_augment.workers.dispatch import Dispatcher


@dataclass
class Session:
    settings: Settings
    dispatcher: Dispatcher
    cancel: CancelToken
    progress: Progress
    notes: Notes
    keeper: Keeper
    pictures: Pictures
    renames: Renames
    twins: Twins
    prune: bool
    rebuild: bool  # until a pass has claimed every source
    last_seen: object = None
