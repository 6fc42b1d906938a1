"""How far a campaign has come with each student, according to the contact log since its start."""

from enum import StrEnum

# Starts the token of each entry that a campaign logs for its whole group.
BULK_TOKEN_PREFIX = "campaign:"


class MemberStatus(StrEnum):
    NOT_CONTACTED = "not-contacted"
    NO_REPLY = "no-reply"
    RESPONDED = "responded"


MEMBER_STATUS_LABELS = {
    MemberStatus.NOT_CONTACTED: "Not yet contacted",
    MemberStatus.NO_REPLY: "No reply yet",
    MemberStatus.RESPONDED: "Responded",
}
