"""A Deep Agents supervisor starts, checks, updates and cancels tasks on the agents beside this file."""

import json
import os
import uuid

from deepagents import AsyncSubAgent, create_deep_agent
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver
from langgraph_sdk import get_sync_client

URL = os.environ["AGENT_SERVER_URL"]


class Obedient(BaseChatModel):
    """Makes the tool call that a message spells out, and then ends its turn."""

    @property
    def _llm_type(self):
        return "obedient"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        reply = AIMessage("Done.")
        if messages[-1].type == "human" and messages[-1].text.startswith("{"):
            reply = AIMessage("", tool_calls=[{**json.loads(messages[-1].text), "id": uuid.uuid4().hex}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


supervisor = create_deep_agent(
    model=Obedient(),
    subagents=[AsyncSubAgent(name=name, description=name, graph_id=name, url=URL) for name in ("endless", "approval")],
    checkpointer=InMemorySaver(),
)
client = get_sync_client(url=URL, api_key=None)
config = {"configurable": {"thread_id": str(uuid.uuid4())}}


def call(name, **args):
    state = supervisor.invoke({"messages": [{"role": "user", "content": json.dumps({"name": name, "args": args})}]}, config)
    result = [m for m in state["messages"] if m.type == "tool"][-1].text
    assert not result.startswith("Failed"), result
    return result


def tasks():
    return supervisor.get_state(config).values.get("async_tasks", {})


def start(kind, description):
    before = set(tasks())
    call("start_async_task", subagent_type=kind, description=description)
    [task_id] = set(tasks()) - before
    return task_id


def join(task_id):
    client.runs.join(task_id, tasks()[task_id]["run_id"])


def statuses(task_id):
    return [run["status"] for run in client.runs.list(task_id)]


# Start, update while busy, and check.
task = start("endless", "first")
call("update_async_task", task_id=task, message="finish")
join(task)
assert statuses(task) == ["success", "interrupted"], statuses(task)
checked = call("check_async_task", task_id=task)
assert '"success"' in checked and "finished" in checked, checked

# A task that waits for a person, until another client answers it.
task = start("approval", "ship it")
join(task)
checked = call("check_async_task", task_id=task)
assert '"waiting"' in checked and "ship it" in checked, checked
client.runs.wait(task, "approval", command={"resume": {"approved": True}})
checked = call("check_async_task", task_id=task)
assert '"success"' in checked and "approved" in checked, checked

# Cancel.
task = start("endless", "third")
call("cancel_async_task", task_id=task)
join(task)
assert statuses(task) == ["interrupted"], statuses(task)
assert '"cancelled"' in call("check_async_task", task_id=task)
print("all steps passed")
