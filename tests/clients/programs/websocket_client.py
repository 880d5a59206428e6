"""websocket_client.py URL"""

import asyncio
import os
import sys

import websockets


async def main():
    async with websockets.connect(sys.argv[1], max_size=None) as connection:
        for message in ["one", "two", os.urandom(3 << 20)]:
            await connection.send(message)
            assert await connection.recv() == message
        await (await connection.ping())
    print("closed with", connection.close_code)


asyncio.run(main())
