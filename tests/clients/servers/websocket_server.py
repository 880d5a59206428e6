"""websocket_server.py PORT. An echo. nginx has checked the credential."""

import asyncio
import sys

import websockets


async def converse(connection):
    async for message in connection:
        await connection.send(message)


async def main():
    async with websockets.serve(converse, "0.0.0.0", int(sys.argv[1]), max_size=None):
        await asyncio.Future()


asyncio.run(main())
