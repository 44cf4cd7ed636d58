"""Copies DataHub's MySQL tables after start-up, and restores them from that copy."""

from gate.run.real.reset.store import ResetError, RunScript

_LIVE = "datahub"
_COPY = "gms_gate_copy"
_ASPECTS = "metadata_aspect_v2"
# The password goes from one variable of the container to another, so no command line shows it.
_CLIENT = 'MYSQL_PWD="$MYSQL_ROOT_PASSWORD" mysql --user=root --batch --skip-column-names'
# A row that GMS has locked must fail the reset, not hold it up. Nothing reads the binary log.
_SESSION = "SET sql_log_bin = 0, innodb_lock_wait_timeout = 10, lock_wait_timeout = 10;"
_LIST_TABLES = f"SHOW TABLES FROM {_LIVE};"
# URNs are printed in hexadecimal, so that neither a character set nor a line break in one can garble it.
_LIST_COPIED_URNS = f"SELECT DISTINCT HEX(urn) FROM {_COPY}.{_ASPECTS};"
_LIST_CHANGED_URNS = f"""
SELECT HEX(urn) FROM {_LIVE}.{_ASPECTS} AS live LEFT JOIN {_COPY}.{_ASPECTS} AS copied
    USING (urn, aspect, version) WHERE NOT live.metadata <=> copied.metadata
UNION SELECT HEX(urn) FROM {_COPY}.{_ASPECTS} AS copied LEFT JOIN {_LIVE}.{_ASPECTS} AS live
    USING (urn, aspect, version) WHERE live.metadata IS NULL;"""


class Database:
    """DataHub's MySQL database. Its copy is another database on the same server."""

    def __init__(self, run_script: RunScript) -> None:
        self._run_script = run_script
        self._checksums: dict[str, str] = {}  # of the copy, by table

    def take_copy(self) -> set[str]:
        """Copy every table, and return the URNs of the entities in the copy."""
        tables = self._query(_LIST_TABLES)
        if _ASPECTS not in tables:
            raise ResetError(f"MySQL has no table {_ASPECTS}")
        statements = [f"DROP DATABASE IF EXISTS {_COPY};", f"CREATE DATABASE {_COPY};"]
        for table in map(_quote, tables):
            statements.append(f"CREATE TABLE {_COPY}.{table} LIKE {_LIVE}.{table};")
            statements.append(f"INSERT INTO {_COPY}.{table} SELECT * FROM {_LIVE}.{table};")
        urns = self._query(*statements, _LIST_COPIED_URNS)
        self._checksums = _parse_checksums(self._query(_sum_tables(_COPY, tables)))
        return set(map(_decode, urns))

    def restore(self) -> set[str]:
        """Replace the rows of every table with the copy's, and return the URNs whose aspects had changed."""
        statements = []
        for table in map(_quote, self._checksums):
            # Not TRUNCATE: GMS would see an empty table, and any open transaction of its would block it.
            statements.append(f"DELETE FROM {_LIVE}.{table};")
            statements.append(f"INSERT INTO {_LIVE}.{table} SELECT * FROM {_COPY}.{table};")
        return set(map(_decode, self._query(_LIST_CHANGED_URNS, "BEGIN;", *statements, "COMMIT;")))

    def find_differences(self) -> list[str]:
        """Return a sentence for each table that is new, or whose checksum is not that of the copy."""
        lines = self._query(_LIST_TABLES, _sum_tables(_LIVE, list(self._checksums)))
        tables = [line for line in lines if "\t" not in line]
        checksums = _parse_checksums([line for line in lines if "\t" in line])
        differences = [f"MySQL has the new table {name}" for name in tables if name not in self._checksums]
        for table, checksum in self._checksums.items():
            if checksums.get(table) != checksum:
                differences.append(f"MySQL's table {table} is not as it was after start-up")
        return differences

    def _query(self, *statements: str) -> list[str]:
        """Run SQL statements in one session until one fails, and return the lines that they print."""
        script = "\n".join([f"{_CLIENT} <<'END_OF_SQL'", _SESSION, *statements, "END_OF_SQL", ""])
        return self._run_script(script).splitlines()


def _quote(table: str) -> str:
    """Return a table's name as an SQL identifier."""
    return "`" + table.replace("`", "``") + "`"


def _sum_tables(database: str, tables: list[str]) -> str:
    """Return the statement that prints a line with the name and the checksum of each table."""
    return f"CHECKSUM TABLE {', '.join(f'{database}.{_quote(table)}' for table in tables)};"


def _parse_checksums(lines: list[str]) -> dict[str, str]:
    """Return the checksums that `CHECKSUM TABLE` printed, by table."""
    rows = [line.split("\t") for line in lines]
    return {name.partition(".")[2]: checksum for name, checksum in rows}


def _decode(hexadecimal: str) -> str:
    return bytes.fromhex(hexadecimal).decode(errors="replace")
