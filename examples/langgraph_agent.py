"""A LangGraph agent with memory. With `memstream up` running: python examples/langgraph_agent.py USER MESSAGE

It needs the `langgraph` extra. OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL choose the model.
"""

import os
import sys
import uuid

from langchain_core.messages import convert_to_openai_messages
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.runtime import Runtime
from openai import OpenAI

from memstream.client.langgraph import MemstreamStore  # memory


def answer(state: MessagesState, runtime: Runtime) -> dict:
    said, namespace = state["messages"][-1].text, ("memories", runtime.context["user_id"])  # memory
    known = "\n".join(item.value["text"] for item in runtime.store.search(namespace, query=said))  # memory
    runtime.store.put(namespace, uuid.uuid4().hex, {"text": said})  # memory
    system = {"role": "system", "content": f"You are a helpful assistant. The user said earlier:\n{known}"}  # memory
    messages = [system, *convert_to_openai_messages(state["messages"])]
    reply = OpenAI().chat.completions.create(model=os.environ["OPENAI_MODEL"], messages=messages)
    return {"messages": [("assistant", reply.choices[0].message.content)]}


user_id, message = sys.argv[1:]
graph = StateGraph(MessagesState).add_node(answer).add_edge(START, "answer")
agent = graph.compile(store=MemstreamStore(user_label=1))  # memory
print(agent.invoke({"messages": [("user", message)]}, context={"user_id": user_id})["messages"][-1].text)
