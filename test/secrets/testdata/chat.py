"""Streams a chat with OpenAI's client, which takes its key and its host from the environment."""

from openai import OpenAI

stream = OpenAI().chat.completions.create(
    model="lab", stream=True, messages=[{"role": "user", "content": "clip clop from Python"}]
)
print("|".join(chunk.choices[0].delta.content for chunk in stream))
