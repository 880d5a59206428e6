// Prints each piece of a streamed answer on a line. The SDK takes its settings from the environment.
const { Anthropic } = require("@anthropic-ai/sdk");

new Anthropic({ maxRetries: 0 }).messages
    .stream({ model: "mock", max_tokens: 1000, messages: [{ role: "user", content: "Hi" }] })
    .on("text", (text) => console.log(text))
    .done();
