"""Work out which of a source's outputs exist, and which of them are still right."""

from yolo_augment.effects.recipe import needs_partners
from yolo_augment.output import writer
from yolo_augment.output.adopt import adopt, count_outputs
from yolo_augment.output.state import UNWRITTEN, outdated
from yolo_augment.output.writer import Obsolete, SourceWriter, Version
from yolo_augment.workers.planning import Planned
from yolo_augment.workers.task import Context


def writer_for(planned: Planned, texts: list[bytes | None], context: Context) -> SourceWriter:
    """`texts` are the planned label files, by number."""
    task, paths, sample = planned.task, planned.paths, planned.sample
    version = Version(sample.name, sample.digest, task.settings, paths.parts)
    found, outputs = version._replace(digest=task.digest, parts=task.paths.parts), list(task.outputs)
    if entries := writer.read_log(writer.log_path(paths.output, sample.name)):  # another worker began this task
        found, outputs = writer.replay(entries, found, outputs)
        outputs = writer.without_unfinished(paths._replace(parts=found.parts), outputs)
    elif task.adopt:
        return _adopting(planned, version, texts, context)
    if not found.has_names_and_source_of(version):
        return SourceWriter(paths, version, [], Obsolete(paths._replace(parts=found.parts), outputs))
    return SourceWriter(paths, version, outputs)


def _adopting(planned: Planned, version: Version, texts: list[bytes | None], context: Context) -> SourceWriter:
    task, paths = planned.task, planned.paths
    # An original cannot vouch for its copies' size, their classes, or the other photos in them.
    if paths.parts or context.rules.class_map or (task.copies and needs_partners(context.copying.recipe)):
        plain = paths._replace(parts=())
        return SourceWriter(paths, version, [], Obsolete(plain, [UNWRITTEN] * count_outputs(plain, task.copies + 1)))
    outputs, obsolete = adopt(paths, planned.sample, texts, context.rules)
    if task.rebuild:
        outputs[: len(texts)] = [output._replace(ours=True) for output in outdated(outputs[: len(texts)])]
    return SourceWriter(paths, version, outputs, Obsolete(paths, obsolete))
