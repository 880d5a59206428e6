// model_client.cjs VENDOR [spend]. Calls a model through its vendor's SDK, whose settings are all the defaults.
const MOST_CALLS = 40;
const user = (content) => [{ role: "user", content }];

const vendors = {
    openai() {
        const client = new (require("openai").OpenAI)();
        const chat = (prompt) => ({ model: "gpt-5", messages: user(prompt) });
        return {
            ask: async (prompt) => (await client.chat.completions.create(chat(prompt))).choices[0].message.content,
            stream: async (input) =>
                (await client.responses.stream({ model: "gpt-5", input }).finalResponse()).output[0].content[0].text,
        };
    },
    anthropic() {
        const { messages } = new (require("@anthropic-ai/sdk").Anthropic)();
        const request = (prompt) => ({ model: "claude-haiku-4-5", max_tokens: 8000, messages: user(prompt) });
        return {
            ask: async (prompt) => (await messages.create(request(prompt))).content[0].text,
            stream: (prompt) => messages.stream(request(prompt)).finalText(),
        };
    },
    gemini() {
        const { models } = new (require("@google/genai").GoogleGenAI)({});
        const request = (contents) => ({ model: "gemini-2.5-flash", contents });
        return {
            ask: async (prompt) => (await models.generateContent(request(prompt))).text,
            async stream(prompt) {
                let text = "";
                for await (const piece of await models.generateContentStream(request(prompt))) text += piece.text;
                return text;
            },
        };
    },
};

async function main(name, action) {
    const { ask, stream } = vendors[name]();
    if (action === "spend") for (let call = 0; call < MOST_CALLS; call++) console.log(await ask("Solve the riddle"));
    else console.log(`${await ask("Say hello")}\n${await stream("Say hello")}`);
}

main(...process.argv.slice(2)).catch((error) => {
    console.error(error.message);
    process.exitCode = 1;
});
