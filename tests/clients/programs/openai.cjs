// Prints each piece of a streamed answer on a line. The SDK takes its settings from the environment.
const { OpenAI } = require("openai");

async function main() {
    const stream = await new OpenAI({ maxRetries: 0 }).chat.completions.create({
        model: "mock", stream: true, messages: [{ role: "user", content: "Hi" }],
    });
    for await (const { choices } of stream)
        if (choices[0].delta.content) console.log(choices[0].delta.content);
}

main();
