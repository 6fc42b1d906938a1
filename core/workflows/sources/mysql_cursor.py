"""A streaming PyMySQL cursor that can be closed in mid-result."""

from pymysql.cursors import SSCursor


class StreamingCursor(SSCursor):
    """`close` discards unread rows, after which the connection must be closed too.

    The base class reads them all, and raises from its finalizers if the connection is lost.
    """

    def close(self) -> None:
        if result := vars(self).get("_result"):
            result.unbuffered_active = False
        self.connection = None  # type: ignore[assignment, unused-ignore]

    __del__ = close
