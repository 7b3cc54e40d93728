"""An OpenAI Agents SDK agent with memory. With `memstream up` running:
python examples/agents_sdk_agent.py USER SESSION MESSAGE

It needs the `openai-agents` extra. OPENAI_API_KEY, OPENAI_BASE_URL and OPENAI_MODEL choose the model.
"""

import os
import sys

from agents import Agent, RunConfig, Runner

from memstream.client import AsyncClient  # memory
from memstream.client.openai_agents import MemstreamSession  # memory

user_id, session_id, message = sys.argv[1:]
agent = Agent(name="assistant", instructions="You are a helpful assistant.", model=os.environ["OPENAI_MODEL"])
session = MemstreamSession(session_id, AsyncClient(user_id=user_id))  # memory
config = RunConfig(call_model_input_filter=session.with_memory, tracing_disabled=True)  # memory
print(Runner.run_sync(agent, message, session=session, run_config=config).final_output)  # memory
