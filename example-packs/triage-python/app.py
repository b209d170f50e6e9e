"""Finds the urgent issues in a tracker and posts a digest to a chat channel."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Annotated

from packhost_sdk import CallError, Context, Pack

pack = Pack("community.example.triage", servers=["tracker", "chat"])


@dataclass
class Settings:
    channel: Annotated[str, "Where the digest is posted."]


@dataclass
class Input:
    project: Annotated[str, "The tracker's project."]


@dataclass
class Issue:
    id: int
    title: str
    labels: list[str]


@dataclass
class Digest:
    open: Annotated[int, "How many issues are open."]
    urgent: list[Issue]
    message: Annotated[str | None, "The id of the chat message, if there was anything to post."]


@pack.node
def digest(ctx: Context[Settings], given: Input) -> Digest:
    """Posts a digest of a project's urgent issues."""
    ids = list(open_issue_ids(ctx, given.project))
    policy = ctx.mcp.read_resource("tracker", "tracker://policy/urgent-labels").text.splitlines()

    urgent = []
    for answer in ctx.mcp.call_tools(("tracker", "get_issue", {"id": id}) for id in ids):
        if isinstance(answer, CallError):
            raise answer
        issue = answer.raise_for_status().structured_as(Issue)
        if any(label in policy for label in issue.labels):
            urgent.append(issue)
    print(f"{len(urgent)} of {len(ids)} open issues are urgent")

    return Digest(len(ids), urgent, post(ctx, given.project, urgent) if urgent else None)


def open_issue_ids(ctx: Context[Settings], project: str) -> Iterator[int]:
    cursor = None
    while True:
        answer = ctx.mcp.call_tool("tracker", "list_issues", {"project": project, "cursor": cursor})
        page = answer.raise_for_status().structured
        yield from page["ids"]
        if (cursor := page.get("next")) is None:
            return


def post(ctx: Context[Settings], project: str, urgent: list[Issue]) -> str:
    channel, ids = ctx.settings.channel, [issue.id for issue in urgent]
    # The key names the operation, so everything in the message comes from the key.
    key = f"{channel} {project} {ids}"
    arguments = {"channel": channel, "text": f"Urgent in {project}: issues {ids}"}
    posted = ctx.mcp.call_tool("chat", "post_message", arguments, idempotency_key=key)
    return str(posted.raise_for_status().structured["id"])
