"""A Pydantic AI agent with memory. With `memstream up` running: python examples/pydantic_ai_agent.py USER MESSAGE

It needs `pydantic-ai-slim[openai]`. OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL choose the model.
"""

import os
import sys

from pydantic_ai import Agent, RunContext

from memstream.client import Client  # memory

agent = Agent(
    f"openai-chat:{os.environ['OPENAI_MODEL']}", deps_type=Client, instructions="You are a helpful assistant."
)


@agent.instructions  # memory
def remembered(run: RunContext[Client]) -> str:  # memory
    return run.deps.context(str(run.prompt)).text  # memory


user_id, message = sys.argv[1:]
with Client(user_id=user_id) as memory:  # memory
    reply = agent.run_sync(message, deps=memory).output  # memory
    memory.add([{"role": "user", "content": message}, {"role": "assistant", "content": reply}])  # memory
print(reply)
