"""The job that writes events: their rows, clips, summary and report."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, field, fields
from datetime import datetime, timedelta
from functools import partial
from pathlib import Path
from typing import Any

from clbgs.errors import FileError, FrameError, require_cv2
from clbgs.subtractor import BackgroundSubtractor
from clbgs.video.activity.spans import Event, Rules
from clbgs.video.jobs.job import Report
from clbgs.video.jobs.naming import distinct_names
from clbgs.video.jobs.settings import Settings
from clbgs.video.outputs.clips import Clips, Cutting, Summary, SummaryFile, clip_name
from clbgs.video.outputs.destinations import Destinations
from clbgs.video.outputs.files import WriteError, final_file, make_folder, writing
from clbgs.video.outputs.findings import Findings
from clbgs.video.outputs.report import save_report
from clbgs.video.outputs.tables import Row, Table
from clbgs.video.pipeline import Pipeline, Sinks
from clbgs.video.regions import Region, files_of
from clbgs.video.sources.image_files import silence_opencv
from clbgs.video.sources.source import Source
from clbgs.video.watching import Moment, Watching


@dataclass(frozen=True)
class EventJob:
    settings: Settings
    rules: Rules = field(default_factory=Rules)
    roi: Region = None
    ignore: Region = None
    cutting: Cutting = field(default_factory=Cutting)
    start_time: datetime | None = None

    def files(self) -> list[Path]:
        return files_of(self.roi, self.ignore)

    def run(
        self, source: Source, destinations: Destinations, subtractor: BackgroundSubtractor, stopped: Callable[[], bool]
    ) -> Report:
        with closing(Scan(self, [source], destinations)) as scan:
            report = scan.read(source, subtractor, stopped)
        if failure := scan.findings[0].failure:
            raise FileError(failure)
        return report


def clip_stems(sources: Sequence[Source]) -> list[str]:
    names = distinct_names([source.path for source in sources if source.path])
    live = (re.sub(r"\W+", "-", source.label.partition("://")[2] or source.label).strip("-") for source in sources)
    stems = [
        "-".join(names[source.path].parts) if source.path else stem for source, stem in zip(sources, live, strict=True)
    ]
    return [stem if stem not in stems[:index] else f"{stem}-{index + 1}" for index, stem in enumerate(stems)]


class Scan:
    """Several inputs, one after another, into one set of outputs. Closing it completes them."""

    def __init__(self, job: EventJob, sources: Sequence[Source], destinations: Destinations) -> None:
        self._job, self._paths = job, destinations.paths
        self._stems = dict(zip(sources, clip_stems(sources), strict=True))
        self._names = distinct_names([source.path for source in sources if source.path])
        has_dates = job.start_time is not None or any(source.path is None for source in sources)
        self.columns = [*(each.name for each in fields(Event)), "clip", *["startTime", "endTime"] * has_dates]
        self.findings: list[Findings] = []
        self._stack, self._is_open = ExitStack(), False
        self._tables: dict[Path, Table] = {}
        summary = self._paths.get("summary")
        self._summary = SummaryFile(summary, self._stack, joins_inputs=len(sources) > 1) if summary else None
        if "report" in self._paths or job.cutting.boxes:
            require_cv2("Drawing boxes")
        silence_opencv()

    def read(
        self,
        source: Source,
        subtractor: BackgroundSubtractor,
        stopped: Callable[[], bool],
        watchers: Iterable[Callable[[Moment], None]] = (),
        row_watchers: Iterable[Callable[[Row], None]] = (),
    ) -> Report:
        """An input's fault goes into its findings. An output's raises."""
        job, found = self._job, Findings(source.label, "report" in self._paths, self._job.start_time)
        self.findings.append(found)
        source.keeps_tracks = "clips" in self._paths or "summary" in self._paths
        watching = Watching(source, subtractor, job.rules, job.roi, job.ignore, job.settings.learning_rate)
        pipeline = Pipeline(source, job.settings.selection, watching, stopped)

        def note(moment: Moment) -> None:
            found.started = found.started or source.started
            found.note(moment)
            for event in moment.ended:
                row = self._row(source, found, event)
                for take in (*row_watchers, self._write_row):
                    take(row)

        try:
            pipeline.run(partial(self._open_sinks, source, subtractor), [note, *watchers])
        except WriteError:
            raise
        except (FileError, FrameError) as failure:
            found.failure = str(failure)
        finally:
            found.remarks = source.remarks() if found.frames else []
        found.remarks += self._older_clips(source, len(found.events))
        return Report(found.frames, None, len(found.events), pipeline.interrupted, found.remarks, pipeline.seconds)

    def close(self) -> None:
        self._stack.close()

    def _older_clips(self, source: Source, events: int) -> list[str]:
        following = self._paths.get("clips", Path()) / clip_name(self._stems[source], events + 1)
        is_there = "clips" in self._paths and following.exists()
        return [f"This run did not write {following}, or the clips after it."] if is_there else []

    def _open_sinks(self, source: Source, subtractor: BackgroundSubtractor, stack: ExitStack) -> Sinks[Moment]:
        if not self._is_open:
            self._is_open = True
            self._open_shared(subtractor)
        sinks = {}
        if "clips" in self._paths:
            sinks["clips"] = Clips(self._paths["clips"], self._stems[source], source, self._job.cutting, stack).write
        if self._summary is not None:
            sinks["summary"] = Summary(self._summary, source, self._job.cutting).write
        return sinks

    def _open_shared(self, subtractor: BackgroundSubtractor) -> None:
        """Rows go straight to their own names, where others can follow them."""
        if path := self._paths.get("report"):
            self._stack.enter_context(final_file(path, partial(save_report, self.findings, self._settings(subtractor))))
        for kind in ("csv", "jsonl"):
            if path := self._paths.get(kind):
                make_folder(path.parent)
                with writing(path):
                    self._tables[path] = self._stack.enter_context(closing(Table(path, kind, self.columns)))

    def _write_row(self, row: Row) -> None:
        for path, table in self._tables.items():
            with writing(path):
                table.write(row)

    def _row(self, source: Source, found: Findings, event: Event) -> Row:
        row: dict[str, Any] = asdict(event)
        if source.path is not None and len(self._names) > 1:  # cameras' folders hold files of the same names
            name = self._names[source.path]
            row["file"] = ((name if source.path.is_dir() else name.parent) / event.file).as_posix()
        if "clips" in self._paths:
            found.clips[event.number] = self._paths["clips"] / clip_name(self._stems[source], event.number)
            row["clip"] = str(found.clips[event.number])
        if found.started is not None:
            for column, seconds in (("startTime", event.start), ("endTime", event.end)):
                row[column] = (found.started + timedelta(seconds=seconds)).isoformat(timespec="milliseconds")
        return {column: row.get(column) for column in self.columns}

    def _settings(self, subtractor: BackgroundSubtractor) -> Mapping[str, object]:
        job, selection = self._job, self._job.settings.selection
        optional = {"start": selection.start, "end": selection.end, "fps": job.settings.fps}
        regions = {name: "; ".join(map(str, getattr(job, name) or ())) for name in ("roi", "ignore")}
        cutting = asdict(job.cutting) if "clips" in self._paths or self._summary else {}
        given = {name: value for name, value in {**optional, **regions}.items() if value}
        return {"subtractor": repr(subtractor), **asdict(job.rules), **given, **cutting}
