"""A plain tool loop with memory. With `memstream up` running: python examples/tool_loop.py USER MESSAGE

OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL choose the model.
"""

import json
import os
import sys
import uuid

from openai import OpenAI

from memstream.client import Client  # memory

QUERY = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
RECALL = {"name": "recall", "description": "Search earlier conversations with the user.", "parameters": QUERY}

user_id, message = sys.argv[1:]
llm, memory = OpenAI(), Client(user_id=user_id)  # memory
system = {"role": "system", "content": f"You are a helpful assistant.\n{memory.context(message).text}"}  # memory
turn = [{"role": "user", "content": message}]
while True:
    completion = llm.chat.completions.create(
        model=os.environ["OPENAI_MODEL"], messages=[system, *turn], tools=[{"type": "function", "function": RECALL}]
    )
    turn.append(reply := completion.choices[0].message)
    if not reply.tool_calls:
        break
    for call in reply.tool_calls:
        found = memory.context(json.loads(call.function.arguments)["query"], window=0).text  # memory
        turn.append({"role": "tool", "tool_call_id": call.id, "content": found or "Nothing was found."})
memory.add(turn, session_id=uuid.uuid4().hex)  # memory
print(reply.content)
