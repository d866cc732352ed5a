"""A LangChain agent on a scripted model, which acts on the last thing it was told."""

import asyncio
import uuid

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import tool
from langgraph.types import interrupt


@tool
async def dig() -> str:
    """Takes ten minutes."""
    await asyncio.sleep(600)
    return "dug"


@tool
def pay(amount: int) -> str:
    """Pays an amount."""
    return f"paid {amount}"


@tool
def propose() -> str:
    """Asks for a yes or no, and then for a colour."""
    answer = interrupt({"type": "approval_request", "action": "Paint the shed"})
    colour = interrupt({"question": "Which colour?"})
    return f"approved={str(answer['approved']).lower()} colour={colour}"


CALLS = {
    "dig": [("dig", {})],
    "pay": [("pay", {"amount": 1}), ("pay", {"amount": 2})],
    "propose": [("propose", {})],
}


class Scripted(BaseChatModel):
    @property
    def _llm_type(self):
        return "scripted"

    def bind_tools(self, tools, **kwargs):
        return self

    def _generate(self, messages, stop=None, run_manager=None, **kwargs):
        told = [i for i, m in enumerate(messages) if m.type == "human"]
        job = messages[told[-1]].text
        results = [m.text for m in messages[told[-1]:] if m.type == "tool"]
        if job == "fail":
            raise ValueError("the shed is on fire")
        if results:
            reply = AIMessage("; ".join(results))
        elif job in CALLS:
            calls = [{"name": name, "args": args, "id": str(uuid.uuid4())} for name, args in CALLS[job]]
            reply = AIMessage("", tool_calls=calls)
        else:
            reply = AIMessage([{"type": "text", "text": "heard " + ", ".join(messages[i].text for i in told)}])
        return ChatResult(generations=[ChatGeneration(message=reply)])


graph = create_agent(Scripted(), [dig, pay, propose], middleware=[HumanInTheLoopMiddleware({"pay": True})])
