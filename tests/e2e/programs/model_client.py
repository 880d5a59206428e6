"""model_client.py VENDOR [ACTION]. Calls a model through its vendor's SDK, whose settings are all the defaults."""

import json
import os
import sys
import urllib.request

PROMPT = "Say hello. " + "Some context, with \"usage\": {\"input_tokens\": 1} and naïve text in it.\n" * 20
RIDDLE = "Solve the riddle"
MOST_CALLS = 40


def user(content):
    return [{"role": "user", "content": content}]


class OpenAI:
    def __init__(self):
        import openai
        self.client = openai.OpenAI()

    def ask(self, prompt, **options):
        reply = self.client.chat.completions.create(model="gpt-5", messages=user(prompt), **options)
        return reply.choices[-1].message.content

    def chat_stream(self, **options):
        return self.client.chat.completions.create(model="gpt-5", messages=user(PROMPT), stream=True, **options)

    def every_way(self):
        yield self.ask(PROMPT)
        yield self.ask(PROMPT, n=3, max_completion_tokens=500)
        yield self.ask(PROMPT, service_tier="priority")
        yield "".join(choice.delta.content or "" for piece in self.chat_stream(stream_options={"include_usage": True})
                      for choice in piece.choices)
        yield self.client.responses.create(model="gpt-6.3-astra", input=PROMPT).output_text
        with self.client.responses.stream(model="gpt-6.3-astra", input=PROMPT) as stream:
            yield stream.get_final_response().output_text
        with self.client.responses.connect() as connection:
            earlier = {}
            for _ in range(2):
                connection.response.create(model="gpt-5", input=user(PROMPT), **earlier)
                response = next(event for event in connection if event.type == "response.completed").response
                earlier = {"previous_response_id": response.id}
                yield response.output_text
        assert self.client.embeddings.create(model="text-embedding-3-small", input=PROMPT).data[0].embedding

    def stream_without_usage(self):
        """As most programs do, it takes it that each piece has a choice."""
        yield "".join(piece.choices[0].delta.content or "" for piece in self.chat_stream())

    def hang_up(self):
        with self.chat_stream(max_completion_tokens=500, stream_options={"include_usage": True}) as stream:
            yield next(text for piece in stream if (text := piece.choices[0].delta.content))


class Anthropic:
    def __init__(self):
        import anthropic
        self.messages = anthropic.Anthropic().messages

    @staticmethod
    def request(prompt, **options):
        return {"model": "claude-haiku-4-5", "max_tokens": 8000, "messages": user(prompt), **options}

    def ask(self, prompt, **options):
        return self.messages.create(**self.request(prompt, **options)).content[0].text

    def every_way(self):
        yield self.ask(PROMPT)
        for lifetime in ("5m", "1h"):
            system = [{"type": "text", "text": PROMPT, "cache_control": {"type": "ephemeral", "ttl": lifetime}}]
            yield self.ask("Hi", system=system)
            with self.messages.stream(**self.request("Hi", system=system)) as stream:
                yield stream.get_final_text()
        yield self.ask(PROMPT, thinking={"type": "enabled", "budget_tokens": 4000})
        assert self.messages.count_tokens(model="claude-haiku-4-5", messages=user(PROMPT)).input_tokens

    def hang_up(self):
        with self.messages.stream(**self.request(PROMPT)) as stream:
            yield next(iter(stream.text_stream))


class Gemini:
    MODEL = "gemini-2.5-flash"

    def __init__(self):
        from google import genai
        self.client = genai.Client()

    def ask(self, prompt, **config):
        reply = self.client.models.generate_content(model=self.MODEL, contents=prompt, config=config or None)
        return reply.candidates[-1].content.parts[0].text

    def every_way(self):
        yield self.ask(PROMPT)
        yield self.ask(PROMPT, candidate_count=2, max_output_tokens=500, system_instruction="Be brief")
        yield "".join(piece.text for piece in self.client.models.generate_content_stream(model=self.MODEL,
                                                                                         contents=PROMPT))
        # The SDK always asks for server-sent events, and without that a stream is one array.
        request = urllib.request.Request(
            f"https://generativelanguage.googleapis.com/v1beta/models/{self.MODEL}:streamGenerateContent",
            json.dumps({"contents": [{"parts": [{"text": PROMPT}]}]}).encode(),
            {"Content-Type": "application/json", "x-goog-api-key": os.environ["GEMINI_API_KEY"]})
        with urllib.request.urlopen(request) as reply:
            yield "".join(piece["candidates"][0]["content"]["parts"][0]["text"] for piece in json.load(reply))


class Bedrock:
    MODEL = "us.anthropic.claude-haiku-4-5-20251001-v1:0"

    def __init__(self):
        import boto3
        self.client = boto3.client("bedrock-runtime")

    def ask(self, prompt):
        reply = self.client.converse(modelId=self.MODEL, messages=user([{"text": prompt}]))
        return reply["output"]["message"]["content"][0]["text"]

    def every_way(self):
        yield self.ask(PROMPT)
        reply = self.client.converse_stream(modelId=self.MODEL, inferenceConfig={"temperature": 0.5},
                                            messages=user([{"text": PROMPT}, {"cachePoint": {"type": "default"}}]))
        yield "".join(event["contentBlockDelta"]["delta"]["text"] for event in reply["stream"]
                      if "contentBlockDelta" in event)
        body = json.dumps({"anthropic_version": "bedrock-2023-05-31", "max_tokens": 500, "messages": user(
            [{"type": "text", "text": PROMPT, "cache_control": {"type": "ephemeral"}}])})
        yield json.load(self.client.invoke_model(modelId=self.MODEL, body=body)["body"])["content"][0]["text"]
        reply = self.client.invoke_model_with_response_stream(modelId=self.MODEL, body=body)
        yield "".join(json.loads(event["chunk"]["bytes"]).get("delta", {}).get("text", "") for event in reply["body"])


def spend(vendor):
    """Until the SDK raises an error, which Python then prints."""
    for _ in range(MOST_CALLS):
        yield vendor.ask(RIDDLE)


def main(name, action="every_way"):
    vendor = {"openai": OpenAI, "anthropic": Anthropic, "gemini": Gemini, "bedrock": Bedrock}[name]()
    for answer in spend(vendor) if action == "spend" else getattr(vendor, action)():
        print(answer)


main(*sys.argv[1:])
