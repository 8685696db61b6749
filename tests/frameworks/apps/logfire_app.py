"""logfire 6.2.0 and openai-agents 0.28.0."""

import sys

import agents
import logfire
from parcels import CONVERSATION, PROMPT, find_parcel, resend_parcel

agents.set_trace_processors([])
agents.set_default_openai_api("chat_completions")
logfire.configure(send_to_logfire=False, console=False)
logfire.instrument_openai_agents()
tools = [agents.function_tool(find_parcel), agents.function_tool(resend_parcel)]
agent, history = agents.Agent("Parcels", instructions=PROMPT, model="script", tools=tools), []
for text in sys.argv[1:]:
    history.append({"role": "user", "content": text})
    run = agents.Runner.run_sync(agent, history, run_config=agents.RunConfig(group_id=CONVERSATION))
    history = run.to_input_list()
