"""Answers the waiting task of the briefs exercise with langgraph-sdk, and prints what its supervisor then says."""

import os

from langgraph_sdk import get_sync_client

client = get_sync_client(url=os.environ["AGENT_SERVER_URL"], api_key=None)
BRIEFS = """Compare these two project briefs in a short narrative, under the label task:research-01.

Cedar: $18,000, 6 weeks, two engineers.
Harbor: $12,000, 9 weeks, one engineer.

Rule: at most 8 weeks, then the lower cost. Say so if none qualifies."""


def join_newest(thread_id):
    [run] = client.runs.list(thread_id, limit=1)
    return client.runs.join(thread_id, run["run_id"])


supervisor = client.threads.create()["thread_id"]
events = [part.event for part in client.runs.stream(supervisor, "supervisor", input={"messages": [{"role": "user", "content": BRIEFS}]})]
assert events[0] == "metadata" and events[-1] == "end", events

[task] = client.threads.search(metadata={"parent_thread_id": supervisor})
task_id = task["thread_id"]
assert task["metadata"]["subagent_name"] == "researcher", task
join_newest(task_id)

thread = client.threads.get(task_id)
assert thread["status"] == "interrupted", thread["status"]
interrupt = next(iter(thread["interrupts"].values()))[0]
assert interrupt["value"]["type"] == "approval_request", interrupt
run = client.runs.create(task_id, "researcher", command={"resume": {interrupt["id"]: {"approved": True}}})
client.runs.join(task_id, run["run_id"])

messages = join_newest(supervisor)["messages"]
news = [m["additional_kwargs"]["deepagents_notification"] for m in messages if "deepagents_notification" in m["additional_kwargs"]]
assert [(n["task_id"], n["status"]) for n in news] == [(task_id, "waiting"), (task_id, "success")], news
assert messages[-1]["type"] == "ai", messages[-1]
print(messages[-1]["content"])
