"""What people call a route's records and the documents made of them. A label is stored with each job."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

from waybill.delivery.states import Transmission
from waybill.state.database import Database, Packed, id_list
from waybill.state.search import job_matches, transmission_matches

_NOT_ERASED = "label IS DISTINCT FROM ''"
_JOBS_PER_RECORD = 20
_RECENT_JOBS = (20_000, 100_000, None)  # searched in this order; None is all


class Labelling(NamedTuple):
    template: str
    scanned: bool  # whether a whole scan has labelled the unchanged records by it


class Labels:
    def __init__(self, database: Database) -> None:
        self._db = database

    def of(self, keys: Sequence[str]) -> dict[str, str]:
        """The newest label of each record that has one."""
        rows = self._db.query_with(
            "SELECT record_key, arg_max(label, started_at) FROM jobs "
            "WHERE record_key IN (SELECT c0 FROM incoming) AND label IS NOT NULL GROUP BY 1",
            Packed.column(set(keys)),
        )
        return {key: label for key, label in rows if label}

    def find(self, text: str, limit: int) -> dict[str, float]:
        """The newest records that a search finds, each with the start of the job by which it was found."""
        found, oldest = dict[str, float](), 2**63 - 1
        for count in _RECENT_JOBS:  # a short text is in many, and the recent ones fill the page
            before = "SELECT id FROM jobs ORDER BY id DESC LIMIT 1 OFFSET ?"
            newest, oldest = oldest, (count and self._db.value(before, count)) or 0
            found = self._newest(f"id > {oldest} AND id <= {newest} AND {job_matches(text)}", limit) | found
            if len(found) >= limit or not oldest:
                break
        in_target = self._db.column(
            "SELECT confirmed_job FROM transmissions WHERE confirmed_job >= ? "
            f"AND {transmission_matches(text)} ORDER BY 1 DESC LIMIT ?",
            *(oldest, limit * _JOBS_PER_RECORD),
        )
        found = self._newest(f"id IN {id_list(in_target)}", limit) | found
        return dict(sorted(found.items(), key=lambda pair: -pair[1])[:limit])

    def _newest(self, condition: str, limit: int) -> dict[str, float]:
        """Grouping a million jobs by record would take longer than asking again now and then."""
        found: dict[str, float] = {}
        while len(found) < limit:
            jobs = self._db.run(
                f"SELECT record_key, started_at FROM jobs WHERE {condition} "
                "AND record_key NOT IN (SELECT unnest($1::VARCHAR[])) ORDER BY id DESC LIMIT $2",
                *(list(found), asked := limit * _JOBS_PER_RECORD),
            )
            found = dict(reversed(jobs)) | found
            if len(jobs) < asked:
                break
        return found

    def with_key(self, key: str) -> list[tuple[str, str | None]]:
        """The records that have just this key or document number, each with the step that gave it, if any."""
        return self._db.run(
            "(SELECT record_key, NULL FROM jobs WHERE record_key = $1 LIMIT 1) UNION ALL "
            "(SELECT record_key, step FROM transmissions WHERE target_key = $1 OR target_key IN "
            "(SELECT target_key FROM document_numbers WHERE number = $1) LIMIT 20)",
            key,
        )

    def numbers_of(self, keys: Sequence[str]) -> dict[str, str]:
        """For each record, the numbers of the documents that the target made of it."""
        if not self._db.remembered("SELECT 1 FROM document_numbers LIMIT 1"):
            return {}
        rows = self._db.select("transmissions", ["record_key"], Packed.column(set(keys)))
        return self.numbers_in(list(starmap(Transmission, rows)))

    def numbers_in(self, rows: Sequence[Transmission]) -> dict[str, str]:
        """The same, for records whose transmissions have been read."""
        sent = sorted((row for row in rows if row.target_key), key=lambda row: row.attempted or 0)
        stored = self._db.select(
            "document_numbers", ["target_key"], Packed([(row.target_key,) for row in sent])
        )
        numbers, found = {(step, key): number for step, key, number in stored}, dict[str, list[str]]()
        for row in sent:
            if number := numbers.get((row.step, row.target_key)):
                found.setdefault(row.record_key, []).append(number)
        return {key: ", ".join(some) for key, some in found.items()}

    def labelling(self) -> Labelling | None:
        return next(map(Labelling._make, self._db.remembered("SELECT * FROM labelling")), None)

    def set_labelling(self, labelling: Labelling) -> None:
        self._db.replace("labelling", [labelling])

    def newest_jobs(self, keys: Sequence[str] | None = None) -> list[int]:
        """Of each of these records, or of all."""
        return self._db.column(
            f"SELECT arg_max(id, started_at) FROM jobs WHERE {_NOT_ERASED} "
            "AND ($1::VARCHAR[] IS NULL OR record_key IN (SELECT unnest($1::VARCHAR[]))) "
            "GROUP BY record_key ORDER BY 1",
            keys,
        )

    def replace(self, labels: Sequence[tuple[str, str | None]]) -> None:
        """By record, in all its jobs."""
        with self._db.transaction():
            self._db.query_with(
                "UPDATE jobs SET label = c1 FROM incoming "
                f"WHERE record_key = c0 AND {_NOT_ERASED} AND label IS DISTINCT FROM c1",
                Packed(list(dict(labels).items())),
            )

    def unnumbered(self, step: str) -> list[tuple[str, int | None]]:
        """The target keys whose number has not been looked for, each with the request that may tell it."""
        return self._db.run(
            "SELECT target_key, max(response) FROM transmissions "
            "ANTI JOIN document_numbers USING (step, target_key) "
            "WHERE step = ? AND target_key IS NOT NULL AND confirmed_job IS NOT NULL GROUP BY 1",
            step,
        )

    def add_numbers(self, step: str, numbers: Sequence[tuple[str, str | None]]) -> None:
        with self._db.transaction():
            self._db.delete(
                "document_numbers", ["step", "target_key"], Packed([(step, *one) for one in numbers])
            )
            self._db.append("document_numbers", [(step, *one) for one in numbers])
