"""websocket_server.py PORT. An echo, and OpenAI's Responses API. nginx has checked the credential."""

import asyncio
import json
import sys

import websockets
from model_events import responses_events


async def converse(connection):
    async for message in connection:
        if connection.path.startswith("/v1/responses"):
            for event in responses_events(json.loads(message)):
                await connection.send(json.dumps(event))
        else:
            await connection.send(message)


async def main():
    async with websockets.serve(converse, "0.0.0.0", int(sys.argv[1]), max_size=None):
        await asyncio.Future()


asyncio.run(main())
