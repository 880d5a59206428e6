// http2.cjs URL COUNT: that many requests at once on one connection.
const http2 = require("node:http2");
const { text } = require("node:stream/consumers");

const url = new URL(process.argv[2]);
const session = http2.connect(url.origin);
const get = () => text(session.request({ ":path": url.pathname }));

Promise.all(Array.from({ length: Number(process.argv[3]) }, get)).then((bodies) => {
    console.log(bodies.join("\n"));
    session.close();
});
